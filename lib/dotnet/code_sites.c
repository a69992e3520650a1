#include "lib/dotnet/code_sites.h"

#include <inttypes.h>
#include <xxhash.h>

#include "lib/dotnet/line_tables.h"
#include "lib/dotnet/payload.h"
#include "lib/symbols/pdb.h"

enum { METHOD_IS_DYNAMIC = 1, METHOD_IS_JITTED = 8 };
enum { IL_NO_MAPPING = -1, IL_PROLOG = -2, IL_EPILOG = -3 };

/* The runtime puts no more into one event, so a map of this many may stop short of its method. */
enum { FULL_MAP_ENTRIES = 7000 };

typedef struct {
    uint32_t native;
    int32_t il;
} MapEntry;

typedef struct {
    uint32_t first, count; /* of `entries` */
    uint64_t hash;
    Gap gap;
} IlMap;

/* An assembly or a mapping. Only those that a site refers to become units of the profile. */
typedef struct {
    char *path, *pdb_name;
    char key[48]; /* of its line table; "" when it can have none */
    uint64_t pid, start, end, offset, device, inode;
    uint32_t unit;
} Source;

struct CodeSites {
    Profile *profile;
    GArray *bodies, *sources, *maps, *entries;
    IdMap map_index;
    json_t *units; /* their numbers, by key */
    GByteArray *packed_tables;
    json_t *tables;
};

static void source_clear(void *data)
{
    g_free(((Source *)data)->path);
    g_free(((Source *)data)->pdb_name);
}

CodeSites *code_sites_new(Profile *profile)
{
    CodeSites self = {
        profile,
        .bodies = g_array_new(false, false, sizeof(CodeBody)),
        .sources = g_array_new(false, false, sizeof(Source)),
        .maps = g_array_new(false, false, sizeof(IlMap)),
        .entries = g_array_new(false, false, sizeof(MapEntry)),
        .units = json_object(),
        .packed_tables = g_byte_array_new(),
    };
    g_array_set_clear_func(self.sources, source_clear);
    return g_memdup2(&self, sizeof(self));
}

void code_sites_free(CodeSites *self)
{
    if (!self)
        return;
    g_array_unref(self->bodies);
    g_array_unref(self->sources);
    g_array_unref(self->maps);
    g_array_unref(self->entries);
    idmap_clear(&self->map_index);
    json_decref(self->units);
    g_byte_array_unref(self->packed_tables);
    json_decref(self->tables);
    g_free(self);
}

uint32_t code_sites_add_body(CodeSites *self, CodeBody body)
{
    return g_array_append_val(self->bodies, body)->len;
}

uint32_t code_sites_add_assembly(CodeSites *self, uint64_t pid, const char *path, Cursor rest)
{
    static const uint8_t none[GUID_BYTES];
    payload_utf16(&rest);   /* the native image's path */
    cursor_bytes(&rest, 2); /* the runtime's instance */
    const uint8_t *guid = cursor_bytes(&rest, GUID_BYTES);
    cursor_bytes(&rest, 4); /* the age */
    g_autofree char *pdb_path = g_strdelimit(payload_text(&rest), "\\", '/');
    Source source = {g_strdup(path), g_path_get_basename(pdb_path), .pid = pid};
    if (!cursor_failed(&rest) && memcmp(guid, none, GUID_BYTES) != 0) {
        PdbId pdb = {0};
        memcpy(pdb.guid, guid, GUID_BYTES);
        g_autofree char *id = pdb_id_format(&pdb);
        g_strlcpy(source.key, id, sizeof(source.key));
    }
    return g_array_append_val(self->sources, source)->len;
}

uint32_t code_sites_add_mapping(CodeSites *self, CodeMapping mapping, Cursor rest)
{
    cursor_varint(&rest); /* the id of its metadata */
    uint64_t device = cursor_varint(&rest), inode = cursor_varint(&rest);
    if (cursor_failed(&rest))
        return 0;
    Source source = {g_strdup(mapping.path), NULL,   "",   mapping.pid, mapping.start, mapping.end,
                     mapping.offset,         device, inode};
    g_snprintf(source.key, sizeof(source.key), "%" PRIx64 ":%" PRIx64, device, inode);
    return g_array_append_val(self->sources, source)->len;
}

