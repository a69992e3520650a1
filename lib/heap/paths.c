#include "lib/heap/paths.h"

#include <string.h>

#include "lib/heap/names.h"
#include "lib/heap/spanning.h"

enum { MAX_PERIOD = 8, KEPT_DEPTH = 4, MAX_NAME_BYTES = MAX_FRAME_NAME_BYTES / 8 };

typedef struct {
    const HeapGraph *graph;
    const FrameId *frames;
    Profile *profile;
    StackId *stacks;
    IdMap steps; /* a stack and a frame to the stack that they make */
    GArray *path;
    FrameId unreachable, elided;
    uint64_t elided_objects;
} Tracer;

FrameId *paths_name_types(const HeapGraph *graph, Profile *profile)
{
    FrameId *frames = g_new(FrameId, graph->types->len);
    for (uint32_t i = 0; i < graph->types->len; i++) {
        const HeapType *type = heap_type(graph, i);
        g_autofree char *whole =
            g_strndup(type->name, MIN(heap_name_unbucketed_length(type->name), MAX_NAME_BYTES));
        g_autofree char *tidy = profile->options.raw ? NULL : heap_name_tidy(whole);
        g_autofree char *module = heap_module_tidy(type->module);
        const char *name = tidy ?: whole;
        frames[i] = frames_intern(profile->frames, module, *name ? name : UNNAMED,
                                  heap_name_is_marker(name) ? FRAME_MARKER : FRAME_MANAGED);
    }
    return frames;
}

static StackId ancestor(const Profile *profile, StackId stack, uint32_t levels)
{
    while (levels-- > 0)
        stack = profile->stacks[stack].caller;
    return stack;
}

/* The length of the run that `path` ends with twice, or 0. */
static uint32_t repeated_run(const GArray *path)
{
    const FrameId *end = &g_array_index(path, FrameId, path->len);
    for (size_t run = 1; run <= MIN(path->len / 2, MAX_PERIOD); run++)
        if (memcmp(end - run, end - 2 * run, run * sizeof(FrameId)) == 0)
            return run;
    return 0;
}

static bool is_elided(const Tracer *tracer, StackId stack)
{
    const Stack *stacks = tracer->profile->stacks;
    return stacks[stacks[stack].caller].frame == tracer->elided;
}

static StackId extend(Tracer *tracer, StackId owner, FrameId frame)
{
    Profile *profile = tracer->profile;
    if (is_elided(tracer, owner))
        return profile_stack(profile, profile->stacks[owner].caller, frame);
    profile_path(profile, owner, tracer->path);
    uint32_t depth = tracer->path->len;
    g_array_append_val(tracer->path, frame);
    uint32_t run = repeated_run(tracer->path);
    if (run)
        return ancestor(profile, owner, run - 1);
    if (depth <= KEPT_DEPTH || (depth < MAX_PATH_DEPTH && profile->stack_count < MAX_WHOLE_PATHS))
        return profile_stack(profile, owner, frame);
    StackId kept = ancestor(profile, owner, depth - KEPT_DEPTH);
    return profile_stack(profile, profile_stack(profile, kept, tracer->elided), frame);
}

static void trace(NodeId node, NodeId owner, void *context)
{
    Tracer *tracer = context;
    FrameId frame = tracer->frames[tracer->graph->node_types[node]];
    StackId above = owner == NO_NODE ? profile_stack(tracer->profile, 0, tracer->unreachable)
                                     : tracer->stacks[owner];
    StackId stack = idmap_get(&tracer->steps, idmap_pair(above, frame));
    if (!stack) {
        stack = extend(tracer, above, frame);
        if (stack && tracer->steps.used < 4 * (size_t)MAX_WHOLE_PATHS)
            idmap_intern(&tracer->steps, idmap_pair(above, frame), stack);
    }
    tracer->stacks[node] = stack;
    tracer->elided_objects += is_elided(tracer, stack);
}

StackId *paths_find(const HeapGraph *graph, const FrameId *frames, const float *priorities,
                    Profile *profile)
{
    g_autoptr(GArray) path = g_array_new(false, false, sizeof(FrameId));
    Tracer tracer = {
        graph,
        frames,
        profile,
        g_new0(StackId, graph->node_count),
        .path = path,
        .unreachable = frames_intern(profile->frames, NULL, UNREACHABLE_MARKER, FRAME_MARKER),
        .elided = frames_intern(profile->frames, NULL, ELIDED_MARKER, FRAME_MARKER),
    };
    if (graph->sizes[graph->root] > 0) /* otherwise it is the profile's own root */
        tracer.stacks[graph->root] =
            profile_stack(profile, 0, frames[graph->node_types[graph->root]]);
    spanning_walk(graph, priorities, trace, &tracer);
    idmap_clear(&tracer.steps);
    if (tracer.elided_objects > graph->node_count / 100)
        json_append_once(profile->origin.warnings,
                         "the paths of %.0f%% of the objects are too long or too varied to keep "
                         "whole, so " ELIDED_MARKER " stands for their middles",
                         100.0 * (double)tracer.elided_objects / graph->node_count);
    return tracer.stacks;
}
