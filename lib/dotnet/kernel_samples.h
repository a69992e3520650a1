/* Makes a profile of the Universal provider's samples and waits; see kernel_events.h. */
#pragma once

#include "lib/dotnet/stacks.h"
#include "lib/dotnet/survey.h"

/* Where a trace has waits, these three divide METRIC_TIME. */
#define METRIC_RUNNING "running"
#define METRIC_RUNNABLE "runnable"
#define METRIC_BLOCKED "blocked"

/** The profile has the metrics samples and time, and no rows yet. `namer` is for `stream`. */
Error *kernel_samples_read(const Survey *survey, EventStream *stream, StackNamer *namer);
