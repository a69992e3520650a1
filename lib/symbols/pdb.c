/* The format is in dotnet/runtime, docs/design/specs/PortablePdb-Metadata.md. */
#include "lib/symbols/pdb.h"

#include "lib/base/text.h"
#include "lib/symbols/deflated.h"
#include "lib/symbols/metadata.h"
#include "lib/symbols/source_link.h"

#define WINDOWS_MAGIC "Microsoft C/C++ "
#define KIND_EMBEDDED_SOURCE "0e8a571b6926466eb4ad8ab04611f5fe"
#define KIND_SOURCE_LINK "cc110556a0914d389fec25ab9a351a6a"

enum { DOCUMENT_NAME, DOCUMENT_ALGORITHM, DOCUMENT_HASH };
enum { METHOD_DOCUMENT, METHOD_POINTS };
enum { CUSTOM_PARENT, CUSTOM_KIND, CUSTOM_VALUE };
enum { PARENT_TAG_BITS = 5, PARENT_DOCUMENT = 22 };
enum {
    MAX_PATH_BYTES = 4096,
    MAX_POINTS_MIB = 4, /* of one method: half a million statements */
    MAX_LINE = 0x1fffffff,
    MAX_COLUMN = 0xffff,
    MAX_IL_OFFSET = 0x1fffffff
};

static const struct {
    const char *guid, *prefix;
    GChecksumType type;
} algorithms[] = {
    {"8829d00f11b84213878b770e8597ac16", "sha256:", G_CHECKSUM_SHA256},
    {"ff1816ecaa5e4d1087f76f4963833460", "sha1:", G_CHECKSUM_SHA1},
};

struct Pdb {
    GBytes *bytes;
    Metadata metadata;
    PdbId id;
    GHashTable *sources; /* from a document to the blob with its text */
    SourceLink *link;    /* or NULL */
};

char *pdb_id_format(const PdbId *id)
{
    char text[33];
    guid_to_text(id->guid, text);
    return g_strdup(text);
}

bool pdb_id_parse(const char *text, PdbId *ret)
{
    if (!text_is_hex(text, 32))
        return false;
    *ret = (PdbId){0};
    for (size_t i = 0; i < MD_GUID_BYTES; i++)
        ret->guid[guid_byte_order[i]] =
            g_ascii_xdigit_value(text[2 * i]) * 16 + g_ascii_xdigit_value(text[2 * i + 1]);
    return true;
}

static void index_custom_information(Pdb *pdb)
{
    const Metadata *metadata = &pdb->metadata;
    const MetadataTableId table = MD_CUSTOM_DEBUG_INFORMATION;
    uint32_t link = 0;
    for (uint32_t row = 1; row <= metadata->tables[table].rows; row++) {
        char kind[33];
        metadata_guid_text(metadata, metadata_cell(metadata, table, row, CUSTOM_KIND), kind);
        uint32_t parent = metadata_cell(metadata, table, row, CUSTOM_PARENT);
        uint32_t value = metadata_cell(metadata, table, row, CUSTOM_VALUE);
        if (g_str_equal(kind, KIND_SOURCE_LINK))
            link = value;
        else if (g_str_equal(kind, KIND_EMBEDDED_SOURCE) &&
                 parent % (1 << PARENT_TAG_BITS) == PARENT_DOCUMENT)
            g_hash_table_insert(pdb->sources, GUINT_TO_POINTER(parent >> PARENT_TAG_BITS),
                                GUINT_TO_POINTER(value));
    }
    Cursor json = metadata_blob(metadata, link);
    if (cursor_more(&json))
        pdb->link = source_link_parse((const char *)json.at, cursor_left(&json));
}

static bool starts_with(GBytes *bytes, const char *magic)
{
    return g_bytes_get_size(bytes) >= strlen(magic) &&
           memcmp(g_bytes_get_data(bytes, NULL), magic, strlen(magic)) == 0;
}

bool pdb_is_for_windows(GBytes *bytes)
{
    return starts_with(bytes, WINDOWS_MAGIC);
}

Error *pdb_open(GBytes *bytes, Pdb **ret)
{
    Cursor file = cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), 0);
    if (pdb_is_for_windows(bytes))
        return error_hint(
            error_new(ERROR_BAD_DATA, "it is a Windows PDB, and only portable PDBs can be read"),
            "build with -p:DebugType=portable or -p:DebugType=embedded");
    if (!starts_with(bytes, METADATA_MAGIC))
        return error_new(ERROR_BAD_DATA, "it is not a portable PDB");
    if (cursor_left(&file) > PDB_MAX_BYTES)
        return error_new(ERROR_LIMIT, "a PDB can have at most %d MiB", (int)(PDB_MAX_BYTES / MIB));

    g_autoptr(Pdb) pdb = g_new0(Pdb, 1);
    pdb->bytes = g_bytes_ref(bytes);
    pdb->sources = g_hash_table_new(NULL, NULL);
    TRY(metadata_open(file, &pdb->metadata));
    Cursor header = pdb->metadata.pdb;
    const uint8_t *guid = cursor_bytes(&header, MD_GUID_BYTES);
    if (!guid)
        return error_new(ERROR_BAD_DATA, "it is .NET metadata, but not a portable PDB");
    memcpy(pdb->id.guid, guid, MD_GUID_BYTES);
    pdb->id.stamp = cursor_u32(&header);
    index_custom_information(pdb);
    *ret = g_steal_pointer(&pdb);
    return NULL;
}

