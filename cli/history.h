/* What other commands share with `captures` and `import`. */
#pragma once

#include "cli/connection.h"
#include "lib/base/input.h"

/** --since and --until, without defaults. */
extern const OptionSpec start_options[];

/**
 * Uploads the file and waits for its ingest. Adds to "captures" and "warnings" of `report`; a
 * capture that is past retention has only an id and the state "expired".
 */
Error *history_import(HttpClient *client, const char *path, const Input *input, json_t *details,
                      json_t *report);
