/* What /proc tells of one thread and the scheduler. `tid` is as this host numbers it. */
#pragma once

#include "agent/target/procfs.h"

typedef struct {
    uint64_t sp, pc;
} ThreadPlace;

/** Where a blocked thread left its own code. False when it runs, or may not be looked at. */
bool thread_place(const Proc *proc, pid_t tid, ThreadPlace *ret);

/** Whether it is blocked, at a place that we may not look at. */
bool thread_is_blocked_unseen(const Proc *proc, pid_t tid);

/** How often it has left a CPU; 0 once it has gone. */
uint64_t thread_switches(const Proc *proc, pid_t tid);

/** How long in all it has waited for a CPU; -1 when that is unknown. */
int64_t thread_run_delay_ns(const Proc *proc, pid_t tid);