static uint64_t map_key(uint64_t pid, uint64_t method_id, uint64_t version)
{
    return XXH3_64bits_withSeed((uint64_t[]){pid, method_id, version}, 3 * sizeof(uint64_t),
                                idmap_seed());
}

/* Of entries that begin together all but one are empty, and a statement says more than a marker. */
static int by_native_offset(const void *left, const void *right)
{
    const MapEntry *a = left, *b = right;
    if (a->native != b->native)
        return a->native < b->native ? -1 : 1;
    return (a->il > b->il) - (a->il < b->il);
}

Error *code_sites_add_il_map(CodeSites *self, const Event *event)
{
    if (!self->profile->options.lines)
        return NULL;
    Cursor in = event->payload;
    uint64_t method_id = cursor_u64(&in), version = cursor_u64(&in);
    bool is_cold_part = cursor_u8(&in) != 0;
    size_t count = cursor_u16(&in);
    Cursor il = cursor_sub(&in, 4 * count), native = cursor_sub(&in, 4 * count);
    if (cursor_failed(&in) || is_cold_part || count == 0)
        return NULL;
    cursor_bytes(&in, 2); /* the runtime's instance */
    IlMap map = {self->entries->len, count, XXH3_64bits(il.at, 8 * count),
                 cursor_u64(&in) ? GAP_REWRITTEN : GAP_NONE};

    uint32_t fresh = self->maps->len + 1;
    uint32_t place =
        idmap_intern(&self->map_index, map_key(event->thread->pid, method_id, version), fresh);
    if (place != fresh) {
        /* An id is used again once its assembly is unloaded, and nothing says which map is whose.
         */
        IlMap *known = &g_array_index(self->maps, IlMap, place - 1);
        known->gap = known->hash == map.hash ? known->gap : GAP_NO_MAP;
        return NULL;
    }
    g_array_append_val(self->maps, map);
    if (self->entries->len > UINT32_MAX / 2 / sizeof(MapEntry))
        return error_new(ERROR_LIMIT, "the nettrace is past the limit of 2 GiB of IL maps");
    while (cursor_more(&il))
        g_array_append_vals(self->entries,
                            &(MapEntry){cursor_u32(&native), (int32_t)cursor_u32(&il)}, 1);
    qsort(&g_array_index(self->entries, MapEntry, map.first), count, sizeof(MapEntry),
          by_native_offset);
    return NULL;
}

Error *code_sites_add_tables(CodeSites *self, const Event *event)
{
    if (self->packed_tables->len <= MAX_LINE_TABLE_BYTES)
        g_byte_array_append(self->packed_tables, event->payload.at, cursor_left(&event->payload));
    return NULL;
}

static void unpack_tables(CodeSites *self)
{
    json_t *warnings = self->profile->origin.warnings, *table;
    g_autoptr(Error) damage = line_tables_unpack(self->packed_tables, &self->tables);
    if (damage)
        json_append_once(warnings, "%s", damage->message);
    if (self->profile->options.lines) {
        if (json_get_text(self->tables, LINE_TABLES_PROBLEM))
            json_append_once(warnings, "the agent could not find all source lines: %s",
                             json_get_text(self->tables, LINE_TABLES_PROBLEM));
        return;
    }
    const char *key;
    json_object_foreach (self->tables, key, table) {
        const json_t *documents = json_object_get(table, "documents");
        for (size_t i = 0; i < json_array_size(documents); i++)
            json_object_del(json_array_get(documents, i), "text");
    }
}

static const json_t *table_of(CodeSites *self, const Source *source)
{
    if (!self->tables && self->packed_tables->len > 0)
        unpack_tables(self);
    self->tables = self->tables ?: json_object();
    return json_object_get(self->tables, source->key);
}

