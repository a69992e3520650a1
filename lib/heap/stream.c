#include "lib/heap/stream.h"

#include <inttypes.h>

#include "lib/dotnet/payload.h"
#include "lib/dotnet/survey.h"
#include "lib/heap/gcdump.h"
#include "lib/heap/names.h"
#include "lib/heap/roots.h"
#include "lib/heap/walk.h"

enum { STATIC_OF_THREAD = 1 };

/* A type's name may come before its objects or after them, and its module's name comes last. */
typedef struct {
    uint64_t id, module;
    char *name;
    uint32_t index; /* in the graph, once it has an object */
} RuntimeType;

/* An entry of a weak table, whose key keeps its value alive. First addresses, then nodes. */
typedef struct {
    uint64_t key, value;
} Dependency;

typedef struct {
    HeapWalk walk;
    const EventStream *stream;
    HeapGraph *graph;
    RootTree *roots;
    AddressIndex index;
    IdMap type_numbers, module_numbers; /* to places in the next two, plus one */
    GArray *types;
    GPtrArray *modules;
    GArray *dependencies;

    /* Until a node's edges are read, its entry of first_edges is their number. */
    NodeId next_node;
    uint32_t edges_due, next_edge, next_dependency;
} Builder;

static void builder_clear(Builder *builder)
{
    for (uint32_t i = 0; i < builder->types->len; i++)
        g_free(g_array_index(builder->types, RuntimeType, i).name);
    heap_graph_free(builder->graph);
    root_tree_free(builder->roots);
    address_index_clear(&builder->index);
    idmap_clear(&builder->type_numbers);
    idmap_clear(&builder->module_numbers);
    g_array_unref(builder->types);
    g_ptr_array_unref(builder->modules);
    g_array_unref(builder->dependencies);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Builder, builder_clear)

static inline RuntimeType *find_type(Builder *builder, uint64_t id)
{
    uint32_t number = idmap_intern(&builder->type_numbers, id, builder->types->len + 1);
    if (G_UNLIKELY(number > builder->types->len))
        g_array_append_val(builder->types, ((RuntimeType){id}));
    return &g_array_index(builder->types, RuntimeType, number - 1);
}

static void read_types(Builder *builder, Cursor *in)
{
    uint32_t count = cursor_u32(in);
    cursor_bytes(in, 2); /* the runtime's instance */
    while (count-- > 0 && !cursor_failed(in)) {
        RuntimeType *type = find_type(builder, cursor_u64(in));
        type->module = cursor_u64(in);
        cursor_bytes(in, 9); /* token, flags and element type */
        g_autofree char *name = payload_text(in);
        cursor_bytes(in, cursor_u32(in) * sizeof(uint64_t)); /* type arguments */
        if (*name && !type->name)
            type->name = heap_name_from_runtime(name);
    }
}

static void read_module(Builder *builder, Cursor *in)
{
    uint32_t number =
        idmap_intern(&builder->module_numbers, cursor_u64(in), builder->modules->len + 1);
    cursor_bytes(in, 16); /* assembly, flags and a reserved field */
    if (number > builder->modules->len)
        g_ptr_array_add(builder->modules, payload_text(in));
}

static void read_nodes(Builder *builder, Cursor *in)
{
    HeapGraph *graph = builder->graph;
    uint32_t batch, count = walk_batch(in, &batch);
    for (; count > 0 && builder->next_node < graph->node_count && !cursor_failed(in); count--) {
        NodeId node = builder->next_node++;
        graph->addresses[node] = walk_pointer(in, builder->stream);
        uint64_t size = cursor_u64(in);
        graph->sizes[node] = MIN(size, MAX_OBJECT_BYTES);
        RuntimeType *type = find_type(builder, cursor_u64(in));
        graph->node_types[node] = type->index =
            type->index ?: heap_graph_add_type(graph, NULL, NULL);
        graph->first_edges[node] = (uint32_t)cursor_u64(in);
    }
}

static void read_roots(Builder *builder, Cursor *in)
{
    uint32_t batch, count = walk_batch(in, &batch);
    while (count-- > 0 && !cursor_failed(in)) {
        uint64_t address = walk_pointer(in, builder->stream);
        uint8_t kind = cursor_u8(in);
        root_tree_add(builder->roots, address, kind, cursor_u32(in));
        walk_pointer(in, builder->stream); /* the handle or the method */
    }
}

/* The event names the type of the field's value, and not the class that declares the field. */
static void read_statics(Builder *builder, Cursor *in)
{
    uint32_t count = cursor_u32(in);
    cursor_bytes(in, 10); /* the domain and the runtime's instance */
    while (count-- > 0 && !cursor_failed(in)) {
        cursor_bytes(in, 8); /* the field's address */
        uint64_t address = cursor_u64(in);
        cursor_bytes(in, 8);
        bool of_thread = cursor_u32(in) & STATIC_OF_THREAD;
        g_autofree char *field = payload_text(in);
        root_tree_add_static(builder->roots, address, field, of_thread);
    }
}

