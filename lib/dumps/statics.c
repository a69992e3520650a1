/*
 * Static fields. Those that hold references are slots in arrays of the runtime's: up to .NET 8 a
 * module's are in a row, and since .NET 9 a type's. A field that is not found here still keeps its
 * object alive, through the handle of its array.
 */
#include "lib/dumps/survey.h"

enum { ELEMENT_STRUCT = 0x11, ELEMENT_CLASS = 0x12, FIELD_IS_IN_IMAGE = 0x100, MAP_OF_TYPES = 0 };
enum { MAX_FIELD_NAME_UNITS = 1024 };

typedef struct {
    HeapSurvey *survey;
    uint64_t address;
    SosType type;
} Owner;

typedef int32_t (*DescribeField)(Com *, uint32_t token, uint32_t *ret_owner, uint16_t *name,
                                 uint32_t capacity, uint32_t *ret_length, uint32_t *ret_flags,
                                 void *, void *, void *, void *, void *);

/* NULL also for constant data, which has no slot. */
static char *name_field(const Owner *owner, uint32_t token)
{
    g_autoptr(Com) metadata = dac_metadata(owner->survey->dac, owner->type.module);
    if (!metadata)
        return NULL;
    uint16_t name[MAX_FIELD_NAME_UNITS];
    uint32_t type = 0, length = 0, flags = 0;
    DescribeField describe = (DescribeField)(void (*)(void))metadata->methods[METADATA_FIELD];
    if (describe(metadata, token, &type, name, MAX_FIELD_NAME_UNITS, &length, &flags, NULL, NULL,
                 NULL, NULL, NULL) < 0 ||
        flags & FIELD_IS_IN_IMAGE)
        return NULL;
    return dac_text(name, MAX_FIELD_NAME_UNITS);
}

/* Where the offsets of the type's references count from, or 0. `thread` is 0 for plain statics. */
static uint64_t find_base(const Owner *owner, uint64_t thread)
{
    const Dac *dac = owner->survey->dac;
    SosStatics statics = {0};
    SosModule module = {0};
    if (dac->sos14 && thread)
        COM_CALL(dac->sos14, SOS14_THREAD_STATICS, owner->address, thread, AT(statics.numbers),
                 AT(statics.references));
    else if (dac->sos14)
        COM_CALL(dac->sos14, SOS14_STATICS, owner->address, AT(statics.numbers),
                 AT(statics.references));
    else if (owner->type.has_dynamic_statics) /* a generic type's, which the library cannot find */
        return 0;
    else if (!thread)
        COM_CALL(dac->sos, SOS_MODULE_STATICS, owner->type.module, AT(statics));
    else if (COM_WORKS(dac->sos, SOS_MODULE, owner->type.module, AT(module)))
        COM_CALL(dac->sos, SOS_MODULE_THREAD_STATICS, thread, module.index, AT(statics));
    return statics.references;
}

static void add_slot(const Owner *owner, const SosField *field, uint64_t thread)
{
    HeapSurvey *survey = owner->survey;
    uint64_t base = find_base(owner, thread);
    NodeId array = base ? heap_survey_find_around(survey, base + field->offset) : NO_NODE;
    if (array == NO_NODE)
        return;
    if (thread)
        g_array_append_val(survey->thread_arrays, array);
    uint64_t object = core_word(survey->dac->core, base + field->offset);
    g_autofree char *name = object ? name_field(owner, field->token) : NULL;
    if (name)
        root_tree_add_static(survey->roots, object, name, thread != 0);
}

static void add_field(const Owner *owner, const SosField *field)
{
    const GArray *threads = owner->survey->threads;
    if (field->element_type != ELEMENT_CLASS && field->element_type != ELEMENT_STRUCT)
        return;
    if (field->is_of_thread)
        for (uint32_t i = 0; i < threads->len; i++)
            add_slot(owner, field, g_array_index(threads, DacThread, i).address);
    else if (field->is_static)
        add_slot(owner, field, 0);
}

/* A collectible type's fields are no roots: they live only as long as the type does. */
static void add_type(HeapSurvey *survey, uint64_t address)
{
    const Dac *dac = survey->dac;
    Owner owner = {survey, address};
    SosTypeFields fields = {0}, inherited = {0};
    SosCollectible collectible = {0};
    if (!COM_WORKS(dac->sos, SOS_TYPE_FIELDS, address, AT(fields)) || fields.static_count == 0 ||
        !COM_WORKS(dac->sos, SOS_TYPE, address, AT(owner.type)))
        return;
    COM_CALL(dac->sos6, SOS6_COLLECTIBLE, address, AT(collectible));
    if (collectible.is_collectible)
        return;
    if (owner.type.parent)
        COM_CALL(dac->sos, SOS_TYPE_FIELDS, owner.type.parent, AT(inherited));
    SosField field = {.next = fields.first};
    for (int left = fields.instance_count - inherited.instance_count + fields.static_count;
         left > 0 && COM_WORKS(dac->sos, SOS_FIELD, field.next, AT(field)); left--)
        add_field(&owner, &field);
}

static void note_type(uint32_t index, uint64_t address, GHashTable *types)
{
    if (address)
        g_hash_table_add(types, GSIZE_TO_POINTER(address));
}

static int compare_pointers(const void *a, const void *b)
{
    return (a > b) - (a < b);
}

/* Modules list no instances of generic types, but those with objects are known from the heap. */
static GList *list_types(const HeapSurvey *survey)
{
    g_autoptr(GHashTable) types = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) modules = dac_list_modules(survey->dac);
    for (uint32_t i = 0; i < modules->len; i++)
        COM_CALL(survey->dac->sos, SOS_VISIT_MODULE_MAP, MAP_OF_TYPES,
                 g_array_index(modules, uint64_t, i), AT(note_type), (uintptr_t)types);
    for (uint32_t i = 0; i < survey->types.types->len; i++)
        if (!object_type(&survey->types, i)->is_free)
            note_type(i, object_type(&survey->types, i)->address, types);
    return g_list_sort(g_hash_table_get_keys(types), compare_pointers);
}

/*
 * Since .NET 9 no handle holds a thread's arrays. They are in an array of arrays, which only the
 * thread refers to, and which also has those of the types that were not found.
 */
static void add_thread_arrays(HeapSurvey *survey)
{
    const HeapGraph *graph = survey->graph;
    g_autofree bool *is_of_thread = g_new0(bool, graph->node_count);
    for (uint32_t i = 0; i < survey->thread_arrays->len; i++) {
        NodeId array = g_array_index(survey->thread_arrays, NodeId, i);
        if (!is_of_thread[array])
            root_tree_add(survey->roots, graph->addresses[array], ROOT_OTHER, 0);
        is_of_thread[array] = true;
    }
    uint32_t arrays = idmap_get(&survey->types.numbers, survey->types.known.array);
    for (NodeId node = 0; node < graph->node_count; node++)
        if (graph->node_types[node] == arrays)
            FOR_EACH_EDGE (edge, graph, node)
                if (is_of_thread[graph->edges[edge]]) {
                    root_tree_add(survey->roots, graph->addresses[node], ROOT_OTHER, 0);
                    break;
                }
}

void heap_survey_statics(HeapSurvey *survey)
{
    g_autoptr(GList) types = list_types(survey);
    for (const GList *type = types; type; type = type->next)
        add_type(survey, GPOINTER_TO_SIZE(type->data));
    if (survey->dac->sos14)
        add_thread_arrays(survey);
}
