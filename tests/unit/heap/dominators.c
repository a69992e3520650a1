#include "lib/heap/dominators.h"

#include "tests/unit/heap/graphs.h"

static void test_retained_is_what_removing_the_object_frees(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(6);
    for (int round = 0; round < 1500; round++) {
        g_autoptr(HeapGraph) graph = random_graph(random, round % 50 ? 30 : 300, 1);
        g_auto(Dominators) tree = {0};
        dominators_init(&tree, graph);
        g_autofree bool *live = reachable_without(graph, NO_NODE);
        uint64_t total = 0;
        for (uint32_t place = 1; place < graph->node_count; place++) {
            total += graph->sizes[place];
            if (!live[tree.nodes[place]])
                continue;
            g_autofree bool *left = reachable_without(graph, tree.nodes[place]);
            uint64_t freed = 0;
            for (NodeId node = 0; node < graph->node_count; node++)
                freed += live[node] && !left[node] ? graph->sizes[node] : 0;
            assert_int_equal(tree.retained[place], freed);
        }
        assert_int_equal(tree.retained[0], total);
    }
}

/* Simpler algorithms climb the whole chain for each leaf. */
static void test_a_long_chain_that_ends_in_shared_objects_stays_quick(void **state)
{
    enum { LENGTH = 300000 };
    g_autoptr(HeapGraph) graph = graph_begin(2 * LENGTH + 1, 3 * LENGTH);
    heap_graph_add_type(graph, g_strdup("T"), NULL);
    for (NodeId node = 0; node <= 2 * LENGTH; node++) {
        add_node(graph, 0, node ? 8 : 0);
        if (node < LENGTH)
            add_edge(graph, node + 1);
        for (NodeId leaf = LENGTH + 1; (node == 0 || node == LENGTH) && leaf <= 2 * LENGTH; leaf++)
            add_edge(graph, leaf);
    }
    g_auto(Dominators) tree = {0};
    dominators_init(&tree, graph);
    assert_int_equal(tree.nodes[1], 1);
    assert_int_equal(tree.retained[1], 8 * LENGTH);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_retained_is_what_removing_the_object_frees),
        cmocka_unit_test(test_a_long_chain_that_ends_in_shared_objects_stays_quick),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
