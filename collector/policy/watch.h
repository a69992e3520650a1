/* After each run of a watching schedule, runs the gate on its captures and records regressions. */
#pragma once

#include "collector/store/store.h"
#include "lib/base/loop.h"

#define WATCH_PREVIOUS_VERSION "previous-version"

Loop *watches_start(Store *store);

/**
 * Refuses a schedule's "watch" that can never work. Warns of one that has no captures now, or that
 * can match the schedule's own.
 */
Error *watch_check(Store *store, const json_t *schedule, json_t *warnings);