static json_t *describe(CodeSites *self, const Source *source)
{
    g_autofree char *name = g_path_get_basename(source->path);
    json_t *unit =
        json_pack("{so so ss sI}", "name", json_text(name), "path", json_text(source->path), "key",
                  source->key, "pid", (json_int_t)source->pid);
    g_autoptr(json_t) more =
        source->pdb_name
            ? json_pack("{ss so}", "pdb_id", source->key, "pdb_name", json_text(source->pdb_name))
            : json_pack("{sI sI sI sI}", "start", (json_int_t)source->start, "end",
                        (json_int_t)source->end, "device", (json_int_t)source->device, "inode",
                        (json_int_t)source->inode);
    json_object_update(unit, more);
    json_object_set(unit, "problem", json_object_get(table_of(self, source), "problem"));
    return unit;
}

static SiteId intern(CodeSites *self, uint32_t number, Site site)
{
    Sites *sites = profile_sites(self->profile);
    Source *source = number ? &g_array_index(self->sources, Source, number - 1) : NULL;
    if (!source || !*source->key)
        return sites_intern(sites,
                            (Site){.gap = site.gap == GAP_NO_DWARF ? site.gap : GAP_NO_PDB_ID});
    source->unit = source->unit ?: json_get_integer(self->units, source->key);
    if (!source->unit) {
        source->unit = sites_add_unit(sites, describe(self, source));
        json_object_set_new(self->units, source->key, json_integer(source->unit));
    }
    site.unit = source->unit;
    sites_locate(sites, table_of(self, source), &site);
    return sites_intern(sites, site);
}

static Gap find_il_offset(const CodeSites *self, const CodeBody *body, uint64_t address,
                          uint32_t *ret)
{
    if (!(body->flags & METHOD_IS_JITTED))
        return GAP_PRECOMPILED;
    uint32_t place =
        idmap_get(&self->map_index, map_key(body->pid, body->method_id, body->version));
    const IlMap *map = place ? &g_array_index(self->maps, IlMap, place - 1) : NULL;
    if (!map || map->gap)
        return map ? map->gap : GAP_NO_MAP;
    const MapEntry *entries = &g_array_index(self->entries, MapEntry, map->first);
    uint64_t offset = MAX(address, body->start) - body->start;
    uint32_t low = 0, high = map->count;
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        *(entries[middle].native <= offset ? &low : &high) = middle;
    }
    if (map->count == FULL_MAP_ENTRIES && low == map->count - 1)
        return GAP_NO_MAP;
    int32_t il = entries[low].il;
    if (il == IL_NO_MAPPING || il < IL_EPILOG || entries[low].native > offset)
        return GAP_UNMAPPED;
    *ret = il == IL_PROLOG ? OFFSET_OF_ENTRY : il == IL_EPILOG ? OFFSET_OF_EXIT : il;
    return GAP_NONE;
}

static bool has_source(const CodeBody *body)
{
    return body->token && !(body->flags & METHOD_IS_DYNAMIC);
}

SiteId code_sites_of_method(CodeSites *self, uint32_t assembly, uint32_t body)
{
    const CodeBody *code = &g_array_index(self->bodies, CodeBody, body - 1);
    return has_source(code) ? intern(self, assembly, (Site){.token = code->token}) : 0;
}

SiteId code_sites_in_method(CodeSites *self, uint32_t assembly, uint32_t body, uint64_t address)
{
    const CodeBody *code = &g_array_index(self->bodies, CodeBody, body - 1);
    Site site = {.token = code->token};
    site.gap = find_il_offset(self, code, address, &site.offset);
    return intern(self, has_source(code) ? assembly : 0, site);
}

SiteId code_sites_in_file(CodeSites *self, uint32_t mapping, uint64_t address)
{
    const Source *source = mapping ? &g_array_index(self->sources, Source, mapping - 1) : NULL;
    uint64_t offset = source ? address - source->start + source->offset : UINT64_MAX;
    return offset > UINT32_MAX ? intern(self, 0, (Site){.gap = GAP_NO_DWARF})
                               : intern(self, mapping, (Site){.offset = offset});
}
