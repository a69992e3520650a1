#include "lib/heap/snapshot.h"

#include <math.h>
#include <string.h>

#include "lib/heap/gcdump.h"
#include "lib/heap/paths.h"
#include "lib/heap/query.h"
#include "lib/heap/spanning.h"
#include "lib/heap/stream.h"

enum { SAMPLES, COUNT, BYTES, RETAINED, METRIC_COUNT };

/* Views know a type by its name alone, since not every snapshot names modules. */
static FrameId *find_kinds(const HeapGraph *graph, const Profile *profile, const FrameId *frames,
                           FrameTable *names)
{
    FrameId *kinds = g_new(FrameId, graph->types->len);
    for (uint32_t type = 0; type < graph->types->len; type++)
        kinds[type] =
            frames_intern(names, NULL, profile->frames->frames[frames[type]].function, FRAME_OTHER);
    return kinds;
}

static void add_rows(const QueryScope *scope, const StackId *stacks, Profile *profile)
{
    const HeapGraph *graph = scope->graph;
    const Dominators *dominators = scope->dominators;
    g_autofree double *sums = g_new0(double, (size_t)profile->stack_count *METRIC_COUNT);
    g_autofree uint32_t *counted_until = g_new0(uint32_t, scope->names->count);
    for (uint32_t place = 0; place < graph->node_count; place++) {
        NodeId node = dominators->nodes[place];
        if (!scope->selected[node])
            continue;
        double *values = &sums[(size_t)stacks[node] * METRIC_COUNT];
        values[SAMPLES]++;
        values[COUNT] += heap_type_of(graph, node)->count_scale;
        values[BYTES] += heap_bytes(graph, node);
        uint32_t *until = &counted_until[scope->kinds[graph->node_types[node]]];
        if (place >= *until) {
            values[RETAINED] += dominators->retained[place];
            *until = dominators->ends[place];
        }
    }

    double objects = 0, bytes = 0;
    for (StackId stack = 0; stack < profile->stack_count; stack++) {
        const double *values = &sums[(size_t)stack * METRIC_COUNT];
        if (values[SAMPLES] > 0)
            profile_add(profile, &(Sample){stack, .time_ns = NO_TIME, .values = values});
        objects += values[COUNT];
        bytes += values[BYTES];
    }
    json_object_set_new(profile->origin.figures, "heap-objects", json_amount(round(objects)));
    json_object_set_new(profile->origin.figures, "heap-bytes", json_amount(round(bytes)));
}

Error *snapshot_fill(const HeapGraph *graph, Profile *profile)
{
    const json_t *query = json_object_get(profile->options.query, HEAP_KIND);
    g_free(profile->origin.kind);
    profile->origin.kind = g_strdup(HEAP_KIND);
    profile->origin.quality.samples = 0;
    profile_add_metric(profile, METRIC_HEAP_COUNT, "objects");
    profile_add_metric(profile, METRIC_HEAP_BYTES, "bytes");
    profile_add_metric(profile, METRIC_HEAP_RETAINED, "bytes");
    profile->default_metric = BYTES;

    g_autofree bool *selected = NULL;
    g_autofree float *priorities = NULL;
    TRY(heap_query_select(query, graph, &selected));
    TRY(spanning_priorities(graph, json_get_text_or(query, "priority", ""), &priorities));
    g_auto(Dominators) dominators = {0};
    dominators_init(&dominators, graph); /* first, since it needs the most memory on the way */

    g_autofree FrameId *frames = paths_name_types(graph, profile);
    TRY(profile_check(profile));
    g_autofree StackId *stacks = paths_find(graph, frames, priorities, profile);
    g_autoptr(FrameTable) names = frames_new();
    g_autofree FrameId *kinds = find_kinds(graph, profile, frames, names);
    QueryScope scope = {graph, &dominators, selected, names, kinds};
    add_rows(&scope, stacks, profile);
    if (query)
        json_object_set_new(profile->origin.answer, HEAP_KIND, heap_query_answer(query, &scope));
    return profile_check(profile);
}

static Error *read_with(Error *(*read_graph)(const Input *, Origin *, HeapGraph **),
                        const Input *input, Profile *profile)
{
    g_autofree char *format = g_strdup(profile->origin.format);
    g_autoptr(HeapGraph) graph = NULL;
    TRY(read_graph(input, &profile->origin, &graph));
    g_free(profile->origin.format);
    profile->origin.format = g_steal_pointer(&format);
    return snapshot_fill(graph, profile);
}

Error *snapshot_read_gcdump(const Input *input, Profile *profile)
{
    return read_with(gcdump_read, input, profile);
}

Error *snapshot_read_trace(const Input *input, Profile *profile)
{
    return read_with(heap_stream_read, input, profile);
}

bool profile_is_snapshot(const Profile *profile)
{
    return profile_find_metric(profile, METRIC_HEAP_RETAINED) >= 0 &&
           profile_find_metric(profile, METRIC_HEAP_COUNT) >= 0 &&
           profile_find_metric(profile, METRIC_HEAP_BYTES) >= 0;
}
