#include "lib/dotnet/code_map.h"

#include <inttypes.h>
#include <xxhash.h>

#include "lib/dotnet/code_sites.h"
#include "lib/dotnet/kernel_events.h"
#include "lib/dotnet/names.h"
#include "lib/dotnet/payload.h"

#define KERNEL_SPACE (UINT64_C(1) << 63)

/* A method, module, mapping or symbol. Sightings refer to it by its position. */
typedef struct {
    const char *text; /* a name or a path */
    uint64_t id;      /* of a method's module, or of a mapping; a symbol's address */
    FrameId frame_plus_one;
    uint32_t detail; /* its number in the code sites, or 0 */
} Name;

typedef struct {
    uint64_t pid;
    AddressMap methods, mappings;
    AddressMap modules; /* the runtime's ids are addresses too, and are reused like them */
} Process;

typedef struct {
    uint64_t mapping_id;
    AddressMap map;
} Symbols;

struct CodeMap {
    Profile *profile;
    CodeSites *sites; /* NULL unless they are wanted */
    GHashTable *processes, *symbols;
    GArray *names;
    IdMap name_index; /* by a hash of the event's bytes, since rundowns repeat each other */
    GStringChunk *texts;
    GString *scratch;
    uint64_t event_count, text_bytes;
};

static void process_free(void *data)
{
    Process *process = data;
    address_map_clear(&process->methods);
    address_map_clear(&process->mappings);
    address_map_clear(&process->modules);
    g_free(process);
}

static void symbols_free(void *data)
{
    address_map_clear(&((Symbols *)data)->map);
    g_free(data);
}

static unsigned hash_id(const void *id)
{
    return XXH3_64bits_withSeed(id, sizeof(uint64_t), idmap_seed());
}

CodeMap *code_map_new(Profile *profile)
{
    CodeMap map = {
        .profile = profile,
        .processes = g_hash_table_new_full(hash_id, g_int64_equal, NULL, process_free),
        .symbols = g_hash_table_new_full(hash_id, g_int64_equal, NULL, symbols_free),
        .names = g_array_new(false, true, sizeof(Name)),
        .texts = g_string_chunk_new(64 * KIB),
        .scratch = g_string_new(NULL),
    };
    if (profile->options.homes || profile->options.lines)
        map.sites = code_sites_new(profile);
    g_array_set_size(map.names, 1);
    return g_memdup2(&map, sizeof(map));
}

void code_map_free(CodeMap *map)
{
    if (!map)
        return;
    code_sites_free(map->sites);
    g_hash_table_unref(map->processes);
    g_hash_table_unref(map->symbols);
    g_array_unref(map->names);
    idmap_clear(&map->name_index);
    g_string_chunk_free(map->texts);
    g_string_free(map->scratch, true);
    g_free(map);
}

/* Finds or makes the entry of `size` bytes that starts with `id`. */
static void *entry_for(GHashTable *table, uint64_t id, size_t size)
{
    uint64_t *entry = g_hash_table_lookup(table, &id);
    if (!entry) {
        entry = g_malloc0(size);
        *entry = id;
        g_hash_table_insert(table, entry, entry);
    }
    return entry;
}

static Process *process_for(CodeMap *map, uint64_t pid)
{
    return entry_for(map->processes, pid, sizeof(Process));
}

static Name *name_at(const CodeMap *map, uint32_t position)
{
    return &g_array_index(map->names, Name, position);
}

static uint32_t add_name(CodeMap *map, const char *text, uint64_t id)
{
    map->text_bytes += strlen(text);
    Name name = {g_string_chunk_insert(map->texts, text), id};
    g_array_append_val(map->names, name);
    return map->names->len - 1;
}

static Error *check_event(CodeMap *map, const Cursor *in, const char *what)
{
    if (cursor_failed(in))
        return cursor_error(in, what);
    if (++map->event_count > MAX_CODE_EVENTS || map->text_bytes > MAX_CODE_NAME_BYTES)
        return error_new(ERROR_LIMIT,
                         "the nettrace is past the limit of %d method and symbol events, with "
                         "1 GiB of names, at offset %" PRIu64,
                         MAX_CODE_EVENTS, cursor_offset(in));
    return NULL;
}

/* As TraceEvent spells it: the type, the method, and the signature without its return type. */
static const char *spell_raw(GString *out, Cursor type, Cursor method, Cursor signature)
{
    append_as_utf8(g_string_truncate(out, 0), type);
    append_as_utf8(g_string_append_c(out, '.'), method);
    size_t start = out->len;
    append_as_utf8(out, signature);
    return g_string_erase(out, (gssize)start, (gssize)strcspn(out->str + start, "("))->str;
}

