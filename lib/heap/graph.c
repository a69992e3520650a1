#include "lib/heap/graph.h"

static void clear_type(void *element)
{
    HeapType *type = element;
    g_free(type->name);
    g_free(type->module);
}

HeapGraph *heap_graph_new(void)
{
    HeapGraph *graph = g_new0(HeapGraph, 1);
    graph->types = g_array_new(false, false, sizeof(HeapType));
    g_array_set_clear_func(graph->types, clear_type);
    graph->ranges = g_array_new(false, false, sizeof(HeapRange));
    return graph;
}

void heap_graph_free(HeapGraph *graph)
{
    if (!graph)
        return;
    g_free(graph->node_types);
    g_free(graph->sizes);
    g_free(graph->addresses);
    g_free(graph->first_edges);
    g_free(graph->edges);
    g_array_unref(graph->types);
    g_array_unref(graph->ranges);
    g_free(graph);
}

void heap_graph_resize(HeapGraph *graph, uint32_t node_count)
{
    graph->node_count = node_count;
    graph->node_types = g_renew(uint32_t, graph->node_types, node_count);
    graph->sizes = g_renew(uint64_t, graph->sizes, node_count);
    graph->addresses = g_renew(uint64_t, graph->addresses, node_count);
    graph->first_edges = g_renew(uint32_t, graph->first_edges, node_count + 1);
}

uint32_t heap_graph_add_type(HeapGraph *graph, char *name, char *module)
{
    g_array_append_val(graph->types, ((HeapType){name, module, 1, 1}));
    return graph->types->len - 1;
}

static int compare_ranges(const void *a, const void *b)
{
    uint64_t left = ((const HeapRange *)a)->start, right = ((const HeapRange *)b)->start;
    return (left > right) - (left < right);
}

void heap_graph_sort_ranges(HeapGraph *graph)
{
    g_array_sort(graph->ranges, compare_ranges);
}

int heap_generation(const HeapGraph *graph, NodeId node)
{
    const HeapRange *ranges = (const HeapRange *)graph->ranges->data;
    uint64_t address = graph->addresses[node];
    uint32_t low = 0, high = graph->ranges->len;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (ranges[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && address < ranges[low - 1].end ? ranges[low - 1].generation
                                                    : GENERATION_UNKNOWN;
}

bool *heap_find_referenced(const HeapGraph *graph)
{
    bool *referenced = g_new0(bool, graph->node_count);
    for (uint32_t edge = 0; edge < graph->first_edges[graph->node_count]; edge++)
        referenced[graph->edges[edge]] = true;
    return referenced;
}
