/*
 * A heap's objects and the references between them, in flat arrays: 24 bytes a node and 4 an edge.
 * Nodes of size zero are no objects; they group the roots, as "[static vars]" does. Nothing in
 * lib/heap recurses over a graph.
 */
#pragma once

#include "lib/base/error.h"

#define HEAP_KIND "heap"

/* What a .gcdump can number. */
#define MAX_HEAP_NODES 400000000
#define MAX_HEAP_EDGES 2000000000
#define MAX_HEAP_TYPES 2000000
#define MAX_OBJECT_BYTES (UINT64_C(1) << 46)

/* The groups of roots, spelled as Microsoft's tools spell them. */
#define ROOTS_STATIC "[static vars]"
#define ROOTS_THREAD_STATIC "[thread static vars]"
#define ROOTS_LOCAL "[local vars]"
#define ROOTS_PINNED_LOCAL "[pinned local vars]"
#define ROOTS_OTHER "[other roots]"
#define ROOTS_PINNING "[pinning Handles]"
#define STATIC_FIELD_PREFIX "[static var "

typedef uint32_t NodeId;
#define NO_NODE UINT32_MAX

typedef struct {
    char *name, *module;            /* valid UTF-8; the module is a path, or NULL */
    double count_scale, size_scale; /* 1, unless the snapshot is a sample */
} HeapType;

enum { GENERATION_UNKNOWN = -1, GENERATION_LARGE = 3, GENERATION_PINNED = 4 };

typedef struct {
    uint64_t start, end;
    int generation;
} HeapRange;

typedef struct {
    uint32_t node_count;
    NodeId root;
    uint32_t *node_types;
    uint64_t *sizes, *addresses;
    uint32_t *first_edges; /* node N's edges end where those of N + 1 start */
    NodeId *edges;
    GArray *types;  /* of HeapType */
    GArray *ranges; /* of HeapRange, by address; empty when generations are unknown */
    bool is_64_bit;
} HeapGraph;

#define FOR_EACH_EDGE(edge, graph, node)                                                           \
    for (uint32_t edge = (graph)->first_edges[node]; /* NOLINT: edge is a name */                  \
         (edge) < (graph)->first_edges[(node) + 1]; (edge)++)

HeapGraph *heap_graph_new(void);
void heap_graph_free(HeapGraph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HeapGraph, heap_graph_free)

/** Sets the number of nodes, keeping those that there are. The caller fills in new ones. */
void heap_graph_resize(HeapGraph *graph, uint32_t node_count);

/** Takes the strings, and returns the type's index. */
uint32_t heap_graph_add_type(HeapGraph *graph, char *name, char *module);

static inline HeapType *heap_type(const HeapGraph *graph, uint32_t type)
{
    return &g_array_index(graph->types, HeapType, type);
}

static inline const HeapType *heap_type_of(const HeapGraph *graph, NodeId node)
{
    return heap_type(graph, graph->node_types[node]);
}

/** The bytes that the node stands for. */
static inline double heap_bytes(const HeapGraph *graph, NodeId node)
{
    return (double)graph->sizes[node] * heap_type_of(graph, node)->size_scale;
}

/** Call it after adding ranges. */
void heap_graph_sort_ranges(HeapGraph *graph);

int heap_generation(const HeapGraph *graph, NodeId node);

/** By node, whether any edge leads to it. Release it with g_free. */
bool *heap_find_referenced(const HeapGraph *graph);
