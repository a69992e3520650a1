/* The sweep, which erases what has expired and reclaims what nothing refers to any more. */
#pragma once

#include "collector/store/store.h"

/* Where a sweep goes on. Zeroed, it is at the start. */
typedef struct {
    unsigned shard;
    bool thorough; /* look at every job and every file now, not at a slice */
} Sweep;

/**
 * One batch of each step. Its cost follows what is due, not what is stored. Adds to the counts in
 * `done`, and sets *more when work remains. What it deletes is audited as `actor`'s doing.
 */
Error *retention_sweep(Store *store, Sweep *sweep, const char *actor, json_t *done, bool *more);

/** Sweeps thoroughly until nothing is left; *ret has the counts. */
Error *retention_run(Store *store, const char *actor, json_t **ret);
