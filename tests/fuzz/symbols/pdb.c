#include <stdlib.h>

#include "lib/symbols/line_table.h"
#include "lib/symbols/metadata.h"
#include "lib/symbols/pdb.h"
#include "lib/symbols/source_link.h"
#include "tests/fuzz/fuzz.h"

static void read_document(const Pdb *pdb, uint32_t document)
{
    g_autofree char *path = pdb_document_path(pdb, document);
    g_autofree char *checksum = pdb_document_checksum(pdb, document);
    g_autofree char *url = pdb_document_url(pdb, document);
    g_autofree char *page = url ? source_link_page(url, document) : NULL;
    if ((path && !g_utf8_validate(path, -1, NULL)) ||
        (page && (!g_str_has_prefix(page, "http") || strpbrk(page, "\"<> \n"))))
        abort();
    g_autoptr(GBytes) text = NULL;
    error_free(pdb_document_text(pdb, document, &text));
    if (text && checksum)
        source_has_checksum(text, checksum);
}

static void read_method(const Pdb *pdb, uint32_t method)
{
    g_autoptr(GArray) points = NULL;
    error_free(pdb_sequence_points(pdb, method, &points));
    for (uint32_t i = 0; points && i < points->len; i++) {
        SequencePoint point = g_array_index(points, SequencePoint, i);
        if (point.end_line < point.line || point.document - 1 >= pdb_document_count(pdb))
            abort();
    }
    g_autoptr(json_t) tokens = json_pack("[I]", (json_int_t)method);
    json_decref(line_table_from_pdb(pdb, tokens, false));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(data, size);
    g_autoptr(Pdb) pdb = NULL;
    error_free(pdb_open(bytes, &pdb));
    if (!pdb)
        return 0;
    for (uint32_t document = 0; document <= pdb_document_count(pdb) + 1; document++)
        read_document(pdb, document);
    for (uint32_t row = 0; row <= pdb_method_count(pdb) + 1; row++)
        read_method(pdb, METHOD_TOKEN(row));
    return 0;
}