Error *code_map_add_method(CodeMap *map, const Event *event, SightingKind kind)
{
    Cursor in = event->payload;
    uint64_t pid = event->thread->pid, method_id = cursor_u64(&in);
    uint64_t module_id = cursor_u64(&in), start = cursor_u64(&in);
    uint32_t size = cursor_u32(&in), token = cursor_u32(&in), flags = cursor_u32(&in);
    Cursor type = payload_utf16(&in), method = payload_utf16(&in), signature = payload_utf16(&in);
    TRY(check_event(map, &in, "method event"));

    uint64_t key = XXH3_64bits_withSeed(type.at, in.at - type.at, (pid * idmap_seed()) ^ module_id);
    if (map->profile->options.lines) /* each body has a map of its own */
        key = XXH3_64bits_withSeed((uint64_t[]){start, method_id}, 2 * sizeof(uint64_t), key);
    uint32_t name = idmap_intern(&map->name_index, key, map->names->len);
    if (name == map->names->len) {
        add_name(map, spell_raw(map->scratch, type, method, signature), module_id);
        cursor_bytes(&in, 2); /* the runtime's instance; the event of a first body may end here */
        CodeBody body = {pid, method_id, cursor_u64(&in), start, token, flags};
        name_at(map, name)->detail = map->sites ? code_sites_add_body(map->sites, body) : 0;
    }
    address_map_add(&process_for(map, pid)->methods,
                    (Sighting){start, start + size, event->time_ns, name, kind});
    return NULL;
}

Error *code_map_add_module(CodeMap *map, const Event *event, SightingKind kind)
{
    Cursor in = event->payload;
    uint64_t id = cursor_u64(&in);
    cursor_bytes(&in, 16); /* assembly id, flags and a reserved field */
    g_autofree char *path = payload_text(&in);
    TRY(check_event(map, &in, "module event"));
    uint64_t pid = event->thread->pid;
    uint32_t name = add_name(map, path, 0);
    if (map->sites)
        name_at(map, name)->detail = code_sites_add_assembly(map->sites, pid, path, in);
    address_map_add(&process_for(map, pid)->modules,
                    (Sighting){id, id + 1, event->time_ns, name, kind});
    return NULL;
}

/* The provider's page also lists a process id here, which neither its writer nor TraceEvent has. */
Error *code_map_add_mapping(CodeMap *map, const Event *event, SightingKind kind)
{
    Cursor in = event->payload;
    uint64_t id = cursor_varint(&in), start = cursor_varint(&in), end = cursor_varint(&in);
    uint64_t offset = cursor_varint(&in);
    g_autofree char *path = payload_utf8(&in, cursor_u16(&in));
    TRY(check_event(map, &in, "mapping event"));
    uint64_t pid = start >= KERNEL_SPACE ? 0 : event->thread->pid;
    uint32_t name = add_name(map, path, id);
    if (map->sites)
        name_at(map, name)->detail =
            code_sites_add_mapping(map->sites, (CodeMapping){pid, start, end, offset, path}, in);
    address_map_add(&process_for(map, pid)->mappings,
                    (Sighting){start, end, event->time_ns, name, kind});
    return NULL;
}

Error *code_map_add_symbol(CodeMap *map, const Event *event, SightingKind kind)
{
    Cursor in = event->payload;
    cursor_varint(&in); /* the symbol's id */
    uint64_t mapping_id = cursor_varint(&in), start = cursor_varint(&in), last = cursor_varint(&in);
    g_autofree char *name = payload_utf8(&in, cursor_u16(&in));
    TRY(check_event(map, &in, "symbol event"));

    /* A symbol lasts as long as its mapping. Each process may repeat those of the kernel. */
    Symbols *symbols =
        entry_for(map->symbols, start >= KERNEL_SPACE ? UINT64_MAX : mapping_id, sizeof(Symbols));
    address_map_add(&symbols->map,
                    (Sighting){start, last + 1, INT64_MIN, add_name(map, name, start), kind});
    return NULL;
}

Error *code_map_add_il_map(CodeMap *map, const Event *event, SightingKind kind)
{
    return map->sites ? code_sites_add_il_map(map->sites, event) : NULL;
}

Error *code_map_add_line_tables(CodeMap *map, const Event *event, SightingKind kind)
{
    return map->sites ? code_sites_add_tables(map->sites, event) : NULL;
}

