#include "agent/capture/kernel/namer.h"

#include "lib/dotnet/code_events.h"
#include "lib/dotnet/kernel_events.h"
#include "lib/profile/frames.h"
#include "lib/spec/catalogue.h"

enum { MAX_UNNAMED = 65536, MAX_WRITTEN_METHODS = 100000 };

#define LEAST_FRAMES 1e-9 /* so that an old one still calls for the last rundown */
#define KERNEL_START (UINT64_C(1) << 63)

/* Mapping ids that are no Mapping's serial: this, and this plus a made-up mapping's address. */
#define KERNEL_MAPPING (UINT64_C(1) << 62)

static const EventShape method_shape = {PROVIDER_RUNDOWN, "", RUNDOWN_METHOD, .version = 1};
static const EventShape il_map_shape = {PROVIDER_RUNDOWN, "", RUNDOWN_IL_MAP};
static const EventShape module_shape = {PROVIDER_RUNDOWN, "", RUNDOWN_MODULE, .version = 2};
static const EventShape mapping_shape = {
    UNIVERSAL_SYSTEM, "ProcessMapping", 3,
    FIELDS({FIELD_VARUINT, "Id"}, {FIELD_VARUINT, "StartAddress"}, {FIELD_VARUINT, "EndAddress"},
           {FIELD_VARUINT, "FileOffset"}, {FIELD_UTF8_TEXT, "FileName"},
           {FIELD_VARUINT, "MetadataId"})};
static const EventShape symbol_shape = {
    UNIVERSAL_SYSTEM, "ProcessSymbol", 4,
    FIELDS({FIELD_VARUINT, "Id"}, {FIELD_VARUINT, "MappingId"}, {FIELD_VARUINT, "StartAddress"},
           {FIELD_VARUINT, "EndAddress"}, {FIELD_UTF8_TEXT, "Name"})};

typedef struct {
    MethodRange range;
    GBytes *event, *il_map; /* the latter may be NULL */
    int64_t used_ns;        /* the latest */
} Written;

/* An address in managed code that no method is known for yet. */
typedef struct {
    int64_t time_ns;
    double frames;
    bool calls_out; /* into a native library */
} Unnamed;

struct Namer {
    const CodeSpace *code;
    const Image *kernel;
    bool with_il_maps;
    UniversalWriter *file;
    GTree *methods;       /* of Written; they never overlap */
    IdMap known;          /* native addresses, symbols, mappings and modules that were seen to */
    GHashTable *unnamed;  /* by address */
    GHashTable *hopeless; /* addresses that a rundown has had its chance with */
    double frames;
    uint64_t symbols;
};

static void written_free(void *data)
{
    g_bytes_unref(((Written *)data)->event);
    g_bytes_unref(((Written *)data)->il_map);
    g_free(data);
}

Namer *namer_new(const CodeSpace *code, const Image *kernel, bool with_il_maps)
{
    Namer namer = {
        code,
        kernel,
        with_il_maps,
        .methods = g_tree_new_full(method_range_compare, NULL, written_free, NULL),
        .unnamed = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .hopeless = g_hash_table_new(NULL, NULL),
    };
    return g_memdup2(&namer, sizeof(namer));
}

void namer_free(Namer *namer)
{
    if (!namer)
        return;
    g_tree_unref(namer->methods);
    idmap_clear(&namer->known);
    g_hash_table_unref(namer->unnamed);
    g_hash_table_unref(namer->hopeless);
    g_free(namer);
}

void namer_begin(Namer *namer, UniversalWriter *file)
{
    namer->file = file;
    namer->frames = 0;
    g_tree_remove_all(namer->methods);
    idmap_clear(&namer->known);
    g_hash_table_remove_all(namer->unnamed);
}

typedef enum { SEEN_ADDRESS, SEEN_SYMBOL, SEEN_MAPPING, SEEN_MODULE } Seen;

static bool is_new(Namer *namer, Seen what, uint64_t owner, uint64_t value)
{
    size_t before = namer->known.used;
    idmap_intern(&namer->known, ((owner * 4 + what) * UINT64_C(0x9e3779b97f4a7c15)) ^ value, 1);
    return namer->known.used > before;
}

static void add(Namer *namer, const EventShape *shape, int64_t time_ns)
{
    universal_add(namer->file,
                  &(UniversalEvent){universal_type(namer->file, shape),
                                    universal_process(namer->file, namer->code->pid), time_ns});
}

