/* The settings of a continuous schedule. Every error is misuse. */
#pragma once

#include "lib/base/options.h"

#define DEFAULT_BUDGET "1%"

/** Refuses what cannot run all the time, and adds continuous mode's defaults to `options`. */
Error *continuous_complete(const char *kind, Options *options);

/** Reads "continuous" from a request for a schedule, and refuses members of the other sort. */
Error *continuous_check_schedule(const json_t *request, bool *ret_continuous);

/** Reads a share such as `0.5%`, into millionths. */
Error *budget_parse(const char *text, uint32_t *ret_ppm);
