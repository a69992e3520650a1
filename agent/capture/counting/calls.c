/* The kind calls: one counter at the entry of each method. */
#include <string.h>

#include "agent/capture/counting/counting.h"
#include "agent/tracer/il_rewrite.h"
#include "lib/dotnet/counts.h"

/* All methods of a state machine show under one name, whose count is then that of its steps. */
static bool only_serves_state_machine(const char *function)
{
    const char *parameters = strchr(function, '(');
    g_autofree char *path = g_strndup(function, parameters ? parameters - function : 0);
    const char *nested = g_strrstr(path, "+<");
    return nested && (strstr(nested, ">d__") || strstr(nested, ">d.") || strstr(nested, ">d`")) &&
           !g_str_has_suffix(path, ".MoveNext");
}

static Error *plan(void *self, CountedMethod *method, const char **ret_skip)
{
    if (!only_serves_state_machine(method->function))
        g_array_append_vals(method->offsets, &(uint32_t){IL_ENTRY}, 1);
    return NULL;
}

static void describe(void *self, Profile *profile)
{
    profile_add_metric(profile, METRIC_CALLS, METRIC_CALLS);
}

static void add(void *self, const CountedMethod *method, FrameId frame, const uint64_t *counts,
                Profile *profile)
{
    if (counts[0])
        profile_add(profile, &(Sample){profile_stack(profile, 0, frame), .time_ns = NO_TIME,
                                       .values = (double[]){counts[0], counts[0]}});
}

const CountingKind calls_counting = {.plan = plan, .describe = describe, .add = add};