static void add_bytes(Namer *namer, const EventShape *shape, GBytes *payload, int64_t time_ns)
{
    g_byte_array_append(universal_payload(namer->file), g_bytes_get_data(payload, NULL),
                        g_bytes_get_size(payload));
    add(namer, shape, time_ns);
}

static void add_method(Namer *namer, const Written *method, int64_t time_ns)
{
    if (method->il_map)
        add_bytes(namer, &il_map_shape, method->il_map, time_ns);
    add_bytes(namer, &method_shape, method->event, time_ns);
}

/* `image` may be NULL. */
static void add_mapping(Namer *namer, uint64_t id, const MappedFile *file, const Image *image,
                        int64_t time_ns)
{
    if (!is_new(namer, SEEN_MAPPING, 0, id))
        return;
    g_autofree char *path = g_strdup(file->path);
    if (g_str_has_suffix(path, DELETED_SUFFIX))
        path[strlen(path) - strlen(DELETED_SUFFIX)] = '\0';
    GByteArray *payload = universal_payload(namer->file);
    append_varint(payload, id);
    append_varint(payload, file->start);
    append_varint(payload, file->end);
    append_varint(payload, file->offset);
    append_utf8(payload, path);
    append_varint(payload, 0); /* no metadata */
    if (image && image_may_have_lines(image)) {
        append_varint(payload, file->device);
        append_varint(payload, file->inode);
    }
    add(namer, &mapping_shape, time_ns);
}

/* `symbol` has an address where an image's has an offset. */
static void add_symbol(Namer *namer, uint64_t mapping_id, const ImageSymbol *symbol,
                       int64_t time_ns)
{
    if (!is_new(namer, SEEN_SYMBOL, mapping_id, symbol->start))
        return;
    GByteArray *payload = universal_payload(namer->file);
    append_varint(payload, ++namer->symbols);
    append_varint(payload, mapping_id);
    append_varint(payload, symbol->start);
    append_varint(payload, symbol->start + MAX(symbol->size, 1) - 1);
    append_utf8(payload, symbol->name);
    add(namer, &symbol_shape, time_ns);
}

static void add_made_up(Namer *namer, uint64_t address, const char *module, const char *name,
                        int64_t time_ns)
{
    add_mapping(namer, KERNEL_MAPPING + address,
                &(MappedFile){address, address + 1, .path = module}, NULL, time_ns);
    add_symbol(namer, KERNEL_MAPPING + address, &(ImageSymbol){address, 1, name}, time_ns);
}

/* TraceEvent names only the addresses that came before a rundown event, so each goes in twice. */
static void close_methods(Namer *namer, int64_t time_ns)
{
    for (GTreeNode *node = g_tree_node_first(namer->methods); node; node = g_tree_node_next(node))
        add_bytes(namer, &method_shape, ((Written *)g_tree_node_key(node))->event, time_ns);
    g_tree_remove_all(namer->methods);
}

static bool note_method(Namer *namer, uint64_t address, int64_t time_ns)
{
    Methods *methods = namer->code->methods;
    Written fresh = {.used_ns = time_ns};
    if (!methods || !methods_find(methods, address, time_ns, &fresh.range))
        return false;
    for (Written *old; (old = g_tree_lookup(namer->methods, &fresh));) {
        if (memcmp(&old->range, &fresh.range, sizeof(fresh.range)) == 0) {
            old->used_ns = MAX(old->used_ns, time_ns);
            return true;
        }
        add_method(namer, old, time_ns - 1);
        g_tree_remove(namer->methods, old);
    }
    if (!(fresh.event = methods_describe(methods, address, time_ns)))
        return false;
    if (g_tree_nnodes(namer->methods) == MAX_WRITTEN_METHODS)
        close_methods(namer, time_ns - 1);

    g_autoptr(GBytes) module = methods_describe_module(methods, fresh.event);
    if (module && is_new(namer, SEEN_MODULE, g_bytes_get_size(module), g_bytes_hash(module)))
        add_bytes(namer, &module_shape, module, time_ns);
    if (namer->with_il_maps)
        fresh.il_map = methods_describe_il_map(methods, address, time_ns);
    add_method(namer, &fresh, time_ns);
    Written *written = g_memdup2(&fresh, sizeof(fresh));
    g_tree_insert(namer->methods, written, written);
    return true;
}

