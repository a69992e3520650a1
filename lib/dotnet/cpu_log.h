/* The CPU time that each thread used between the agent's polls; see agent_events.h. */
#pragma once

#include "lib/profile/profile.h"

#define MAX_CPU_READINGS 100000000

typedef struct {
    ThreadId thread;
    int64_t used_ns; /* since the previous poll */
} CpuReading;

typedef struct {
    int64_t time_ns;
    int64_t used_ns;       /* by the whole process since the previous poll; 0 in the first */
    uint32_t readings_end; /* its readings follow those of the previous poll */
} CpuPoll;

typedef struct {
    GArray *polls, *readings;

    /* Private. */
    GArray *thread_totals;
    int64_t process_total;
} CpuLog;

void cpu_log_init(CpuLog *log);
void cpu_log_clear(CpuLog *log);

/** `total_ns` is the kernel's count since the thread or the process began. */
Error *cpu_log_add_thread(CpuLog *log, ThreadId thread, uint64_t total_ns);
Error *cpu_log_end_poll(CpuLog *log, int64_t time_ns, uint64_t total_ns);

/** What the process used from the first poll to the last. */
double cpu_log_used_ns(const CpuLog *log);
