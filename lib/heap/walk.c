#include "lib/heap/walk.h"

#include <inttypes.h>
#include <string.h>

#include "lib/heap/graph.h"

#define RUNTIME "Microsoft-Windows-DotNETRuntime"

enum {
    FULL_GENERATION = 2,
    GC_BLOCKING = 0,
    LARGEST_EVENT_BYTES = 64 * 1024,
    MOST_BUFFER_MIB = 4096
};

static const struct {
    const char *provider;
    uint32_t id;
    WalkEvent event;
} known_events[] = {
    {RUNTIME, 1, WALK_GC_START},
    {RUNTIME, 2, WALK_GC_END},
    {RUNTIME, 15, WALK_TYPES},
    {RUNTIME, 16, WALK_ROOTS},
    {RUNTIME, 17, WALK_WEAK_TABLE},
    {RUNTIME, 18, WALK_NODES},
    {RUNTIME, 19, WALK_EDGES},
    {RUNTIME, 23, WALK_GENERATION_RANGE},
    {RUNTIME, 38, WALK_STATICS},
    {RUNTIME, 152, WALK_MODULE},
    {RUNTIME "Rundown", 154, WALK_MODULE},
};

WalkEvent walk_event_of(EventType *type)
{
    for (size_t i = 0; !type->memo && i < G_N_ELEMENTS(known_events); i++)
        if (type->id == known_events[i].id && !strcmp(type->provider, known_events[i].provider))
            type->memo = known_events[i].event + 1;
    type->memo = type->memo ?: WALK_OTHER + 1;
    return type->memo - 1;
}

/* The start or end of a collection, or a batch of nodes or edges. */
typedef struct {
    int64_t time_ns;
    WalkEvent event;
    uint32_t number; /* of the collection or the batch */
    uint32_t entries;
    uint64_t references; /* that a batch of nodes announces */
} Step;

typedef struct {
    const EventStream *stream;
    GArray *steps;
} Outline;

static Error *note_step(const Event *event, void *context)
{
    const Outline *outline = context;
    Cursor in = event->payload;
    Step step = {event->time_ns, walk_event_of(event->type)};
    if (step.event == WALK_GC_START) {
        step.number = cursor_u32(&in);
        uint32_t generation = cursor_u32(&in);
        cursor_bytes(&in, 4); /* the reason */
        if (cursor_u32(&in) != GC_BLOCKING || generation != FULL_GENERATION)
            return NULL; /* its walk would include dead objects */
    } else if (step.event == WALK_GC_END) {
        step.number = cursor_u32(&in);
    } else if (step.event == WALK_NODES || step.event == WALK_EDGES) {
        step.entries = walk_batch(&in, &step.number);
    } else {
        return NULL;
    }
    size_t pointer_size = outline->stream->file.header.pointer_size;
    if (step.event == WALK_EDGES)
        cursor_bytes(&in, (uint64_t)step.entries * (pointer_size + 4));
    for (uint32_t i = 0; step.event == WALK_NODES && i < step.entries && !in.failed; i++) {
        cursor_bytes(&in, pointer_size + 16);
        uint64_t references = cursor_u64(&in);
        step.references += MIN(references, UINT32_MAX);
    }
    g_array_append_val(outline->steps, step);
    return cursor_failed(&in) ? cursor_error(&in, "heap event") : NULL;
}

static int compare_steps(const void *a, const void *b)
{
    int64_t left = ((const Step *)a)->time_ns, right = ((const Step *)b)->time_ns;
    return (left > right) - (left < right);
}

static bool find_whole_walk(const GArray *steps, HeapWalk *ret)
{
    struct {
        HeapWalk walk;
        bool sound;
        uint32_t collection, node_batches, edge_batches;
        uint64_t references;
    } now = {0};
    for (uint32_t i = 0; i < steps->len; i++) {
        const Step *step = &g_array_index(steps, Step, i);
        if (step->event == WALK_GC_START) {
            now = (typeof(now)){{step->time_ns}, true, step->number};
        } else if (step->event == WALK_NODES) {
            now.walk.first_node_ns = now.node_batches ? now.walk.first_node_ns : step->time_ns;
            now.sound &= step->number == now.node_batches++;
            now.walk.nodes += step->entries;
            now.references += step->references;
        } else if (step->event == WALK_EDGES) {
            now.sound &= step->number == now.edge_batches++;
            now.walk.edges += step->entries;
        } else if (step->number == now.collection) {
            now.walk.end_ns = step->time_ns;
            if (now.sound && now.walk.nodes > 0 && now.references == now.walk.edges) {
                *ret = now.walk;
                return true;
            }
            now.sound = false;
        }
    }
    return false;
}

static bool has_nodes(const GArray *steps)
{
    for (uint32_t i = 0; i < steps->len; i++)
        if (g_array_index(steps, Step, i).event == WALK_NODES)
            return true;
    return false;
}

/* Nearly all that is lost are full batches. A quarter more covers the buffer's own waste. */
static Error *dropped(const EventStream *stream)
{
    double bytes =
        (double)stream->file.input->size + (double)stream->lost_events * LARGEST_EVENT_BYTES;
    uint64_t buffer_mib = 16;
    while ((double)(buffer_mib * MIB) < 1.25 * bytes && buffer_mib < UINT32_MAX)
        buffer_mib += MIN(buffer_mib, 256);
    Error *error = error_new(ERROR_BAD_DATA,
                             "the heap snapshot is incomplete: the process dropped %" PRIu64
                             " of its events, because they did not fit its buffer",
                             stream->lost_events);
    if (buffer_mib > MOST_BUFFER_MIB)
        return error_hint(error,
                          "it needs up to %" PRIu64 " MiB; if the largest, --buffer 4G, does not "
                          "do, capture a dump instead",
                          buffer_mib);
    return error_hint(error, "capture again with --buffer %" PRIu64 "M", buffer_mib);
}

Error *walk_find(const Input *trace, HeapWalk *ret)
{
    g_autoptr(EventStream) stream = NULL;
    TRY(events_open(trace, &stream));
    g_autoptr(GArray) steps = g_array_new(false, false, sizeof(Step));
    TRY(events_run(stream, false, note_step, &(Outline){stream, steps}));
    g_array_sort(steps, compare_steps);

    /* Even beside a whole walk, what was lost may be its roots or the names of its types. */
    if (stream->lost_events)
        return dropped(stream);
    if (stream->file.cut_off)
        return error_new(ERROR_BAD_DATA, "the heap snapshot is cut off at offset %" PRIu64,
                         trace->size);
    if (!has_nodes(steps))
        return error_hint(error_new(ERROR_BAD_DATA, "the trace holds no heap snapshot"),
                          "'fleetprof record heap' takes one");
    if (!find_whole_walk(steps, ret))
        return error_hint(error_new(ERROR_BAD_DATA,
                                    "the heap snapshot is incomplete: no full collection in it has "
                                    "all of its objects and references"),
                          "capture again, with a larger --buffer if it recurs");
    if (ret->nodes > MAX_HEAP_NODES || ret->edges > MAX_HEAP_EDGES)
        return error_new(ERROR_LIMIT, "the heap is past the limit of %d objects and %d references",
                         MAX_HEAP_NODES, MAX_HEAP_EDGES);
    return NULL;
}
