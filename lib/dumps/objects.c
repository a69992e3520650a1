/* Walks the heap in the mapped core: once for its objects, and once for their references. */
#include <inttypes.h>
#include <string.h>

#include "lib/dumps/survey.h"
#include "lib/heap/space.h"

enum { FIRST_CAPACITY = 1 << 16 };

static inline uint64_t load_word(const uint8_t *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof(word));
    return word;
}

/* A range that the file has in several places is copied to `*scratch`. */
static const uint8_t *view_range(const Core *core, const HeapRange *range, uint8_t **scratch)
{
    uint64_t size = range->end - range->start;
    const uint8_t *bytes = core_view(core, range->start, size);
    if (bytes)
        return bytes;
    *scratch = g_malloc(size);
    core_read(core, range->start, *scratch, size);
    return *scratch;
}

typedef struct {
    HeapSurvey *survey;
    uint32_t count, next_gap;
    uint64_t unread_bytes, first_unread;
    HeapSpace spaces[HEAP_SPACE_COUNT];
} ObjectWalk;

static Error *make_room(ObjectWalk *walk)
{
    if (walk->count >= MAX_HEAP_NODES)
        return error_new(ERROR_LIMIT, "it has more objects than the limit of %d", MAX_HEAP_NODES);
    heap_graph_resize(walk->survey->graph,
                      MIN(walk->count + walk->count / 2 + FIRST_CAPACITY, MAX_HEAP_NODES));
    return NULL;
}

/* The first gap that does not start before `address`. */
static Span next_gap(ObjectWalk *walk, uint64_t address)
{
    const GArray *gaps = walk->survey->layout.gaps;
    for (; walk->next_gap < gaps->len; walk->next_gap++)
        if (g_array_index(gaps, Span, walk->next_gap).start >= address)
            return g_array_index(gaps, Span, walk->next_gap);
    return (Span){UINT64_MAX};
}

static void note_free(ObjectWalk *walk, int generation, uint64_t size)
{
    if (generation == GENERATION_UNKNOWN)
        return;
    HeapSpace *space = &walk->spaces[generation];
    space->free_bytes += (double)size;
    space->largest_free_bytes = MAX(space->largest_free_bytes, (double)size);
}

static Error *walk_range(ObjectWalk *walk, const HeapRange *range)
{
    HeapGraph *graph = walk->survey->graph;
    ObjectTypes *types = &walk->survey->types;
    g_autofree uint8_t *scratch = NULL;
    const uint8_t *bytes = view_range(walk->survey->dac->core, range, &scratch);
    uint64_t at = range->start;
    Span gap = next_gap(walk, at);
    while (at < range->end && range->end - at >= MIN_OBJECT_BYTES) {
        if (G_UNLIKELY(at >= gap.start)) {
            at = at == gap.start ? MAX(gap.end, at + WORD_BYTES) : at;
            gap = next_gap(walk, at);
            continue;
        }
        const uint8_t *object = bytes + (at - range->start);
        uint32_t number = object_types_find(types, load_word(object) & TYPE_ADDRESS_MASK);
        const ObjectType *type = object_type(types, number);
        uint64_t length = (uint32_t)load_word(object + WORD_BYTES);
        uint64_t size = MAX(type->base_size + length * type->element_size, MIN_OBJECT_BYTES);
        if (G_UNLIKELY(!number || size > range->end - at))
            break;
        if (type->is_free) {
            note_free(walk, range->generation, size);
        } else {
            if (G_UNLIKELY(walk->count == graph->node_count))
                TRY(make_room(walk));
            graph->node_types[walk->count] = number;
            graph->addresses[walk->count] = at;
            graph->sizes[walk->count++] = size;
        }
        at += (size + WORD_BYTES - 1) & -(uint64_t)WORD_BYTES;
    }
    if (at < range->end) {
        walk->first_unread = walk->first_unread ?: at;
        walk->unread_bytes += range->end - at;
    }
    return NULL;
}

Error *heap_survey_objects(HeapSurvey *survey)
{
    ObjectWalk walk = {survey};
    for (uint32_t i = 0; i < survey->layout.ranges->len; i++) {
        HeapRange range = g_array_index(survey->layout.ranges, HeapRange, i);
        TRY(walk_range(&walk, &range));
        if (range.generation == GENERATION_UNKNOWN)
            continue;
        walk.spaces[range.generation].bytes += (double)(range.end - range.start);
        g_array_append_val(survey->graph->ranges, range);
    }
    heap_graph_resize(survey->graph, walk.count);
    heap_spaces_to_figures(walk.spaces, survey->origin->figures);
    if (walk.unread_bytes) {
        survey->origin->quality.complete = false;
        json_append_once(survey->origin->warnings,
                         "%" PRIu64 " bytes of the heap could not be read, from 0x%" PRIx64
                         " on: a thread was allocating there, or the heap is damaged; counts are "
                         "too low, and live objects may show as unreachable",
                         walk.unread_bytes, walk.first_unread);
    }
    return address_index_init(&survey->index, survey->graph);
}

