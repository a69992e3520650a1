/* A process's counters as /proc shows them. Reading them involves no code of the process. */
#pragma once

#include "agent/target/procfs.h"
#include "lib/dotnet/agent_events.h"

/** Fills in the values of AGENT_PROC_COUNTER_FIELDS. False once the process has gone. */
bool proc_counters_read(const Proc *proc, uint64_t values[AGENT_PROC_COUNTER_COUNT]);

/**
 * Whether a reading is due; *next_ms, which starts as 0, then moves on without drift. An
 * `interval_ms` of 0 is never due.
 */
bool proc_counters_due(int64_t interval_ms, int64_t *next_ms);
