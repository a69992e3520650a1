#include "lib/heap/spanning.h"

#include <math.h>
#include <string.h>

#include "lib/profile/pattern.h"

#define DEFAULT_RULES                                                                              \
    "[*local vars]->-1000;[COM/WinRT Objects]->-1000000;[*handles]->-2000000;"                     \
    "[other roots]->-2000000"
#define MAX_PRIORITY 1e12

enum { MAX_RULES = 64 };

static Error *parse_rule(char *text, Pattern **ret_pattern, float *ret_priority)
{
    char *arrow = g_strrstr(text, "->"), *end = NULL;
    double priority = arrow ? g_ascii_strtod(arrow + 2, &end) : NAN;
    if (!arrow || end == arrow + 2 || *end || !(fabs(priority) <= MAX_PRIORITY))
        return error_new(ERROR_MISUSE, "--priority takes PATTERN->NUMBER, not '%s'", text);
    *arrow = '\0';
    *ret_priority = (float)priority;
    return error_wrap(pattern_compile(g_strchomp(text), ret_pattern), "--priority");
}

/* Gives the rule's priority to the types that match and have none yet. `graph` may be NULL. */
static Error *apply_rules(const char *rules, const HeapGraph *graph, float *priorities)
{
    g_auto(GStrv) items = g_strsplit(rules, ";", 0);
    if (g_strv_length(items) > MAX_RULES)
        return error_new(ERROR_MISUSE, "--priority takes at most %d rules", MAX_RULES);
    for (char **item = items; *item; item++) {
        if (!*g_strstrip(*item))
            continue;
        g_autoptr(Pattern) pattern = NULL;
        float priority = 0;
        TRY(parse_rule(*item, &pattern, &priority));
        for (uint32_t type = 0; graph && type < graph->types->len; type++) {
            PatternMatch match = {0};
            if (isnan(priorities[type]))
                TRY(pattern_match(pattern, heap_type(graph, type)->name, &match));
            priorities[type] = match.found ? priority : priorities[type];
        }
    }
    return NULL;
}

Error *spanning_check_rules(const char *rules)
{
    return apply_rules(rules, NULL, NULL);
}

Error *spanning_priorities(const HeapGraph *graph, const char *rules, float **ret)
{
    g_autofree float *priorities = g_new(float, graph->types->len);
    for (uint32_t type = 0; type < graph->types->len; type++)
        priorities[type] = NAN;
    TRY(apply_rules(rules, graph, priorities) ?: apply_rules(DEFAULT_RULES, graph, priorities));
    for (uint32_t type = 0; type < graph->types->len; type++)
        priorities[type] = isnan(priorities[type]) ? 0 : priorities[type];
    *ret = g_steal_pointer(&priorities);
    return NULL;
}

/* Objects share few priorities, so a queue for each is much quicker than one heap of them all. */
typedef struct {
    float priority;
    NodeId first, last;
} Queue;

typedef struct {
    const HeapGraph *graph;
    const float *priorities;
    ClaimVisitor visit;
    void *context;
    NodeId *next; /* in its queue, where the last is its own next; NO_NODE without an owner */
    GTree *queues;
    Queue *highest, *recent; /* NULL when unknown */
} Walk;

static int highest_first(const void *a, const void *b, void *unused)
{
    float left = ((const Queue *)a)->priority, right = ((const Queue *)b)->priority;
    return (left < right) - (left > right);
}

static inline void enqueue(Walk *walk, NodeId node, float priority)
{
    Queue *queue = walk->recent && walk->recent->priority == priority
                       ? walk->recent
                       : g_tree_lookup(walk->queues, &(Queue){priority});
    if (!queue) {
        queue = g_memdup2(&(Queue){priority, NO_NODE}, sizeof(Queue));
        g_tree_insert(walk->queues, queue, queue);
        walk->highest = NULL;
    }
    *(queue->first == NO_NODE ? &queue->first : &walk->next[queue->last]) = node;
    queue->last = node;
    walk->recent = queue;
}

static inline void claim(Walk *walk, NodeId node, NodeId owner, float owner_priority)
{
    const HeapGraph *graph = walk->graph;
    walk->next[node] = node;
    if (node != graph->root)
        walk->visit(node, owner, walk->context);
    if (graph->first_edges[node] < graph->first_edges[node + 1])
        enqueue(walk, node, walk->priorities[graph->node_types[node]] + owner_priority / 10);
}

static void claim_from(Walk *walk, NodeId start)
{
    claim(walk, start, NO_NODE, 0);
    while (walk->highest || g_tree_nnodes(walk->queues) > 0) {
        Queue *queue = walk->highest =
            walk->highest ?: g_tree_node_value(g_tree_node_first(walk->queues));
        NodeId owner = queue->first;
        if (owner == NO_NODE) {
            g_tree_remove(walk->queues, queue);
            walk->highest = walk->recent = NULL;
            continue;
        }
        queue->first = owner == queue->last ? NO_NODE : walk->next[owner];
        FOR_EACH_EDGE (edge, walk->graph, owner)
            if (walk->next[walk->graph->edges[edge]] == NO_NODE)
                claim(walk, walk->graph->edges[edge], owner, queue->priority);
    }
}

void spanning_walk(const HeapGraph *graph, const float *priorities, ClaimVisitor visit,
                   void *context)
{
    g_autofree NodeId *next = g_new(NodeId, graph->node_count);
    memset(next, 0xff, graph->node_count * sizeof(*next));
    g_autoptr(GTree) queues = g_tree_new_full(highest_first, NULL, g_free, NULL);
    Walk walk = {graph, priorities, visit, context, next, queues};
    claim_from(&walk, graph->root);

    g_autofree bool *referenced = heap_find_referenced(graph);
    for (int cycles = 0; cycles <= 1; cycles++)
        for (NodeId node = 0; node < graph->node_count; node++)
            if (next[node] == NO_NODE && (cycles || !referenced[node]))
                claim_from(&walk, node);
}