void pdb_free(Pdb *pdb)
{
    if (!pdb)
        return;
    g_bytes_unref(pdb->bytes);
    g_hash_table_unref(pdb->sources);
    source_link_free(pdb->link);
    g_free(pdb);
}

const PdbId *pdb_id(const Pdb *pdb)
{
    return &pdb->id;
}

GBytes *pdb_bytes(const Pdb *pdb)
{
    return pdb->bytes;
}

json_t *pdb_summary(const Pdb *pdb)
{
    g_autofree char *id = pdb_id_format(&pdb->id);
    return json_pack("{ss sI si si sb}", "id", id, "bytes",
                     (json_int_t)g_bytes_get_size(pdb->bytes), "documents",
                     (int)pdb_document_count(pdb), "embedded_sources",
                     (int)g_hash_table_size(pdb->sources), "source_link", pdb->link != NULL);
}

Error *pdb_check_id(const Pdb *pdb, const PdbId *wanted)
{
    g_autofree char *has = pdb_id_format(&pdb->id), *needs = pdb_id_format(wanted);
    Error *error = NULL;
    if (!g_str_equal(has, needs))
        error = error_new(ERROR_CONFLICT,
                          "the PDB is from another build: its id is %s, and the assembly needs %s",
                          has, needs);
    else if (wanted->stamp && wanted->stamp != pdb->id.stamp)
        error = error_new(
            ERROR_CONFLICT,
            "the PDB is from another build: its stamp is %08x, and the assembly needs %08x",
            pdb->id.stamp, wanted->stamp);
    return error_hint(error, "deploy or upload the PDB that was built together with the assembly");
}

uint32_t pdb_method_count(const Pdb *pdb)
{
    return pdb->metadata.tables[MD_METHOD_DEBUG_INFORMATION].rows;
}

/* Reads a point's span. Its start is relative to `last`, the last visible one, if there is any. */
static bool read_span(Cursor *in, SequencePoint *last, SequencePoint *point)
{
    int64_t lines = cursor_compressed(in);
    int64_t columns = lines ? cursor_compressed_signed(in) : (int32_t)cursor_compressed(in);
    if (lines == 0 && columns == 0)
        return true;

    int64_t line, column;
    if (last->line) {
        line = (int64_t)last->line + cursor_compressed_signed(in);
        column = (int64_t)last->column + cursor_compressed_signed(in);
    } else {
        line = cursor_compressed(in);
        column = cursor_compressed(in);
    }
    if (line < 1 || line + lines > MAX_LINE || column < 0 || column > MAX_COLUMN ||
        column + columns < 0)
        return false;
    point->line = line;
    point->end_line = line + lines;
    point->column = column;
    point->end_column = column + columns;
    *last = *point;
    return true;
}

Error *pdb_sequence_points(const Pdb *pdb, uint32_t method, GArray **ret)
{
    const Metadata *metadata = &pdb->metadata;
    const MetadataTableId table = MD_METHOD_DEBUG_INFORMATION;
    uint32_t row = method_token_row(method);
    uint32_t document = metadata_cell(metadata, table, row, METHOD_DOCUMENT);
    Cursor in = metadata_blob(metadata, metadata_cell(metadata, table, row, METHOD_POINTS));
    if (cursor_left(&in) > MAX_POINTS_MIB * MIB)
        return error_new(ERROR_LIMIT, "method 0x%08x has over %d MiB of sequence points", method,
                         MAX_POINTS_MIB);
    if (cursor_more(&in)) {
        cursor_compressed(&in); /* the signature of the locals */
        document = document ?: cursor_compressed(&in);
    }

    g_autoptr(GArray) points = g_array_new(false, false, sizeof(SequencePoint));
    SequencePoint last = {0};
    uint32_t il_offset = 0;
    while (cursor_more(&in)) {
        uint32_t step = cursor_compressed(&in);
        if (step == 0 && points->len > 0) {
            document = cursor_compressed(&in);
            continue;
        }
        il_offset += step;
        SequencePoint point = {.il_offset = il_offset, .document = document};
        if (!read_span(&in, &last, &point) || il_offset > MAX_IL_OFFSET || document == 0 ||
            document > pdb_document_count(pdb))
            return error_new(ERROR_BAD_DATA, "method 0x%08x has a sequence point out of range",
                             method);
        g_array_append_val(points, point);
    }
    if (cursor_failed(&in))
        return error_wrap(cursor_error(&in, "sequence points"), "method 0x%08x", method);
    *ret = g_steal_pointer(&points);
    return NULL;
}

