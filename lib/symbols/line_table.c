#include "lib/symbols/line_table.h"

#include <string.h>

typedef struct {
    const Pdb *pdb;
    json_t *documents;
    GHashTable *indexes; /* by the PDB's number, plus one */
    size_t text_bytes;
} Builder;

static char *decode_any(const char *bytes, size_t size)
{
    static const char *const marks[][2] = {
        {"\xef\xbb\xbf", "UTF-8"}, {"\xff\xfe", "UTF-16LE"}, {"\xfe\xff", "UTF-16BE"}};
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) {
        size_t length = strlen(marks[i][0]);
        if (size < length || memcmp(bytes, marks[i][0], length) != 0)
            continue;
        bytes += length;
        size -= length;
        if (i == 0)
            break;
        bool is_big_endian = i == 2;
        g_autofree gunichar2 *units = g_new0(gunichar2, size / 2 + 1);
        for (size_t at = 0; at < size / 2; at++)
            units[at] = (uint8_t)bytes[2 * at + is_big_endian] |
                        (uint8_t)bytes[2 * at + !is_big_endian] << 8;
        char *text = g_utf16_to_utf8(units, (glong)(size / 2), NULL, NULL, NULL);
        if (text)
            return text;
    }
    if (g_utf8_validate_len(bytes, size, NULL))
        return g_strndup(bytes, size);
    /* By hand, because a sandbox cannot load the C library's converters. */
    GString *latin = g_string_sized_new(size);
    for (size_t at = 0; at < size; at++)
        g_string_append_unichar(latin, (uint8_t)bytes[at] ?: ' ');
    return g_string_free(latin, false);
}

char *source_text_decode(GBytes *bytes)
{
    size_t size;
    const char *data = g_bytes_get_data(bytes, &size);
    char *text = decode_any(data ?: "", size), *to = text;
    for (const char *from = text; *from; from++)
        if (*from != '\r' || from[1] != '\n')
            *to++ = *from == '\r' ? '\n' : *from;
    *to = '\0';
    return text;
}

/* Takes `text`, which may be NULL. */
static void set_text(json_t *object, const char *key, char *text)
{
    if (text)
        json_object_set_new(object, key, json_text(text));
    g_free(text);
}

static char *embedded_text(Builder *builder, uint32_t document)
{
    if (builder->text_bytes >= LINE_TABLE_MAX_TEXT_BYTES)
        return NULL;
    g_autoptr(GBytes) bytes = NULL;
    g_autoptr(Error) absent = pdb_document_text(builder->pdb, document, &bytes);
    if (absent || builder->text_bytes + g_bytes_get_size(bytes) > LINE_TABLE_MAX_TEXT_BYTES)
        return NULL;
    builder->text_bytes += g_bytes_get_size(bytes);
    return source_text_decode(bytes);
}

static json_t *document_index(Builder *builder, uint32_t document)
{
    void *known = g_hash_table_lookup(builder->indexes, GUINT_TO_POINTER(document));
    if (!known) {
        json_t *entry = json_object();
        set_text(entry, "path", pdb_document_path(builder->pdb, document));
        set_text(entry, "checksum", pdb_document_checksum(builder->pdb, document));
        set_text(entry, "link", pdb_document_url(builder->pdb, document));
        set_text(entry, "text", embedded_text(builder, document));
        json_array_append_new(builder->documents, entry);
        known = GSIZE_TO_POINTER(json_array_size(builder->documents));
        g_hash_table_insert(builder->indexes, GUINT_TO_POINTER(document), known);
    }
    return json_integer((json_int_t)GPOINTER_TO_SIZE(known) - 1);
}

static const SequencePoint *first_visible(const GArray *points)
{
    for (uint32_t i = 0; i < points->len; i++)
        if (g_array_index(points, SequencePoint, i).line)
            return &g_array_index(points, SequencePoint, i);
    return NULL;
}

/* Hidden points are left out, so their code counts for the statement before it. */
static json_t *describe_method(Builder *builder, uint32_t token)
{
    g_autoptr(GArray) points = NULL;
    g_autoptr(Error) damage = pdb_sequence_points(builder->pdb, token, &points);
    const SequencePoint *entry = damage ? NULL : first_visible(points);
    if (!entry)
        return NULL;
    json_t *numbers = json_array();
    uint32_t first = entry->line, last = entry->end_line;
    for (uint32_t i = 0; i < points->len; i++) {
        const SequencePoint *point = &g_array_index(points, SequencePoint, i);
        if (!point->line)
            continue;
        json_array_append_new(numbers, json_integer(point->il_offset));
        json_array_append_new(numbers, document_index(builder, point->document));
        json_array_append_new(numbers, json_integer(point->line));
        if (point->document == entry->document) {
            first = MIN(first, point->line);
            last = MAX(last, point->end_line);
        }
    }
    return json_pack("{so so sI sI}", "points", numbers, "document",
                     document_index(builder, entry->document), "first", (json_int_t)first, "last",
                     (json_int_t)last);
}

json_t *line_table_from_pdb(const Pdb *pdb, const json_t *tokens, bool with_text)
{
    g_autoptr(GHashTable) indexes = g_hash_table_new(NULL, NULL);
    Builder builder = {pdb, json_array(), indexes, with_text ? 0 : LINE_TABLE_MAX_TEXT_BYTES};
    json_t *methods = json_object();
    for (size_t i = 0; i < json_array_size(tokens); i++) {
        uint32_t token = json_integer_value(json_array_get(tokens, i));
        char key[12];
        g_snprintf(key, sizeof(key), "%u", token);
        if (!json_object_get(methods, key))
            json_object_set_new(methods, key, describe_method(&builder, token));
    }
    return json_pack("{so so}", "documents", builder.documents, "methods", methods);
}
