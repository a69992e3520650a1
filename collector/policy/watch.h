/* After each run of a watching schedule, runs the gate on its captures and records regressions. */
#pragma once

#include "collector/store/store.h"
#include "lib/base/loop.h"

#define WATCH_PREVIOUS_VERSION "previous-version"

Loop *watches_start(Store *store);

/** Refuses what can never be watched, and warns of a source that has no captures now. */
Error *watch_check(Store *store, const char *watch, json_t *warnings);