uint32_t pdb_document_count(const Pdb *pdb)
{
    return pdb->metadata.tables[MD_DOCUMENT].rows;
}

static Cursor document_blob(const Pdb *pdb, uint32_t document, unsigned column)
{
    return metadata_blob(&pdb->metadata,
                         metadata_cell(&pdb->metadata, MD_DOCUMENT, document, column));
}

/* A name is a separator, then the blobs of the parts that it joins. */
char *pdb_document_path(const Pdb *pdb, uint32_t document)
{
    Cursor in = document_blob(pdb, document, DOCUMENT_NAME);
    if (cursor_left(&in) > MAX_PATH_BYTES)
        return NULL;
    char separator = (char)cursor_u8(&in);
    g_autoptr(GString) path = g_string_new(NULL);
    while (cursor_more(&in)) {
        Cursor part = metadata_blob(&pdb->metadata, cursor_compressed(&in));
        if (cursor_failed(&part) || path->len + cursor_left(&part) > MAX_PATH_BYTES)
            return NULL;
        g_string_append_len(path, (const char *)part.at, (gssize)cursor_left(&part));
        if (separator && cursor_more(&in))
            g_string_append_c(path, separator);
    }
    return cursor_failed(&in) ? NULL : g_utf8_make_valid(path->str, (gssize)path->len);
}

char *pdb_document_checksum(const Pdb *pdb, uint32_t document)
{
    const Metadata *metadata = &pdb->metadata;
    char guid[33];
    metadata_guid_text(metadata, metadata_cell(metadata, MD_DOCUMENT, document, DOCUMENT_ALGORITHM),
                       guid);
    Cursor hash = document_blob(pdb, document, DOCUMENT_HASH);
    for (size_t i = 0; i < G_N_ELEMENTS(algorithms); i++)
        if (g_str_equal(guid, algorithms[i].guid) &&
            cursor_left(&hash) == (size_t)g_checksum_type_get_length(algorithms[i].type)) {
            g_autofree char *digits = text_hex(hash.at, cursor_left(&hash));
            return g_strconcat(algorithms[i].prefix, digits, NULL);
        }
    return NULL;
}

bool pdb_document_is_embedded(const Pdb *pdb, uint32_t document)
{
    return g_hash_table_contains(pdb->sources, GUINT_TO_POINTER(document));
}

Error *pdb_document_text(const Pdb *pdb, uint32_t document, GBytes **ret)
{
    if (!pdb_document_is_embedded(pdb, document))
        return error_new(ERROR_NOT_FOUND, "the PDB does not embed this source file");
    void *blob = g_hash_table_lookup(pdb->sources, GUINT_TO_POINTER(document));
    Cursor in = metadata_blob(&pdb->metadata, GPOINTER_TO_UINT(blob));
    uint32_t inflated_size = cursor_u32(&in); /* 0 for text that is not compressed */
    if (cursor_failed(&in))
        return cursor_error(&in, "embedded source");
    if (inflated_size)
        return error_wrap(deflated_read(in, inflated_size, PDB_MAX_SOURCE_BYTES, ret),
                          "embedded source");
    *ret = g_bytes_new_from_bytes(pdb->bytes, cursor_offset(&in), cursor_left(&in));
    return NULL;
}

char *pdb_document_url(const Pdb *pdb, uint32_t document)
{
    g_autofree char *path = pdb->link ? pdb_document_path(pdb, document) : NULL;
    return path ? source_link_url(pdb->link, path) : NULL;
}

/* `ending` replaces each line ending, unless it is NULL. */
static bool hashes_to(GBytes *text, const char *ending, GChecksumType type, const char *digits)
{
    g_autoptr(GChecksum) sum = g_checksum_new(type);
    Cursor in = cursor_over(g_bytes_get_data(text, NULL), g_bytes_get_size(text), 0);
    const uint8_t *end;
    while (ending && (end = memchr(in.at, '\n', cursor_left(&in)))) {
        g_checksum_update(sum, in.at, end - in.at - (end > in.at && end[-1] == '\r'));
        g_checksum_update(sum, (const uint8_t *)ending, -1);
        cursor_bytes(&in, end - in.at + 1);
    }
    g_checksum_update(sum, in.at, (gssize)cursor_left(&in));
    return g_str_equal(g_checksum_get_string(sum), digits);
}

bool source_has_checksum(GBytes *text, const char *checksum)
{
    for (size_t i = 0; i < G_N_ELEMENTS(algorithms); i++)
        if (g_str_has_prefix(checksum, algorithms[i].prefix)) {
            const char *digits = checksum + strlen(algorithms[i].prefix);
            GChecksumType type = algorithms[i].type;
            return hashes_to(text, NULL, type, digits) || hashes_to(text, "\n", type, digits) ||
                   hashes_to(text, "\r\n", type, digits);
        }
    return false;
}
