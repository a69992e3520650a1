#include "lib/heap/roots.h"

typedef struct {
    char *name;
    uint32_t number;
    GHashTable *by_name;
    GArray *groups;  /* their numbers */
    GArray *objects; /* their addresses */
} Group;

struct RootTree {
    GPtrArray *groups;
    uint64_t edges;
};

static void group_free(void *data)
{
    Group *group = data;
    g_free(group->name);
    g_clear_pointer(&group->by_name, g_hash_table_unref);
    g_array_unref(group->groups);
    g_array_unref(group->objects);
    g_free(group);
}

static Group *group_new(RootTree *tree, const char *name)
{
    Group *group = g_new(Group, 1);
    *group = (Group){g_strdup(name), tree->groups->len,
                     .groups = g_array_new(false, false, sizeof(uint32_t)),
                     .objects = g_array_new(false, false, sizeof(uint64_t))};
    g_ptr_array_add(tree->groups, group);
    return group;
}

/* `parent` NULL is the top. */
static Group *group_in(RootTree *tree, Group *parent, const char *name)
{
    parent = parent ?: tree->groups->pdata[0];
    parent->by_name = parent->by_name ?: g_hash_table_new(g_str_hash, g_str_equal);
    Group *group = g_hash_table_lookup(parent->by_name, name);
    if (group)
        return group;
    group = group_new(tree, name);
    g_hash_table_insert(parent->by_name, group->name, group);
    g_array_append_val(parent->groups, group->number);
    tree->edges++;
    return group;
}

RootTree *root_tree_new(void)
{
    RootTree *tree = g_new0(RootTree, 1);
    tree->groups = g_ptr_array_new_with_free_func(group_free);
    group_new(tree, "[.NET Roots]");
    return tree;
}

void root_tree_free(RootTree *tree)
{
    if (tree)
        g_ptr_array_unref(tree->groups);
    g_free(tree);
}

static void hold(RootTree *tree, Group *parent, const char *name, uint64_t address)
{
    g_array_append_val(group_in(tree, parent, name)->objects, address);
    tree->edges++;
}

static const char *handle_group(uint8_t kind, uint32_t flags)
{
    if (flags & ROOT_COUNTED)
        return "[COM/WinRT Objects]";
    if (kind == ROOT_HANDLE)
        return flags & ROOT_PINNING ? ROOTS_PINNING : "[strong Handles]";
    return kind == ROOT_FINALIZER ? "[finalizer Handles]" : "[other Handles]";
}

void root_tree_add(RootTree *tree, uint64_t address, uint8_t kind, uint32_t flags)
{
    if (!address || (flags & ROOT_WEAK))
        return;
    if (kind == ROOT_STACK)
        hold(tree, NULL, flags & ROOT_PINNING ? ROOTS_PINNED_LOCAL : ROOTS_LOCAL, address);
    else
        hold(tree, group_in(tree, NULL, ROOTS_OTHER), handle_group(kind, flags), address);
}

void root_tree_add_static(RootTree *tree, uint64_t address, const char *field, bool of_thread)
{
    g_autofree char *name = g_strconcat(STATIC_FIELD_PREFIX, field, "]", NULL);
    hold(tree, group_in(tree, NULL, of_thread ? ROOTS_THREAD_STATIC : ROOTS_STATIC), name, address);
}

void root_tree_add_dependent(RootTree *tree, uint64_t address)
{
    hold(tree, group_in(tree, NULL, ROOTS_OTHER), "[Dependent Handles]", address);
}

void root_tree_add_frozen(RootTree *tree, uint64_t address)
{
    hold(tree, group_in(tree, NULL, ROOTS_OTHER), "[frozen objects]", address);
}

void root_tree_attach(const RootTree *tree, const AddressIndex *index, HeapGraph *graph)
{
    graph->root = graph->node_count;
    uint32_t edge = graph->first_edges[graph->root];
    heap_graph_resize(graph, graph->root + tree->groups->len);
    graph->edges = g_renew(NodeId, graph->edges, edge + tree->edges);
    for (NodeId node = graph->root; node < graph->node_count; node++) {
        const Group *group = tree->groups->pdata[node - graph->root];
        graph->node_types[node] = heap_graph_add_type(graph, g_strdup(group->name), NULL);
        graph->sizes[node] = graph->addresses[node] = 0;
        for (uint32_t i = 0; i < group->groups->len; i++)
            graph->edges[edge++] = graph->root + g_array_index(group->groups, uint32_t, i);
        for (uint32_t i = 0; i < group->objects->len; i++) {
            NodeId object = address_index_find(index, g_array_index(group->objects, uint64_t, i));
            if (object != NO_NODE)
                graph->edges[edge++] = object;
        }
        graph->first_edges[node + 1] = edge;
    }
}
