/* What /proc says of the target while the kernel engine samples it. */
#pragma once

#include "agent/capture/recorder.h"
#include "lib/dotnet/universal.h"

typedef struct {
    const Capture *capture;
    UniversalWriter *file;
    int64_t next_cpu_ms, next_counters_ms;
    int64_t latest_ns; /* for a line of debug output */
} Gauges;

/** Adds the readings that are due, or with `all` every one, at `time_ns`. */
void gauges_read(Gauges *gauges, int64_t time_ns, bool all);

/** Adds what a launched command has written, no later than `time_ns`; gauges_read does too. */
void gauges_take_debug_output(Gauges *gauges, int64_t time_ns, bool last);
