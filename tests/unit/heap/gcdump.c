#include "lib/heap/gcdump.h"

#include "lib/base/cursor.h"
#include "lib/heap/snapshot.h"
#include "tests/unit/heap/graphs.h"

static GByteArray *written(const HeapGraph *graph)
{
    Origin origin;
    origin_init(&origin);
    origin.started_at_us = 1772323200123456;
    json_object_set_new(origin.labels, "host", json_string("wéb-😀"));
    char *bytes = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&bytes, &size);
    assert_ok(gcdump_write(graph, &origin, out));
    fclose(out);
    origin_clear(&origin);
    return g_byte_array_new_take((uint8_t *)bytes, size);
}

static HeapGraph *sample_graph(GRand *random, int most_nodes)
{
    HeapGraph *graph = random_graph(random, most_nodes, 70);
    heap_graph_add_type(graph, g_strdup("Größe<𝒳>"), g_strdup("/app/App.dll"));
    graph->sizes[graph->node_count - 1] = 5 * GIB;
    for (int generation = 0; generation <= GENERATION_PINNED; generation++) {
        uint64_t start = 0x1000 + UINT64_C(256) * generation;
        g_array_append_val(graph->ranges, ((HeapRange){start, start + 128, generation}));
    }
    return graph;
}

static void test_what_is_written_reads_back(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(8);
    for (int round = 0; round < 30; round++) {
        g_autoptr(HeapGraph) graph = sample_graph(random, round % 10 ? 200 : 40000);
        g_autoptr(GByteArray) file = written(graph);
        g_autoptr(Input) input = input_from_memory(file->data, file->len);
        g_autoptr(Profile) holder = profile_new(NULL, NULL);
        g_autoptr(HeapGraph) read = NULL;
        assert_true(gcdump_sniff(file->data, file->len));
        assert_ok(gcdump_read(input, &holder->origin, &read));

        size_t nodes = graph->node_count;
        assert_int_equal(read->node_count, nodes);
        assert_memory_equal(read->sizes, graph->sizes, nodes * sizeof(uint64_t));
        assert_memory_equal(read->addresses, graph->addresses, nodes * sizeof(uint64_t));
        assert_memory_equal(read->node_types, graph->node_types, nodes * sizeof(uint32_t));
        assert_memory_equal(read->first_edges, graph->first_edges, (nodes + 1) * sizeof(uint32_t));
        for (uint32_t edge = 0; edge < graph->first_edges[nodes]; edge++)
            assert_int_equal(read->edges[edge], graph->edges[edge]);
        for (NodeId node = 0; node < MIN(nodes, 20); node++)
            assert_int_equal(heap_generation(read, node),
                             node % 4 < 2 ? (int)node / 4 : GENERATION_UNKNOWN);
        assert_string_equal(heap_type(read, 70)->name, "Größe<𝒳>");
        assert_string_equal(json_get_text(holder->origin.labels, "host"), "wéb-😀");
        assert_int_equal(holder->origin.started_at_us, 1772323200123456);
        assert_int_equal(json_array_size(holder->origin.warnings), 0);
    }
}

static Error *read_bytes(const GByteArray *file, size_t size, Profile *profile)
{
    g_autoptr(Input) input = input_from_memory(file->data, size);
    return snapshot_read_gcdump(input, profile);
}

static void test_every_cut_and_each_damaged_byte_is_refused_with_an_offset_or_read(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(9);
    g_autoptr(HeapGraph) graph = sample_graph(random, 20);
    g_autoptr(GByteArray) file = written(graph);
    for (size_t size = 1; size < file->len; size++) {
        g_autoptr(Profile) cut = profile_new(NULL, NULL);
        assert_error(read_bytes(file, size, cut), ERROR_BAD_DATA, "offset");

        file->data[size] ^= 0xc5;
        g_autoptr(Profile) damaged = profile_new(NULL, NULL);
        g_autoptr(Error) error = read_bytes(file, file->len, damaged);
        if (error)
            assert_contains(error->message, "offset");
        file->data[size] ^= 0xc5;
    }
}

static void test_a_sample_is_scaled_by_type_and_says_so(void **state)
{
    enum { AFTER_MULTIPLIERS = 14, FLOAT_ONE = 0x3f800000, FLOAT_TEN = 0x41200000 };
    g_autoptr(HeapGraph) graph = graph_begin(2, 1);
    add_node(graph, heap_graph_add_type(graph, g_strdup("[roots]"), NULL), 0);
    add_edge(graph, 1);
    add_node(graph, heap_graph_add_type(graph, g_strdup("Kept"), NULL), 24);
    g_autoptr(GByteArray) file = written(graph);
    g_byte_array_set_size(file, file->len - AFTER_MULTIPLIERS - 4);
    uint32_t table = file->len + 14, fields[] = {2, FLOAT_ONE, FLOAT_TEN, 0, table, table + 4};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        append_little_endian(file, i == 3 ? 0x0606 : fields[i], i == 3 ? 6 : 4);

    g_autoptr(Profile) profile = profile_new(NULL, NULL);
    assert_ok(read_bytes(file, file->len, profile));
    assert_int_equal(json_get_number(profile->origin.figures, "heap-objects"), 10);
    assert_int_equal(json_get_number(profile->origin.figures, "heap-bytes"), 240);
    assert_contains(json_nth_text(profile->origin.warnings, 0), "a sample of the heap");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_what_is_written_reads_back),
        cmocka_unit_test(test_every_cut_and_each_damaged_byte_is_refused_with_an_offset_or_read),
        cmocka_unit_test(test_a_sample_is_scaled_by_type_and_says_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