static void note_kernel(Namer *namer, uint64_t address, int64_t time_ns)
{
    if (!is_new(namer, SEEN_ADDRESS, 0, address))
        return;
    add_mapping(namer, KERNEL_MAPPING, &(MappedFile){KERNEL_START, UINT64_MAX, .path = "kernel"},
                NULL, time_ns);
    ImageSymbol symbol;
    if (namer->kernel && image_find_symbol(namer->kernel, address, &symbol))
        add_symbol(namer, KERNEL_MAPPING, &symbol, time_ns);
}

static void note_native(Namer *namer, Mapping *mapping, uint64_t address, int64_t time_ns)
{
    if (!is_new(namer, SEEN_ADDRESS, mapping->serial, address))
        return;
    const Image *image = mappings_image(namer->code->mappings, mapping);
    add_mapping(namer, mapping->serial, &mapping->file, image, time_ns);
    uint64_t offset = mapping_offset(mapping, address);
    ImageSymbol symbol;
    if (!image || !image_find_symbol(image, offset, &symbol))
        return;
    symbol.start += address - offset;
    add_symbol(namer, mapping->serial, &symbol, time_ns);
}

/* Any managed code may call the runtime's helpers, some of which are the C library's functions. */
static bool is_in_called_library(const Namer *namer, uint64_t address)
{
    const Mapping *mapping = mappings_find(namer->code->mappings, address);
    return mapping && mapping->kind == MAPPING_NATIVE && strstr(mapping->file.path, ".so") &&
           !strstr(mapping->file.path, "/libcoreclr.so") &&
           !strstr(mapping->file.path, "/libm.so") && !mapping_is_c_library(mapping->file.path);
}

static void note_unnamed(Namer *namer, uint64_t address, bool calls_out, int64_t time_ns)
{
    Unnamed *unnamed = g_hash_table_lookup(namer->unnamed, GSIZE_TO_POINTER(address));
    if (!unnamed && g_hash_table_size(namer->unnamed) == MAX_UNNAMED)
        return;
    if (!unnamed)
        g_hash_table_insert(namer->unnamed, GSIZE_TO_POINTER(address),
                            unnamed = g_new0(Unnamed, 1));
    *unnamed = (Unnamed){MAX(time_ns, unnamed->time_ns), unnamed->frames + 1,
                         unnamed->calls_out || calls_out};
}

void namer_note(Namer *namer, const uint64_t *addresses, uint32_t depth, int64_t time_ns)
{
    namer->frames += depth;
    for (const uint64_t *at = addresses; at < addresses + depth; at++) {
        if (*at == CUT_STACK_ADDRESS) {
            add_made_up(namer, *at, MARKER_MODULE, CUT_STACK_MARKER, time_ns);
        } else if (*at >= KERNEL_START) {
            note_kernel(namer, *at, time_ns);
        } else if (!note_method(namer, *at, time_ns)) {
            Mapping *mapping = mappings_find(namer->code->mappings, *at);
            if (mapping && mapping->kind == MAPPING_NATIVE)
                note_native(namer, mapping, *at, time_ns);
            else if (mapping)
                note_unnamed(namer, *at, at > addresses && is_in_called_library(namer, at[-1]),
                             time_ns);
        }
    }
}

static gboolean has_name_now(void *address, void *unnamed, void *namer)
{
    return note_method(namer, GPOINTER_TO_SIZE(address), ((Unnamed *)unnamed)->time_ns);
}

double namer_unlisted_share(Namer *namer)
{
    g_hash_table_foreach_remove(namer->unnamed, has_name_now, namer);
    double frames = 0;
    GHashTableIter next;
    void *address, *unnamed;
    for (g_hash_table_iter_init(&next, namer->unnamed);
         g_hash_table_iter_next(&next, &address, &unnamed);) {
        const Mapping *mapping = mappings_find(namer->code->mappings, GPOINTER_TO_SIZE(address));
        if (mapping && mapping->kind == MAPPING_ASSEMBLY &&
            !g_hash_table_contains(namer->hopeless, address))
            frames += ((Unnamed *)unnamed)->frames;
    }
    return frames / MAX(namer->frames, 1);
}