typedef struct {
    HeapSurvey *survey;
    uint64_t count, capacity;
    uint32_t next_dependent;
} EdgeWalk;

static inline void add_edge(EdgeWalk *walk, NodeId target)
{
    HeapGraph *graph = walk->survey->graph;
    if (target == NO_NODE || walk->count > MAX_HEAP_EDGES)
        return;
    if (G_UNLIKELY(walk->count == walk->capacity)) {
        walk->capacity += walk->capacity / 2 + FIRST_CAPACITY;
        graph->edges = g_renew(NodeId, graph->edges, walk->capacity);
    }
    graph->edges[walk->count++] = target;
}

static inline void follow(EdgeWalk *walk, const uint8_t *object, uint64_t from, uint64_t to)
{
    for (uint64_t offset = from; offset < to && to - offset >= WORD_BYTES; offset += WORD_BYTES) {
        uint64_t target = load_word(object + offset);
        if (target)
            add_edge(walk, address_index_find(&walk->survey->index, target));
    }
}

/* Each run is a length, less the object's size, and an offset. */
static void follow_fields(EdgeWalk *walk, const ObjectType *type, const uint8_t *object,
                          uint64_t size)
{
    for (int64_t run = type->runs - 1; run >= 0; run--) {
        uint64_t length = type->description[2 * run] + size, start = type->description[2 * run + 1];
        follow(walk, object, start, MIN(start + length, size - WORD_BYTES));
    }
}

/* After a first offset, each element repeats a pattern of references and of bytes to skip. */
static void follow_elements(EdgeWalk *walk, const ObjectType *type, const uint8_t *object,
                            uint64_t size)
{
    uint64_t offset = type->description[-type->runs], end = size - WORD_BYTES;
    for (uint64_t before = 0; before < offset && offset < end;) {
        before = offset;
        for (int64_t run = -type->runs - 1; run >= 0; run--) {
            uint64_t stop = offset + (type->description[run] & UINT32_MAX) * WORD_BYTES;
            follow(walk, object, offset, MIN(stop, end));
            offset = stop + (type->description[run] >> 32);
        }
    }
}

static void follow_object(EdgeWalk *walk, NodeId node, const uint8_t *object)
{
    const HeapSurvey *survey = walk->survey;
    const ObjectType *type = object_type(&survey->types, survey->graph->node_types[node]);
    survey->graph->first_edges[node] = walk->count;
    if (type->runs > 0)
        follow_fields(walk, type, object, survey->graph->sizes[node]);
    else if (type->runs < 0)
        follow_elements(walk, type, object, survey->graph->sizes[node]);
    if (type->owner)
        add_edge(walk, address_index_find(&survey->index, type->owner));
    const DependentHandle *handles = (const DependentHandle *)survey->dependents->data;
    while (walk->next_dependent < survey->dependents->len &&
           handles[walk->next_dependent].key == node)
        add_edge(walk, handles[walk->next_dependent++].value);
}

Error *heap_survey_references(HeapSurvey *survey)
{
    HeapGraph *graph = survey->graph;
    EdgeWalk walk = {survey};
    NodeId node = 0;
    for (uint32_t i = 0; i < survey->layout.ranges->len; i++) {
        const HeapRange *range = &g_array_index(survey->layout.ranges, HeapRange, i);
        g_autofree uint8_t *scratch = NULL;
        const uint8_t *bytes = view_range(survey->dac->core, range, &scratch);
        for (; node < graph->node_count && graph->addresses[node] < range->end; node++)
            follow_object(&walk, node, bytes + (graph->addresses[node] - range->start));
    }
    if (walk.count > MAX_HEAP_EDGES)
        return error_new(ERROR_LIMIT, "it has more references than the limit of %d",
                         MAX_HEAP_EDGES);
    graph->first_edges[graph->node_count] = walk.count;
    return NULL;
}

NodeId heap_survey_find_around(const HeapSurvey *survey, uint64_t address)
{
    const HeapGraph *graph = survey->graph;
    NodeId node = 0;
    for (uint32_t count = graph->node_count; count > 1; count -= count / 2)
        node += graph->addresses[node + count / 2] <= address ? count / 2 : 0;
    return graph->node_count && address - graph->addresses[node] < graph->sizes[node] ? node
                                                                                      : NO_NODE;
}
