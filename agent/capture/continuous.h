/*
 * The pilot of continuous profiling. It records a file in each period, which is the spec's
 * duration, until it is stopped: throughout the period, or in one burst where the recorder needs
 * that. What this costs, the recorder's figure and the run's own thread, stays within a budget.
 */
#pragma once

#include "agent/capture/pilot.h"

typedef struct {
    const char *engine;
    const char *why_bursts; /* NULL when it records throughout */
    const char *fallback;   /* as in Capture; both live as long as the call */
    uint32_t rate_hz;       /* 0 with the runtime engine */
    int64_t burst_ms;       /* or 0 */
    bool backed_off, resting;
    int64_t cost_ppm; /* of the last period, measured like the budget; -1 in the first */
} ContinuousState;

typedef struct {
    /** Millionths of the process's CPU time, or of one core where it uses less. */
    uint32_t budget_ppm;
    /** Called on the run's thread as each period begins. */
    void (*report)(void *context, const ContinuousState *state);
    void *context;
} Continuous;

/** Borrows `continuous`. */
Pilot continuous_pilot(Continuous *continuous);