bool namer_awaits_maps(const Namer *namer)
{
    for (GTreeNode *node = g_tree_node_first(namer->methods); node && namer->with_il_maps;
         node = g_tree_node_next(node)) {
        const Written *written = g_tree_node_key(node);
        if (methods_awaits_map(namer->code->methods, written->range.start, written->used_ns))
            return true;
    }
    return false;
}

/* A rundown may have brought a method's map since the method was written. */
static void add_late_maps(Namer *namer)
{
    Methods *methods = namer->with_il_maps ? namer->code->methods : NULL;
    for (GTreeNode *node = g_tree_node_first(namer->methods); node && methods;
         node = g_tree_node_next(node)) {
        Written *written = g_tree_node_key(node);
        if (written->il_map)
            continue;
        written->il_map = methods_describe_il_map(methods, written->range.start, written->used_ns);
        if (written->il_map)
            add_bytes(namer, &il_map_shape, written->il_map, written->used_ns + 1);
    }
}

static void give_up_on(void *address, void *unnamed, void *hopeless)
{
    g_hash_table_add(hopeless, address);
}

void namer_expect_list(Namer *namer)
{
    if (g_hash_table_size(namer->hopeless) > MAX_UNNAMED)
        g_hash_table_remove_all(namer->hopeless);
    g_hash_table_foreach(namer->unnamed, give_up_on, namer->hopeless);
}

static void name_the_rest(Namer *namer, int64_t time_ns, bool all_known)
{
    g_hash_table_foreach_remove(namer->unnamed, has_name_now, namer);
    GHashTableIter next;
    void *key, *unnamed;
    for (g_hash_table_iter_init(&next, namer->unnamed);
         g_hash_table_iter_next(&next, &key, &unnamed);) {
        uint64_t address = GPOINTER_TO_SIZE(key);
        const Mapping *mapping = mappings_find(namer->code->mappings, address);
        if (mapping && mapping->kind == MAPPING_ASSEMBLY) {
            add_mapping(namer, mapping->serial, &mapping->file, NULL, time_ns);
            /* A rundown lists every precompiled method that has run, but no marshalling stub. */
            if (all_known && ((Unnamed *)unnamed)->calls_out &&
                g_hash_table_contains(namer->hopeless, key))
                add_symbol(namer, mapping->serial, &(ImageSymbol){address, 1, "IL_STUB_PInvoke"},
                           time_ns);
        } else if (mapping && all_known) {
            add_made_up(namer, address, MARKER_MODULE, STUB_MARKER, time_ns);
        }
    }
}

static gboolean has_aged_out(void *address, void *data, void *oldest_ns)
{
    Unnamed *unnamed = data;
    unnamed->frames = MAX(unnamed->frames / 2, LEAST_FRAMES);
    return unnamed->time_ns < *(int64_t *)oldest_ns;
}

void namer_age(Namer *namer, int64_t oldest_ns)
{
    namer->frames /= 2;
    g_hash_table_foreach_remove(namer->unnamed, has_aged_out, &oldest_ns);
    g_autoptr(GPtrArray) unused = g_ptr_array_new();
    for (GTreeNode *node = g_tree_node_first(namer->methods); node; node = g_tree_node_next(node))
        if (((Written *)g_tree_node_key(node))->used_ns < oldest_ns)
            g_ptr_array_add(unused, g_tree_node_key(node));
    for (uint32_t i = 0; i < unused->len; i++)
        g_tree_remove(namer->methods, unused->pdata[i]);
}

void namer_restate(Namer *namer)
{
    for (GTreeNode *node = g_tree_node_first(namer->methods); node; node = g_tree_node_next(node)) {
        const Written *written = g_tree_node_key(node);
        add_method(namer, written, written->used_ns + 1);
    }
}

void namer_settle(Namer *namer, int64_t time_ns, bool all_known)
{
    name_the_rest(namer, time_ns, all_known);
    add_late_maps(namer);
    namer_restate(namer);
}

void namer_renew(Namer *namer)
{
    namer_restate(namer);
    g_tree_remove_all(namer->methods);
    idmap_clear(&namer->known);
}

void namer_finish(Namer *namer, int64_t time_ns, bool all_known)
{
    name_the_rest(namer, time_ns, all_known);
    add_late_maps(namer);
    close_methods(namer, time_ns);
    namer_begin(namer, NULL);
}
