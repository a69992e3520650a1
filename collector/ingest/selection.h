/* Finds the stored captures that a source names. */
#pragma once

#include "collector/store/store.h"
#include "lib/base/options.h"

enum { MAX_SELECTED_CAPTURES = 100000 };

/**
 * *ret has at least one readable capture's row, oldest first. A selector that names no kind finds
 * `kind`. `options` may have --since and
 * --until. Adds "source" and any warnings to `report`.
 */
Error *selection_find(Store *store, const char *source, const char *kind, const Options *options,
                      json_t *report, json_t **ret);
