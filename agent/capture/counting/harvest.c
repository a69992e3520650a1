#include "agent/capture/counting/harvest.h"

#include <math.h>

#include "lib/dotnet/counts.h"

enum { NODES_AT_ONCE = 1024 };

static FrameId frame_of(const CountedMethod *method, Profile *profile)
{
    return frames_intern(profile->frames, method->module->name, method->function, FRAME_MANAGED);
}

/* Lateness is among the counters because a command that has exited answers no request. */
static Error *read_counters(const Roster *roster, json_t *warnings, uint64_t **ret)
{
    *ret = g_new(uint64_t, roster->counter_count);
    TRY(channel_read(roster->channel, offsetof(TracerMemory, counters), *ret,
                     roster->counter_count * sizeof(uint64_t)));
    if ((*ret)[TRACER_LATE_COUNTER])
        json_append_once(warnings, "the command ran on before all its methods were ready: some "
                                   "counts may be too low");
    return NULL;
}

Error *harvest_counters(const Roster *roster, Profile *profile)
{
    g_autofree uint64_t *counters = NULL;
    TRY(read_counters(roster, profile->origin.warnings, &counters));
    roster->kind->describe(roster->kind_state, profile);
    for (size_t i = 0; i < roster->methods->len; i++) {
        const CountedMethod *method = roster->methods->pdata[i];
        if (method->offsets->len)
            roster->kind->add(roster->kind_state, method, frame_of(method, profile),
                              &counters[method->first_counter], profile);
    }
    return profile_check(profile);
}

static void add_calls(Profile *profile, StackId stack, uint64_t calls, double ns)
{
    profile_add(profile, &(Sample){stack, .time_ns = NO_TIME,
                                   .values = (double[]){calls, calls, round(ns)}});
}

static Error *add_nodes(const Roster *roster, double ns_per_tick, Profile *profile)
{
    uint64_t count = 0;
    TRY(channel_read(roster->channel, offsetof(TracerMemory, node_count), &count, sizeof(count)));
    count = MIN(count, TRACER_MAX_NODES);
    g_autofree StackId *stacks = g_new0(StackId, count);
    g_autofree uint16_t *depths = g_new0(uint16_t, count);
    g_autofree TracerNode *batch = g_new(TracerNode, NODES_AT_ONCE);
    for (uint32_t i = 0; i < count; i++) {
        if (i % NODES_AT_ONCE == 0)
            TRY(channel_read(roster->channel, offsetof(TracerMemory, nodes) + i * sizeof(*batch),
                             batch, NODES_AT_ONCE * sizeof(*batch)));
        const TracerNode *node = &batch[i % NODES_AT_ONCE];
        if (!node->method)
            continue;
        const CountedMethod *method = roster_find(roster, node->method);
        if (!method || node->parent >= i || depths[node->parent] >= TRACER_MAX_DEPTH)
            return error_new(ERROR_BAD_DATA, "the process has damaged its call tree");
        depths[i] = depths[node->parent] + 1;
        stacks[i] = profile_stack(profile, stacks[node->parent], frame_of(method, profile));
        add_calls(profile, stacks[i], node->calls, (double)node->ticks * ns_per_tick);
    }
    return NULL;
}

static Error *add_calls_without_node(const Roster *roster, Profile *profile)
{
    g_autofree uint64_t *counters = NULL;
    TRY(read_counters(roster, profile->origin.warnings, &counters));
    for (size_t i = 0; i < roster->methods->len; i++) {
        const CountedMethod *method = roster->methods->pdata[i];
        if (!counters[method->first_counter])
            continue;
        FrameId marker = frames_intern(profile->frames, NULL, CUT_STACK_MARKER, FRAME_MARKER);
        StackId cut = profile_stack(profile, 0, marker);
        add_calls(profile, profile_stack(profile, cut, frame_of(method, profile)),
                  counters[method->first_counter], 0);
        json_append_once(profile->origin.warnings,
                         "the call tree passed its limit of %d paths or %d levels: further calls "
                         "are counted under " CUT_STACK_MARKER ", and timed with their callers",
                         TRACER_MAX_NODES, TRACER_MAX_DEPTH);
    }
    return NULL;
}

Error *harvest_tree(const Roster *roster, double ns_per_tick, Profile *profile)
{
    uint32_t calls = profile_add_metric(profile, METRIC_CALLS, METRIC_CALLS);
    profile_add_metric(profile, METRIC_TIME, UNIT_NANOSECONDS);
    profile->default_metric = calls;
    TRY(add_nodes(roster, ns_per_tick, profile));
    TRY(add_calls_without_node(roster, profile));
    return profile_check(profile);
}
