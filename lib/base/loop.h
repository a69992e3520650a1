/* A background thread that repeats one step, and sleeps in between until it is woken. */
#pragma once

#include "lib/base/error.h"

typedef struct Loop Loop;

/** Returns how long to sleep before the next step. */
typedef int64_t (*LoopStep)(void *context);

Loop *loop_start(const char *name, LoopStep step, void *context);

/** Ends the sleep, or the next one if a step is running. Safe in any thread. */
void loop_wake(Loop *loop);

/** Waits for the running step, and frees the loop. Accepts NULL. */
void loop_stop(Loop *loop);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Loop, loop_stop)

/** The wait after `failures` failures in a row: doubling from 250 ms to `max_ms`, with jitter. */
int64_t backoff_ms(unsigned failures, int64_t max_ms);

/** True for the 1st, 2nd, 4th, 8th… failure in a row, so that an outage does not flood the log. */
static inline bool backoff_is_worth_logging(unsigned failures)
{
    return (failures & (failures - 1)) == 0;
}
