/* The text that names a database, and keeping its password out of messages. */
#pragma once

#include <stdbool.h>

#include "lib/base/error.h"

/** Refuses a DSN whose password libpq would quote, in whole or in part, in a message of its own. */
Error *dsn_check(const char *dsn);

bool dsn_has_password(const char *dsn);
