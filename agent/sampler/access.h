/* What this process may do with perf_event, found by trying. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "lib/base/error.h"

typedef enum {
    PERF_ACCESS_NONE,
    PERF_ACCESS_OWN,  /* the user's own processes, thread by thread, without kernel frames */
    PERF_ACCESS_HOST, /* every process, CPU by CPU, with kernel frames */
} PerfAccess;

/** Below PERF_ACCESS_HOST, *ret_limit says why and how to get more; otherwise it is NULL. */
PerfAccess perf_access_probe(Error **ret_limit);

/** perf_event_open: a descriptor, or -1 with errno. */
int perf_open(struct perf_event_attr *attr, pid_t thread, int cpu);
