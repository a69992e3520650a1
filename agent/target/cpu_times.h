/* Follows the CPU time of a process and of each of its threads. Not thread-safe. */
#pragma once

#include "agent/target/procfs.h"

/** The whole process's, exited threads included. False once it has gone. */
bool cpu_times_of_process(const Proc *proc, uint64_t *ret_ns);

typedef struct CpuTimes CpuTimes;

/** Borrows `proc`. */
CpuTimes *cpu_times_new(const Proc *proc);
void cpu_times_free(CpuTimes *times);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CpuTimes, cpu_times_free)

/** `thread_id` is as the process numbers its threads. `name` is empty unless it is new. */
typedef void ThreadTimeHandler(void *context, pid_t thread_id, uint64_t cpu_ns, const char *name);

/** Reports the threads that are new or have run since the last poll. False once the process has
 * gone. */
bool cpu_times_poll(CpuTimes *times, ThreadTimeHandler *handle, void *context,
                    uint64_t *ret_process_ns);

/** Reports every thread of the last poll, with its name. */
void cpu_times_list(const CpuTimes *times, ThreadTimeHandler *handle, void *context);

/** How long to wait before the next poll: longer with many threads, to bound its cost. */
int64_t cpu_times_interval_ms(const CpuTimes *times);
