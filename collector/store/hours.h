/*
 * Merges the continuous profiles of one process and one hour of UTC into one capture. Those that
 * somebody may look for stay apart: pinned, noted, incomplete, kept as the newest or by a --ttl, or
 * overlapping an ordinary capture. Safe among collectors, of which one merges at a time.
 */
#pragma once

#include "collector/store/store.h"
#include "lib/base/selector.h"

/** Takes one process's oldest hour that ended by `before_us`. *ret_more unless there was none. */
Error *store_merge_hour(Store *store, int64_t before_us, bool *ret_more);

/** Whether a matching capture was merged from profiles before and after `time`, or may have been.
 */
Error *store_splits_hour(Store *store, const Selector *selector, const char *time, bool *ret);
