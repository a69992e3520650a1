/* Lengauer and Tarjan's algorithm, with path compression. Vertices are numbered depth first. */
#include "lib/heap/dominators.h"

#include <string.h>

typedef struct {
    const HeapGraph *graph;
    uint32_t count, reachable;
    NodeId *nodes;     /* by vertex */
    uint32_t *parents; /* by vertex; they become the ancestors of the compressed forest */
    uint32_t *first_sources, *sources; /* the edges into each vertex, but for its parent's */
    uint32_t *semis, *labels;
} Search;

/* `vertices` is by node, and `next_edges` is scratch space by vertex. */
static void number_from(Search *search, NodeId start, uint32_t *vertices, uint32_t *next_edges)
{
    const HeapGraph *graph = search->graph;
    uint32_t first = search->count, current = 0;
    for (NodeId found = start;;) {
        if (vertices[found] == NO_NODE) {
            uint32_t vertex = vertices[found] = search->count++;
            search->nodes[vertex] = found;
            search->parents[vertex] = current;
            next_edges[vertex] = graph->first_edges[found];
            current = vertex;
        }
        while (next_edges[current] == graph->first_edges[search->nodes[current] + 1]) {
            if (current == first)
                return;
            current = search->parents[current];
        }
        found = graph->edges[next_edges[current]++];
    }
}

static void number_all(Search *search, uint32_t *vertices)
{
    const HeapGraph *graph = search->graph;
    g_autofree uint32_t *next_edges = g_new0(uint32_t, graph->node_count);
    memset(vertices, 0xff, graph->node_count * sizeof(*vertices));
    number_from(search, graph->root, vertices, next_edges);
    search->reachable = search->count;
    if (search->count == graph->node_count)
        return;
    g_autofree bool *referenced = heap_find_referenced(graph);
    for (int cycles = 0; cycles <= 1; cycles++)
        for (NodeId node = 0; node < graph->node_count; node++)
            if (vertices[node] == NO_NODE && (cycles || !referenced[node]))
                number_from(search, node, vertices, next_edges);
}

static inline bool edge_matters(const Search *search, uint32_t from, uint32_t to)
{
    return from != to && search->parents[to] != from &&
           (from < search->reachable || to >= search->reachable);
}

static void list_sources(Search *search, const uint32_t *vertices)
{
    const HeapGraph *graph = search->graph;
    uint32_t *firsts = search->first_sources = g_new0(uint32_t, search->count + 1);
    for (NodeId node = 0; node < graph->node_count; node++)
        FOR_EACH_EDGE (edge, graph, node) {
            uint32_t to = vertices[graph->edges[edge]];
            firsts[to] += edge_matters(search, vertices[node], to);
        }
    for (uint32_t vertex = 1; vertex <= search->count; vertex++)
        firsts[vertex] += firsts[vertex - 1];
    search->sources = g_new(uint32_t, firsts[search->count] + 1);
    for (NodeId node = 0; node < graph->node_count; node++)
        FOR_EACH_EDGE (edge, graph, node) {
            uint32_t to = vertices[graph->edges[edge]];
            if (edge_matters(search, vertices[node], to))
                search->sources[--firsts[to]] = vertices[node];
        }
}

/*
 * The vertex of least semidominator on the forest's path above `vertex`; those past `current` are
 * in the forest. The way up reverses the links, so that the way down needs no stack.
 */
static inline uint32_t evaluate(const Search *search, uint32_t vertex, uint32_t current)
{
    uint32_t *ancestors = search->parents, *labels = search->labels;
    if (vertex <= current)
        return vertex;
    uint32_t below = NO_NODE;
    while (ancestors[vertex] > current) {
        uint32_t above = ancestors[vertex];
        ancestors[vertex] = below;
        below = vertex;
        vertex = above;
    }
    while (below != NO_NODE) {
        uint32_t next = ancestors[below];
        if (search->semis[labels[vertex]] < search->semis[labels[below]])
            labels[below] = labels[vertex];
        ancestors[below] = ancestors[vertex];
        vertex = below;
        below = next;
    }
    return labels[vertex];
}

