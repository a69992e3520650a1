/* Two captures that sampled one process at the same time would count its CPU twice. */
#pragma once

#include "lib/base/json.h"

/** Of `rows`, which are captures oldest first, those that overlap no longer one that is kept. */
json_t *overlaps_remove(const json_t *rows, json_t *warnings);
