#include "lib/heap/snapshot.h"

#include "lib/heap/paths.h"
#include "tests/unit/heap/graphs.h"

static Profile *profile_of(const HeapGraph *graph, const char *priority)
{
    g_autoptr(json_t) query = json_pack("{s{ss}}", HEAP_KIND, "priority", priority);
    Profile *profile = profile_new(NULL, &(ReadOptions){.query = query});
    assert_ok(snapshot_fill(graph, profile));
    return profile;
}

static uint64_t sum_of(const Profile *profile, const char *type, const char *metric)
{
    double sum = 0;
    for (uint32_t row = 0; row < profile->row_count; row++)
        if (strcmp(profile_leaf(profile, profile->rows[row].stack)->name, type) == 0)
            sum += profile_values(profile, row)[profile_find_metric(profile, metric)];
    return (uint64_t)sum;
}

static char *path_to(const Profile *profile, const char *type)
{
    g_autoptr(GArray) path = g_array_new(false, false, sizeof(FrameId));
    for (uint32_t row = 0; row < profile->row_count; row++)
        if (strcmp(profile_leaf(profile, profile->rows[row].stack)->name, type) == 0)
            profile_path(profile, profile->rows[row].stack, path);
    GString *text = g_string_new(NULL);
    for (uint32_t i = 0; i < path->len; i++)
        g_string_append_printf(text, "%s%s", i ? ";" : "",
                               profile->frames->frames[g_array_index(path, FrameId, i)].name);
    return g_string_free(text, false);
}

static void add_types(HeapGraph *graph, const char *names)
{
    g_auto(GStrv) each = g_strsplit(names, ";", 0);
    for (char **name = each; *name; name++)
        heap_graph_add_type(graph, g_strdup(*name), NULL);
}

static void test_a_type_retains_each_object_once(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    for (int round = 0, checked = 0; checked < 200; round++) {
        assert_true(round < 100000);
        g_autoptr(HeapGraph) graph = random_graph(random, 25, 3);
        g_autofree bool *live = reachable_without(graph, NO_NODE);
        if (graph->node_count < 8 || memchr(live, false, graph->node_count))
            continue;
        checked++;
        g_autofree bool *freed = g_new0(bool, graph->node_count);
        uint64_t bytes = 0, retained = 0;
        for (NodeId removed = 1; removed < graph->node_count; removed++) {
            if (graph->node_types[removed] != 1)
                continue;
            bytes += graph->sizes[removed];
            g_autofree bool *left = reachable_without(graph, removed);
            for (NodeId node = 0; node < graph->node_count; node++) {
                retained += !left[node] && !freed[node] ? graph->sizes[node] : 0;
                freed[node] |= !left[node];
            }
        }
        g_autoptr(Profile) profile = profile_of(graph, "");
        assert_int_equal(sum_of(profile, "T1", METRIC_HEAP_BYTES), bytes);
        assert_int_equal(sum_of(profile, "T1", METRIC_HEAP_RETAINED), retained);
    }
}

static void test_a_doubly_linked_list_of_ten_million_nodes_is_one_path(void **state)
{
    enum { LENGTH = 10000000 };
    g_autoptr(HeapGraph) graph = graph_begin(LENGTH + 1, 2 * LENGTH + 1);
    add_types(graph, "[roots];Link");
    for (NodeId node = 0; node <= LENGTH; node++) {
        add_node(graph, node > 0, node ? 32 : 0);
        if (node < LENGTH)
            add_edge(graph, node + 1);
        if (node > 0)
            add_edge(graph, node > 1 ? node - 1 : LENGTH);
    }
    g_autoptr(Profile) profile = profile_of(graph, "");
    assert_int_equal(profile->row_count, 1);
    assert_int_equal(sum_of(profile, "Link", METRIC_HEAP_COUNT), LENGTH);
    assert_int_equal(sum_of(profile, "Link", METRIC_HEAP_RETAINED), UINT64_C(32) * LENGTH);
}

static HeapGraph *chain_of(const uint32_t *types, uint32_t length)
{
    HeapGraph *graph = graph_begin(length, length);
    for (NodeId node = 0; node < length; node++) {
        add_node(graph, types[node], node ? 8 : 0);
        if (node + 1 < length)
            add_edge(graph, node + 1);
    }
    return graph;
}

static void test_only_repeated_runs_of_types_are_merged(void **state)
{
    static const uint32_t types[] = {0, 1, 2, 1, 2, 1, 2, 3, 1, 4};
    g_autoptr(HeapGraph) graph = chain_of(types, G_N_ELEMENTS(types));
    add_types(graph, "[roots];A;B;C;End");
    g_autoptr(Profile) profile = profile_of(graph, "");
    assert_text(path_to(profile, "End"), "A;B;C;A;End");
}

static void test_a_path_past_the_limit_keeps_its_ends_and_warns(void **state)
{
    uint32_t types[3 * MAX_PATH_DEPTH];
    for (uint32_t i = 0; i < G_N_ELEMENTS(types); i++)
        types[i] = i;
    g_autoptr(HeapGraph) graph = chain_of(types, G_N_ELEMENTS(types));
    for (uint32_t i = 0; i < G_N_ELEMENTS(types); i++)
        heap_graph_add_type(graph, g_strdup_printf("T%u", i), NULL);
    g_autoptr(Profile) profile = profile_of(graph, "");
    assert_text(path_to(profile, "T299"), "T1;T2;T3;T4;[...];T299");
    assert_contains(json_nth_text(profile->origin.warnings, 0), "stands for their middles");
}

static void test_priorities_choose_the_owner_and_the_unreachable_are_marked(void **state)
{
    static const NodeId edges[][2] = {{1, 2}, {5}, {3, 4}, {5}, {5}, {0}, {0}, {6, 5}};
    g_autoptr(HeapGraph) graph = graph_begin(8, 16);
    add_types(graph, "[roots];[local vars];[static vars];Cache;Index;Shared;Orphan;Parent");
    for (NodeId node = 0; node < G_N_ELEMENTS(edges); node++) {
        add_node(graph, node, node > 2 ? 8 : 0);
        for (int i = 0; i < 2 && edges[node][i]; i++)
            add_edge(graph, edges[node][i]);
    }
    static const char *const cases[][2] = {
        {"", "[static vars];Cache;Shared"},
        {"index->1", "[static vars];Index;Shared"},
        {"Cache->-1;Cache->5", "[static vars];Index;Shared"},
        {"[static->-20000", "[local vars];Shared"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Profile) profile = profile_of(graph, cases[i][0]);
        assert_text(path_to(profile, "Shared"), cases[i][1]);
        assert_text(path_to(profile, "Orphan"), UNREACHABLE_MARKER ";Parent;Orphan");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_type_retains_each_object_once),
        cmocka_unit_test(test_a_doubly_linked_list_of_ten_million_nodes_is_one_path),
        cmocka_unit_test(test_only_repeated_runs_of_types_are_merged),
        cmocka_unit_test(test_a_path_past_the_limit_keeps_its_ends_and_warns),
        cmocka_unit_test(test_priorities_choose_the_owner_and_the_unreachable_are_marked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
