#include "lib/heap/query.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "lib/heap/names.h"

enum { LARGE_OBJECT_BYTES = 85000 };

static bool *find_held_by_pins(const HeapGraph *graph)
{
    bool *pinned = g_new0(bool, graph->node_count);
    for (NodeId node = 0; node < graph->node_count; node++) {
        if (graph->sizes[node] > 0)
            continue;
        const char *name = heap_type_of(graph, node)->name;
        if (strcasestr(name, "pinning handle") || strcasestr(name, "pinned"))
            FOR_EACH_EDGE (edge, graph, node)
                pinned[graph->edges[edge]] |= !g_str_has_prefix(name, STATIC_FIELD_PREFIX);
    }
    return pinned;
}

/* Without generations, the runtime's default threshold has to do. */
static bool is_large(const HeapGraph *graph, NodeId node)
{
    return graph->ranges->len > 0 ? heap_generation(graph, node) == GENERATION_LARGE
                                  : graph->sizes[node] >= LARGE_OBJECT_BYTES;
}

Error *heap_query_select(const json_t *query, const HeapGraph *graph, bool **ret)
{
    const json_t *generation = json_object_get(query, "generation");
    if (generation && graph->ranges->len == 0)
        return error_hint(error_new(ERROR_MISUSE, "this snapshot does not record generations"),
                          "those of fleetprof and PerfView do, and dotnet-gcdump's do not");
    bool large = json_get_flag(query, "large");
    g_autofree bool *held = json_get_flag(query, "pinned") ? find_held_by_pins(graph) : NULL;
    const char *address_text = json_get_text(query, "address");
    uint64_t address = g_ascii_strtoull(address_text ?: "", NULL, 16);

    bool *selected = *ret = g_new(bool, graph->node_count);
    for (NodeId node = 0; node < graph->node_count; node++)
        selected[node] =
            graph->sizes[node] > 0 && (!address_text || graph->addresses[node] == address) &&
            (!generation || heap_generation(graph, node) == json_integer_value(generation)) &&
            (!large || is_large(graph, node)) &&
            (!held || held[node] || heap_generation(graph, node) == GENERATION_PINNED);
    return NULL;
}

static inline FrameId kind_of(const QueryScope *scope, NodeId node)
{
    return scope->kinds[scope->graph->node_types[node]];
}

/* The closest type that has a selected object, or 0. The view refuses a name that ties. */
static FrameId find_kind(const QueryScope *scope, const char *typed)
{
    g_autofree bool *present = g_new0(bool, scope->names->count);
    for (NodeId node = 0; node < scope->graph->node_count; node++)
        present[kind_of(scope, node)] |= scope->selected[node];
    FrameId found = 0;
    int best = 0;
    for (FrameId kind = 1; kind < scope->names->count; kind++) {
        int closeness =
            present[kind] ? heap_name_closeness(scope->names->frames[kind].name, typed) : 0;
        found = closeness > best ? kind : found;
        best = MAX(best, closeness);
    }
    return found;
}

static int most_retained_first(const void *a, const void *b, void *retained)
{
    double left = ((const double *)retained)[*(const uint32_t *)a];
    double right = ((const double *)retained)[*(const uint32_t *)b];
    return (left < right) - (left > right);
}

static void keep_first(GArray *places, const Dominators *dominators, uint32_t limit)
{
    g_array_sort_with_data(places, most_retained_first, dominators->retained);
    g_array_set_size(places, MIN(places->len, limit));
}

static json_t *describe_instance(const QueryScope *scope, uint32_t place)
{
    const HeapGraph *graph = scope->graph;
    NodeId node = scope->dominators->nodes[place];
    int generation = heap_generation(graph, node);
    return json_pack("{so so sI so so}", "address",
                     json_sprintf("0x%" PRIx64, graph->addresses[node]), "type",
                     json_text(scope->names->frames[kind_of(scope, node)].name), "bytes",
                     (json_int_t)graph->sizes[node], "retained",
                     json_amount(round(scope->dominators->retained[place])), "generation",
                     generation < 0 ? json_null() : json_integer(generation));
}

static json_t *list_instances(const QueryScope *scope, const bool *subjects, uint32_t limit)
{
    const Dominators *dominators = scope->dominators;
    g_autoptr(GArray) places = g_array_new(false, false, sizeof(uint32_t));
    double floor = -1;
    for (uint32_t place = 0; place < scope->graph->node_count; place++) {
        if (dominators->retained[place] <= floor || !subjects[dominators->nodes[place]])
            continue;
        g_array_append_val(places, place);
        if (places->len > 2 * limit) {
            keep_first(places, dominators, limit);
            floor = dominators->retained[g_array_index(places, uint32_t, limit - 1)];
        }
    }
    keep_first(places, dominators, limit);
    json_t *instances = json_array();
    for (uint32_t i = 0; i < places->len; i++)
        json_array_append_new(instances,
                              describe_instance(scope, g_array_index(places, uint32_t, i)));
    return instances;
}

static json_t *sum_by_type(const QueryScope *scope, const bool *members)
{
    const HeapGraph *graph = scope->graph;
    g_autofree double *counts = g_new0(double, scope->names->count);
    g_autofree double *bytes = g_new0(double, scope->names->count);
    for (NodeId node = 0; node < graph->node_count; node++) {
        if (members[node]) {
            counts[kind_of(scope, node)] += heap_type_of(graph, node)->count_scale;
            bytes[kind_of(scope, node)] += heap_bytes(graph, node);
        }
    }
    json_t *rows = json_array();
    for (FrameId kind = 1; kind < scope->names->count; kind++)
        if (counts[kind] > 0)
            json_array_append_new(rows, json_pack("{so so so}", "type",
                                                  json_text(scope->names->frames[kind].name),
                                                  "count", json_amount(counts[kind]), "bytes",
                                                  json_amount(bytes[kind])));
    return rows;
}

static void list_references(const QueryScope *scope, const bool *subjects, json_t *answer)
{
    const HeapGraph *graph = scope->graph;
    g_autofree bool *referrers = g_new0(bool, graph->node_count);
    g_autofree bool *referents = g_new0(bool, graph->node_count);
    for (NodeId node = 0; node < graph->node_count; node++)
        FOR_EACH_EDGE (edge, graph, node) {
            NodeId target = graph->edges[edge];
            referrers[node] |= subjects[target];
            referents[target] |= subjects[node] && graph->sizes[target] > 0;
        }
    json_object_set_new(answer, "referrers", sum_by_type(scope, referrers));
    json_object_set_new(answer, "referents", sum_by_type(scope, referents));
}

json_t *heap_query_answer(const json_t *query, const QueryScope *scope)
{
    json_t *answer = json_object();
    const char *typed = json_get_text(query, "type");
    FrameId kind = typed ? find_kind(scope, typed) : 0;
    if (kind)
        json_object_set_new(answer, "type", json_text(scope->names->frames[kind].name));
    g_autofree bool *subjects = g_new(bool, scope->graph->node_count);
    for (NodeId node = 0; node < scope->graph->node_count; node++)
        subjects[node] = scope->selected[node] && (!typed || kind_of(scope, node) == kind);

    int64_t instances = json_get_integer(query, "instances");
    if (instances > 0)
        json_object_set_new(answer, "instances",
                            list_instances(scope, subjects, MIN(instances, MAX_INSTANCES)));
    if (json_get_flag(query, "references"))
        list_references(scope, subjects, answer);
    return answer;
}
