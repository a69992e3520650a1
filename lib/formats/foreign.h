/* Says what a file is that fleetprof cannot read, and how to turn it into one that it can. */
#pragma once

#include "lib/base/error.h"

/** ERROR_BAD_DATA for a known binary format that starts with `head`, else NULL. */
Error *foreign_binary(const uint8_t *head, size_t size);

/** ERROR_BAD_DATA for a file that nothing recognised. `text` is its start, or NULL if not text. */
MUST_USE NEVER_NULL Error *foreign_other(const char *text);