static void read_weak_table(Builder *builder, Cursor *in)
{
    uint32_t batch, count = walk_batch(in, &batch);
    while (count-- > 0 && !cursor_failed(in)) {
        Dependency dependency = {walk_pointer(in, builder->stream)};
        dependency.value = walk_pointer(in, builder->stream);
        walk_pointer(in, builder->stream); /* the handle */
        if (dependency.key)
            g_array_append_val(builder->dependencies, dependency);
    }
}

static void read_range(Builder *builder, Cursor *in)
{
    HeapRange range = {.generation = cursor_u8(in)};
    range.start = walk_pointer(in, builder->stream);
    range.end = range.start + cursor_u64(in);
    if (range.end > range.start && range.generation <= GENERATION_PINNED)
        g_array_append_val(builder->graph->ranges, range);
}

static bool is_in_walk(const Builder *builder, const Event *event)
{
    return event->time_ns >= builder->walk.start_ns && event->time_ns <= builder->walk.end_ns;
}

static Error *read_all_but_edges(const Event *event, void *context)
{
    static void (*const readers[WALK_MODULE + 1])(Builder *, Cursor *) = {
        [WALK_TYPES] = read_types,           [WALK_MODULE] = read_module,
        [WALK_NODES] = read_nodes,           [WALK_ROOTS] = read_roots,
        [WALK_STATICS] = read_statics,       [WALK_WEAK_TABLE] = read_weak_table,
        [WALK_GENERATION_RANGE] = read_range};
    Builder *builder = context;
    WalkEvent kind = walk_event_of(event->type);
    if (!readers[kind] ||
        (kind != WALK_TYPES && kind != WALK_MODULE && !is_in_walk(builder, event)))
        return NULL;
    /* The ranges come twice, and the first are from before objects moved. */
    if (kind == WALK_GENERATION_RANGE && event->time_ns < builder->walk.first_node_ns)
        return NULL;
    Cursor in = event->payload;
    readers[kind](builder, &in);
    if (builder->types->len > MAX_HEAP_TYPES / 2)
        return error_new(ERROR_LIMIT, "there are more types than the limit of %d",
                         MAX_HEAP_TYPES / 2);
    return cursor_failed(&in) ? cursor_error(&in, "heap event") : NULL;
}

static int compare_keys(const void *a, const void *b)
{
    uint64_t left = ((const Dependency *)a)->key, right = ((const Dependency *)b)->key;
    return (left > right) - (left < right);
}

static void resolve_dependencies(Builder *builder)
{
    Dependency *all = (Dependency *)builder->dependencies->data;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < builder->dependencies->len; i++) {
        Dependency nodes = {address_index_find(&builder->index, all[i].key),
                            address_index_find(&builder->index, all[i].value)};
        if (nodes.value != NO_NODE && nodes.key == NO_NODE)
            root_tree_add_dependent(builder->roots, all[i].value);
        else if (nodes.value != NO_NODE)
            all[kept++] = nodes;
    }
    g_array_sort(g_array_set_size(builder->dependencies, kept), compare_keys);
}

/* Moves on to the node that the next edge belongs to; false when there is none. */
static inline bool find_edge_owner(Builder *builder)
{
    HeapGraph *graph = builder->graph;
    const Dependency *dependencies = (const Dependency *)builder->dependencies->data;
    while (builder->edges_due == 0 && builder->next_node < graph->node_count) {
        NodeId node = builder->next_node++;
        builder->edges_due = graph->first_edges[node];
        graph->first_edges[node] = builder->next_edge;
        while (builder->next_dependency < builder->dependencies->len &&
               dependencies[builder->next_dependency].key == node)
            graph->edges[builder->next_edge++] = dependencies[builder->next_dependency++].value;
    }
    return builder->edges_due > 0;
}

/* An edge to no node leads past a truncation, or to a frozen object that was not walked. */
static Error *read_edges(const Event *event, void *context)
{
    Builder *builder = context;
    if (walk_event_of(event->type) != WALK_EDGES || !is_in_walk(builder, event))
        return NULL;
    Cursor in = event->payload;
    uint32_t batch, count = walk_batch(&in, &batch);
    for (; count > 0 && find_edge_owner(builder); count--, builder->edges_due--) {
        NodeId target = address_index_find(&builder->index, walk_pointer(&in, builder->stream));
        cursor_bytes(&in, 4); /* the field, which is always 0 */
        if (target != NO_NODE)
            builder->graph->edges[builder->next_edge++] = target;
    }
    return NULL;
}

