/*
 * How often each trigger has fired on each process. The counts are on disk, so that no restart
 * resets a limit, and are kept for as long as their process lives. Safe in any thread.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

typedef struct Tallies Tallies;

typedef struct {
    const char *tally; /* the trigger's */
    pid_t pid;
    uint64_t start_ticks;
} TallyKey;

typedef struct {
    unsigned used, suppressed;
    int64_t last_fired_at_us; /* 0 for never */
} Tally;

/** Reads what an earlier agent left in `directory`. */
Tallies *tallies_open(const char *directory);
void tallies_free(Tallies *tallies);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tallies, tallies_free)

Tally tallies_get(Tallies *tallies, TallyKey key);

/** Counts a firing durably. Fails, counting nothing, once `limit` is used or if it cannot save. */
Error *tallies_use(Tallies *tallies, TallyKey key, unsigned limit);

void tallies_suppress(Tallies *tallies, TallyKey key);
