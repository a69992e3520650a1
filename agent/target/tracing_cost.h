/*
 * What EventPipe costs a .NET process: the CPU time of the runtime's own tracing threads, which
 * sample, stream and list methods. They serve every tool, so others' sessions count too.
 */
#pragma once

#include "agent/target/procfs.h"

typedef struct TracingCost TracingCost;

/** Counts from now on. Borrows `proc`. */
TracingCost *tracing_cost_new(const Proc *proc);
void tracing_cost_free(TracingCost *cost);

/** A session's threads end with it and take their times along, so call this before a stop too. */
void tracing_cost_update(TracingCost *cost);

/** Up to the last update. */
int64_t tracing_cost_ns(const TracingCost *cost);
