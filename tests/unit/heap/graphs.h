/* Small heaps for tests. */
#pragma once

#include "lib/heap/graph.h"
#include "tests/unit/check.h"

/* Node 0 is the root. Nodes are then added in order, each followed by its edges. */
static inline HeapGraph *graph_begin(uint32_t nodes, uint32_t edges)
{
    HeapGraph *graph = heap_graph_new();
    heap_graph_resize(graph, nodes);
    graph->edges = g_new(NodeId, edges + 1);
    graph->node_count = graph->first_edges[0] = 0;
    return graph;
}

static inline void add_node(HeapGraph *graph, uint32_t type, uint64_t size)
{
    NodeId node = graph->node_count++;
    graph->node_types[node] = type;
    graph->sizes[node] = size;
    graph->addresses[node] = 0x1000 + UINT64_C(64) * node;
    graph->first_edges[node + 1] = graph->first_edges[node];
}

static inline void add_edge(HeapGraph *graph, NodeId target)
{
    graph->edges[graph->first_edges[graph->node_count]++] = target;
}

static inline HeapGraph *random_graph(GRand *random, int most_nodes, int types)
{
    enum { MOST_EDGES = 4 };
    int nodes = g_rand_int_range(random, 1, most_nodes);
    int most_edges = g_rand_int_range(random, 2, MOST_EDGES + 1);
    HeapGraph *graph = graph_begin(nodes, nodes * MOST_EDGES);
    for (int type = 0; type < types; type++)
        heap_graph_add_type(graph, g_strdup_printf("T%d", type), NULL);
    for (int node = 0; node < nodes; node++) {
        add_node(graph, g_rand_int_range(random, 0, types),
                 node ? g_rand_int_range(random, 1, 100000) : 0);
        for (int edges = g_rand_int_range(random, 0, most_edges + 1); edges > 0; edges--) {
            int near = node + g_rand_int_range(random, -2, 5),
                far = g_rand_int_range(random, 0, nodes);
            add_edge(graph, g_rand_int_range(random, 0, 3) ? CLAMP(near, 0, nodes - 1) : far);
        }
    }
    return graph;
}

/* By node, whether the root reaches it without passing `removed`. Release it with g_free. */
static inline bool *reachable_without(const HeapGraph *graph, NodeId removed)
{
    bool *seen = g_new0(bool, graph->node_count);
    g_autofree NodeId *pending = g_new(NodeId, graph->node_count);
    uint32_t count = 0;
    if (graph->root != removed)
        seen[pending[count++] = graph->root] = true;
    while (count > 0) {
        NodeId node = pending[--count];
        FOR_EACH_EDGE (edge, graph, node)
            if (!seen[graph->edges[edge]] && graph->edges[edge] != removed)
                seen[pending[count++] = graph->edges[edge]] = true;
    }
    return seen;
}