/* The file's name without ".dll" or ".exe". Notes its directory in the origin. */
static char *module_of(CodeMap *map, const char *path)
{
    const char *file = path + strlen(path);
    while (file > path && file[-1] != '/' && file[-1] != '\\')
        file--;
    char *module = g_strdup(file), *dot = strrchr(module, '.');
    if (dot && (!g_ascii_strcasecmp(dot, ".dll") || !g_ascii_strcasecmp(dot, ".exe")))
        *dot = '\0';
    if (file > path + 1)
        json_object_set_new(map->profile->origin.directories, module,
                            json_stringn(path, file - 1 - path));
    return module;
}

/* Its text is NULL when it is unknown. */
static const Name *assembly_of(CodeMap *map, Process *process, const Name *method, int64_t time_ns)
{
    return name_at(map, address_map_find(&process->modules, method->id, time_ns, &ALL_TIME));
}

static FrameId method_frame(CodeMap *map, const Name *assembly, const Name *method)
{
    FrameTable *frames = map->profile->frames;
    g_autofree char *module = assembly->text ? module_of(map, assembly->text) : NULL;
    if (map->profile->options.raw)
        return frames_intern(frames, module ?: "ManagedModule", method->text, FRAME_MANAGED);
    return dotnet_tidy_method(module, method->text, frames);
}

static FrameId symbol_frame(CodeMap *map, const char *path, const char *symbol, uint64_t address)
{
    FrameTable *frames = map->profile->frames;
    if (strcmp(path, MARKER_MODULE) == 0 && !map->profile->options.raw)
        return frames_intern(frames, NULL, symbol, FRAME_MARKER);
    g_autofree char *assembly = NULL;
    g_autofree char *method = NULL;
    if (!dotnet_split_symbol(symbol, &assembly, &method)) {
        g_autofree char *module = module_of(map, path);
        FrameKind kind = g_str_has_suffix(path, ".dll") ? FRAME_MANAGED : FRAME_NATIVE;
        return frames_intern(frames, *module ? module : UNNAMED, symbol,
                             address >= KERNEL_SPACE ? FRAME_KERNEL : kind);
    }
    if (map->profile->options.raw)
        return frames_intern(frames, assembly, method, FRAME_MANAGED);
    return dotnet_tidy_frame(&(Frame){symbol, assembly, symbol, FRAME_MANAGED}, frames, NULL);
}

static FrameId find_in_mappings(CodeMap *map, Process *process, uint64_t address, int64_t time_ns,
                                Period *valid)
{
    bool in_kernel = address >= KERNEL_SPACE;
    AddressMap *mappings = &(in_kernel ? process_for(map, 0) : process)->mappings;
    uint32_t found = address_map_find(mappings, address, time_ns, valid);
    if (!found)
        return frames_intern(map->profile->frames, UNNAMED, UNNAMED, FRAME_OTHER);

    Name *mapping = name_at(map, found);
    Symbols *symbols =
        entry_for(map->symbols, in_kernel ? UINT64_MAX : mapping->id, sizeof(Symbols));
    found = address_map_find(&symbols->map, address, time_ns, valid);
    Name *name = found ? name_at(map, found) : mapping;
    if (name->frame_plus_one)
        return name->frame_plus_one - 1;
    FrameId frame = symbol_frame(map, mapping->text, found ? name->text : UNNAMED, address);
    name->frame_plus_one = frame + 1;
    if (found && mapping->detail)
        profile_add_home(map->profile, frame,
                         code_sites_in_file(map->sites, mapping->detail, name->id));
    return frame;
}

FrameId code_map_find(CodeMap *map, uint64_t pid, uint64_t address, int64_t time_ns, Period *valid)
{
    Process *process = process_for(map, pid);
    uint32_t found = address_map_find(&process->methods, address, time_ns, valid);
    if (!found)
        return find_in_mappings(map, process, address, time_ns, valid);

    Name *method = name_at(map, found);
    if (method->frame_plus_one)
        return method->frame_plus_one - 1;
    const Name *assembly = assembly_of(map, process, method, time_ns);
    FrameId frame = method_frame(map, assembly, method);
    method->frame_plus_one = frame + 1;
    if (map->sites)
        profile_add_home(map->profile, frame,
                         code_sites_of_method(map->sites, assembly->detail, method->detail));
    return frame;
}

SiteId code_map_find_site(CodeMap *map, uint64_t pid, uint64_t address, int64_t time_ns,
                          bool returns)
{
    Process *process = process_for(map, pid);
    const Name *method =
        name_at(map, address_map_find(&process->methods, address, time_ns, &ALL_TIME));
    if (method->text)
        return code_sites_in_method(map->sites, assembly_of(map, process, method, time_ns)->detail,
                                    method->detail, address - returns);
    const Name *mapping =
        name_at(map, address_map_find(&process->mappings, address, time_ns, &ALL_TIME));
    return code_sites_in_file(map->sites, mapping->detail, address);
}
