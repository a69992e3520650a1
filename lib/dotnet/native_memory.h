/* Makes a profile of the kernel engine's events about native memory; see kernel_events.h. */
#pragma once

#include "lib/dotnet/stacks.h"
#include "lib/dotnet/survey.h"

#define MAX_LIVE_BLOCKS 50000000

/**
 * Adds four metrics in bytes to a profile without rows: `gross`, all that was allocated; `net`,
 * what of it was left at the end; `peak`, what of it was there when the most was; and `faulted`.
 */
Error *native_memory_read(const Survey *survey, EventStream *stream, StackNamer *namer);

static inline bool is_native_memory(const Profile *profile)
{
    return g_strcmp0(profile->origin.kind, "native") == 0;
}
