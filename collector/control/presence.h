/*
 * Whether dispatch has been listening for long enough to blame a silence on the agent. After an
 * outage of its own, a collector gives agents time to return before it gives up on their runs.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t since_ms, last_ms;
} Presence;

/** At the start, and after each failure. */
Presence presence_begin(int64_t now_ms);

/** Call it at each tick. A long gap, as behind a lock or in a paused machine, is an outage too. */
bool presence_confirm(Presence *presence, int64_t now_ms);
