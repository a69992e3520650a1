/* What the events view shares with the command that follows a live process. */
#pragma once

#include "lib/base/options.h"

/** Adds --provider, --name, --thread, --text, --columns and --all to a query; see event_rows.h. */
Error *events_read_filters(const Options *options, json_t *query);
