/* What /proc says of the target while the kernel engine samples it. */
#pragma once

#include "agent/capture/recorder.h"
#include "lib/dotnet/universal.h"

typedef struct {
    const Capture *capture;
    UniversalWriter *file;
    int64_t next_cpu_ms, next_counters_ms;
} Gauges;

/** Adds the readings that are due, or with `all` every one, at `time_ns`. */
void gauges_read(Gauges *gauges, int64_t time_ns, bool all);
