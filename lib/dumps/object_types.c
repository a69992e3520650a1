#include "lib/dumps/object_types.h"

#include <inttypes.h>
#include <string.h>

#include "lib/heap/names.h"

enum { MAX_RUNS = 1 << 16, MAX_PLAIN_NAME_UNITS = 1024 };

static void clear_type(void *type)
{
    g_free(((ObjectType *)type)->description);
}

Error *object_types_init(ObjectTypes *types, const Dac *dac, HeapGraph *graph)
{
    *types = (ObjectTypes){dac, graph, g_array_new(false, true, sizeof(ObjectType))};
    g_array_set_clear_func(types->types, clear_type);
    g_array_set_size(types->types, 1);
    heap_graph_add_type(graph, g_strdup("UNDEFINED"), NULL); /* as a .gcdump's first is */
    return COM_WORKS(dac->sos, SOS_KNOWN_TYPES, AT(types->known)) ? NULL
                                                                  : dac_failure("the basic types");
}

void object_types_clear(ObjectTypes *types)
{
    g_clear_pointer(&types->types, g_array_unref);
    idmap_clear(&types->numbers);
}

/* The description lies just below the method table. */
static bool read_description(const Core *core, ObjectType *type)
{
    type->runs = (int64_t)core_word(core, type->address - WORD_BYTES);
    if (type->runs == 0 || type->runs > MAX_RUNS || type->runs < -MAX_RUNS)
        return false;
    uint64_t size = (type->runs > 0 ? 2 * type->runs : 1 - type->runs) * WORD_BYTES;
    g_autofree uint64_t *words = g_malloc(size);
    if (core_read(core, type->address - WORD_BYTES - size, words, size) < size)
        return false;
    type->description = g_steal_pointer(&words);
    return true;
}

/* The library takes a type that was made at run time for one that is no longer loaded. */
static char *name_type(const Dac *dac, uint64_t address, const SosType *about)
{
    g_autofree char *name = dac_short_name(dac, SOS_TYPE_NAME, address);
    if (name && strcmp(name, "<Unloaded Type>") != 0)
        return g_steal_pointer(&name);
    g_autoptr(Com) metadata = dac_metadata(dac, about->module);
    uint16_t units[MAX_PLAIN_NAME_UNITS];
    uint32_t length = 0, flags = 0, parent = 0;
    if (!COM_WORKS(metadata, METADATA_TYPE, about->token, AT(units), MAX_PLAIN_NAME_UNITS,
                   AT(length), AT(flags), AT(parent)))
        return NULL;
    g_autofree char *plain = dac_text(units, MAX_PLAIN_NAME_UNITS);
    return g_strconcat(plain, about->element_size ? "[]" : "", NULL);
}

static uint32_t add_to_graph(ObjectTypes *types, uint64_t address, const SosType *about)
{
    const Dac *dac = types->dac;
    g_autofree char *name = name_type(dac, address, about);
    SosModule module = {0};
    bool has_module = about->module && COM_WORKS(dac->sos, SOS_MODULE, about->module, AT(module));
    types->unnamed += !name;
    return heap_graph_add_type(
        types->graph,
        name ? heap_name_from_runtime(name) : g_strdup_printf("UNKNOWN 0x%" PRIx64, address),
        has_module ? dac_name(dac, SOS_ASSEMBLY_NAME, module.assembly) : NULL);
}

uint32_t object_types_add(ObjectTypes *types, uint64_t address)
{
    const Dac *dac = types->dac;
    SosType about = {0};
    if (!address || types->types->len >= MAX_HEAP_TYPES / 2 ||
        !COM_WORKS(dac->sos, SOS_TYPE, address, AT(about)))
        return 0;
    ObjectType type = {address, about.base_size, about.element_size, about.is_free};
    if (address == types->known.string) /* the library leaves out the closing NUL */
        type.base_size += sizeof(uint16_t);
    if (about.has_references && !about.is_free && !read_description(dac->core, &type))
        return 0;
    SosCollectible collectible = {0};
    if (!about.is_free && COM_WORKS(dac->sos6, SOS6_COLLECTIBLE, address, AT(collectible)) &&
        collectible.is_collectible)
        type.owner = core_word(dac->core, collectible.owner_handle);
    g_array_append_val(types->types, type);
    return idmap_intern(&types->numbers, address, add_to_graph(types, address, &about));
}
