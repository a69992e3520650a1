/* Resolves a job's selector to the processes that it will capture. */
#pragma once

#include "collector/store/store.h"

enum { MAX_TARGETS = 100000 };

typedef struct {
    const char *selector;
    const char *allowed; /* a second selector that targets must match too, or NULL */
    int64_t max_targets; /* 0 for all */
} TargetQuery;

/**
 * *ret has at least one {host, pid, start_ticks, labels}, with "error" where the process cannot be
 * captured. When nothing matches, the error says what came closest.
 */
Error *targets_find(Store *store, const TargetQuery *query, json_t *warnings, json_t **ret);