/* Each vertex's immediate dominator. Until that is known, its entry links the bucket it is in. */
static uint32_t *find_dominators(Search *search)
{
    g_autofree uint32_t *semis = search->semis = g_new(uint32_t, search->count);
    g_autofree uint32_t *labels = search->labels = g_new(uint32_t, search->count);
    g_autofree uint32_t *buckets = g_new0(uint32_t, search->count);
    uint32_t *dominators = g_new0(uint32_t, search->count);
    for (uint32_t vertex = 0; vertex < search->count; vertex++)
        semis[vertex] = labels[vertex] = vertex;

    for (uint32_t vertex = search->count; vertex-- > 0;) {
        for (uint32_t waiting = buckets[vertex], next; waiting; waiting = next) {
            next = dominators[waiting];
            uint32_t least = evaluate(search, waiting, vertex);
            dominators[waiting] = semis[least] < vertex ? least : vertex;
        }
        uint32_t semi = search->parents[vertex];
        for (uint32_t i = search->first_sources[vertex]; i < search->first_sources[vertex + 1];
             i++) {
            uint32_t least = evaluate(search, search->sources[i], vertex);
            semi = MIN(semi, semis[least]);
        }
        semis[vertex] = semi;
        if (semi == search->parents[vertex]) {
            dominators[vertex] = semi;
        } else {
            dominators[vertex] = buckets[semi];
            buckets[semi] = vertex;
        }
    }
    for (uint32_t vertex = 1; vertex < search->count; vertex++)
        if (dominators[vertex] != semis[vertex])
            dominators[vertex] = dominators[dominators[vertex]];
    return dominators;
}

static void lay_out(Dominators *tree, const Search *search, const uint32_t *dominators)
{
    /* A vertex's entry is first the number of those below it, then the place of its next child. */
    g_autofree uint32_t *spans = g_new0(uint32_t, search->count);
    for (uint32_t vertex = search->count; vertex-- > 1;)
        spans[dominators[vertex]] += spans[vertex] + 1;
    tree->nodes = g_new(NodeId, search->count);
    tree->ends = g_new(uint32_t, search->count);
    for (uint32_t vertex = 0; vertex < search->count; vertex++) {
        uint32_t place = vertex ? spans[dominators[vertex]] : 0;
        tree->nodes[place] = search->nodes[vertex];
        spans[dominators[vertex]] = tree->ends[place] = place + spans[vertex] + 1;
        spans[vertex] = place + 1;
    }
}

static void sum_sizes(Dominators *tree, const HeapGraph *graph)
{
    tree->retained = g_new(double, graph->node_count);
    for (uint32_t place = graph->node_count; place-- > 0;) {
        double bytes = heap_bytes(graph, tree->nodes[place]);
        for (uint32_t child = place + 1; child < tree->ends[place]; child = tree->ends[child])
            bytes += tree->retained[child];
        tree->retained[place] = bytes;
    }
}

void dominators_init(Dominators *tree, const HeapGraph *graph)
{
    Search search = {graph, .nodes = g_new0(NodeId, graph->node_count),
                     .parents = g_new0(uint32_t, graph->node_count)};
    uint32_t *vertices = g_new(uint32_t, graph->node_count);
    number_all(&search, vertices);
    list_sources(&search, vertices);
    g_free(vertices);

    uint32_t *dominators = find_dominators(&search);
    g_free(search.parents);
    g_free(search.first_sources);
    g_free(search.sources);

    lay_out(tree, &search, dominators);
    g_free(dominators);
    g_free(search.nodes);
    sum_sizes(tree, graph);
}

void dominators_clear(Dominators *tree)
{
    g_free(tree->nodes);
    g_free(tree->ends);
    g_free(tree->retained);
}
