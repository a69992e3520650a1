#include "lib/heap/stream.h"

#include "tests/unit/dotnet/synthetic.h"

enum { GC_START = 1, GC_END = 2, NODES = 18, EDGES = 19, TYPE_ID = 0x77, FIRST_ADDRESS = 0x10000 };

typedef struct {
    uint32_t generation, objects;
    uint32_t first_batch, missing_edges;
    bool unfinished;
} Walk;

static void emit(Trace *trace, uint32_t id)
{
    add_event(trace, RUNTIME, id, "", 1, trace->sequence * MS);
}

static void begin_batch(Trace *trace, uint32_t index, uint32_t count)
{
    put(trace, index | (uint64_t)count << 32, 8);
    put(trace, 0, 2);
}

/* The objects are listed from the highest address down, and each refers to the next above it. */
static void add_walk(Trace *trace, Walk walk)
{
    uint32_t collection = trace->sequence + 1;
    put(trace, collection | (uint64_t)walk.generation << 32, 8);
    put(trace, 1, 8);
    emit(trace, GC_START);
    begin_batch(trace, walk.first_batch, walk.objects);
    for (uint64_t i = walk.objects; i-- > 0;) {
        uint64_t fields[] = {FIRST_ADDRESS + 24 * i, 24, TYPE_ID, 1};
        for (size_t field = 0; field < G_N_ELEMENTS(fields); field++)
            put(trace, fields[field], 8);
    }
    emit(trace, NODES);
    begin_batch(trace, 0, walk.objects - walk.missing_edges);
    for (uint64_t i = walk.objects; i-- > walk.missing_edges;) {
        put(trace, FIRST_ADDRESS + 24 * (i + 1), 8);
        put(trace, 0, 4);
    }
    emit(trace, EDGES);
    put(trace, collection + walk.unfinished, 8);
    emit(trace, GC_END);
}

static Error *build(Trace *trace, Origin *origin, HeapGraph **ret)
{
    trace_end(trace);
    g_autoptr(Input) input = input_from_memory(trace->file->data, trace->file->len);
    return heap_stream_read(input, origin, ret);
}

static void test_of_several_walks_the_first_whole_one_of_a_full_collection_counts(void **state)
{
    g_auto(Trace) trace = trace_begin(4);
    add_walk(&trace, (Walk){0, 900});
    add_walk(&trace, (Walk){2, 800, .missing_edges = 1});
    add_walk(&trace, (Walk){2, 300});
    add_walk(&trace, (Walk){2, 700});
    g_autoptr(Profile) holder = profile_new(NULL, NULL);
    g_autoptr(HeapGraph) graph = NULL;
    assert_ok(build(&trace, &holder->origin, &graph));
    assert_int_equal(graph->root, 300);
    assert_int_equal(graph->first_edges[1], 0); /* the highest refers to no object */
    for (NodeId node = 1; node < graph->root; node++)
        assert_int_equal(graph->edges[graph->first_edges[node]], node - 1);
    assert_string_equal(heap_type_of(graph, 0)->name, "UNKNOWN 0x77");
    assert_contains(json_nth_text(holder->origin.warnings, 0), "did not name 1 of the types");
}

static void test_a_walk_that_lacks_anything_is_refused(void **state)
{
    static const Walk faulty[] = {
        {1, 5}, {2, 5, .first_batch = 1}, {2, 5, .missing_edges = 1}, {2, 5, .unfinished = true}};
    for (size_t i = 0; i < G_N_ELEMENTS(faulty); i++) {
        g_auto(Trace) trace = trace_begin(4);
        add_walk(&trace, faulty[i]);
        g_autoptr(Profile) holder = profile_new(NULL, NULL);
        g_autoptr(HeapGraph) graph = NULL;
        assert_error(build(&trace, &holder->origin, &graph), ERROR_BAD_DATA, "is incomplete");
    }
}

static void test_lost_events_beside_a_whole_walk_are_refused_too(void **state)
{
    g_auto(Trace) trace = trace_begin(4);
    add_walk(&trace, (Walk){2, 5});
    trace.sequence += 1000;
    add_walk(&trace, (Walk){2, 5});
    g_autoptr(Profile) holder = profile_new(NULL, NULL);
    g_autoptr(HeapGraph) graph = NULL;
    g_autoptr(Error) error = build(&trace, &holder->origin, &graph);
    assert_contains(error ? error->message : NULL, "dropped 1000 of its events");
    assert_contains(error ? error->hint : NULL, "--buffer 128M");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_of_several_walks_the_first_whole_one_of_a_full_collection_counts),
        cmocka_unit_test(test_a_walk_that_lacks_anything_is_refused),
        cmocka_unit_test(test_lost_events_beside_a_whole_walk_are_refused_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