static Error *run_pass(Builder *builder, const Input *trace, EventHandler handler)
{
    g_autoptr(EventStream) stream = NULL;
    TRY(events_open(trace, &stream));
    builder->graph->is_64_bit = stream->file.header.pointer_size == 8;
    builder->stream = stream;
    builder->next_node = 0;
    return events_run(stream, false, handler, builder);
}

static Error *link_nodes(Builder *builder, const Input *trace)
{
    HeapGraph *graph = builder->graph;
    uint64_t edges = 0;
    for (NodeId node = 0; node < builder->next_node; node++)
        edges += graph->first_edges[node];
    if (builder->next_node < graph->node_count || edges > builder->walk.edges)
        return error_new(ERROR_BAD_DATA, "the events of the heap snapshot contradict each other");
    TRY(address_index_init(&builder->index, graph));
    resolve_dependencies(builder);
    graph->edges = g_new(NodeId, edges + builder->dependencies->len);
    TRY(run_pass(builder, trace, read_edges));
    if (find_edge_owner(builder))
        return error_new(ERROR_BAD_DATA, "the heap snapshot lacks some of its references");
    graph->first_edges[graph->node_count] = builder->next_edge;
    return NULL;
}

static void find_frozen(const Builder *builder)
{
    HeapGraph *graph = builder->graph;
    heap_graph_sort_ranges(graph);
    for (NodeId node = 0; graph->ranges->len > 0 && node < graph->node_count; node++)
        if (heap_generation(graph, node) == GENERATION_UNKNOWN)
            root_tree_add_frozen(builder->roots, graph->addresses[node]);
}

static void name_types(const Builder *builder, json_t *warnings)
{
    uint32_t unnamed = 0;
    for (uint32_t i = 0; i < builder->types->len; i++) {
        const RuntimeType *type = &g_array_index(builder->types, RuntimeType, i);
        if (!type->index)
            continue;
        uint32_t module = type->name ? idmap_get(&builder->module_numbers, type->module) : 0;
        HeapType *named = heap_type(builder->graph, type->index);
        named->name = g_strdup(type->name) ?: g_strdup_printf("UNKNOWN 0x%" PRIx64, type->id);
        named->module = module ? g_strdup(builder->modules->pdata[module - 1]) : NULL;
        unnamed += !type->name;
    }
    if (unnamed)
        json_append_once(warnings,
                         "the runtime did not name %" PRIu32 " of the types, which show as "
                         "UNKNOWN; another trace session that asks for types can cause that",
                         unnamed);
}

static Error *read_origin(const Input *trace, Origin *origin)
{
    g_autoptr(Profile) profile = profile_new(NULL, NULL);
    g_auto(Survey) survey = {0};
    TRY(survey_run(trace, profile, &survey));
    origin_copy(origin, &profile->origin);
    origin->duration_ns = 0; /* a snapshot is of one moment */
    for (size_t i = 0; i < json_array_size(origin->processes); i++)
        json_object_del(json_array_get(origin->processes, i), "command_line");
    return NULL;
}

static uint32_t nodes_to_keep(const HeapWalk *walk, Origin *origin)
{
    uint64_t limit =
        g_ascii_strtoull(json_get_text_or(origin->settings, "max-nodes", ""), NULL, 10);
    if (limit == 0 || limit >= walk->nodes)
        return (uint32_t)walk->nodes;
    origin->quality.complete = false;
    json_append_once(origin->warnings,
                     "truncated: --max-nodes kept %" PRIu64 " of %" PRIu64
                     " objects, so counts are too low and paths are missing",
                     limit, walk->nodes);
    return (uint32_t)limit;
}

Error *heap_stream_read(const Input *trace, Origin *origin, HeapGraph **ret)
{
    g_auto(Builder) builder = {
        .graph = heap_graph_new(),
        .roots = root_tree_new(),
        .types = g_array_new(false, false, sizeof(RuntimeType)),
        .modules = g_ptr_array_new_with_free_func(g_free),
        .dependencies = g_array_new(false, false, sizeof(Dependency)),
    };
    TRY(walk_find(trace, &builder.walk) ?: read_origin(trace, origin));
    heap_graph_add_type(builder.graph, g_strdup("UNDEFINED"), NULL); /* as a .gcdump's first is */
    heap_graph_resize(builder.graph, nodes_to_keep(&builder.walk, origin));
    TRY(run_pass(&builder, trace, read_all_but_edges) ?: link_nodes(&builder, trace));
    name_types(&builder, origin->warnings);
    find_frozen(&builder);
    root_tree_attach(builder.roots, &builder.index, builder.graph);
    *ret = g_steal_pointer(&builder.graph);
    return NULL;
}

Error *heap_stream_convert(const Input *trace, FILE *out)
{
    Origin origin;
    origin_init(&origin);
    g_autoptr(HeapGraph) graph = NULL;
    Error *error = heap_stream_read(trace, &origin, &graph) ?: gcdump_write(graph, &origin, out);
    origin_clear(&origin);
    return error;
}
