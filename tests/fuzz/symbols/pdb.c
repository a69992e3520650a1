#include <stdlib.h>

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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(data, size);
    g_autoptr(Pdb) pdb = NULL;
    error_free(pdb_open(bytes, &pdb));
    if (!pdb)
        return 0;
    for (uint32_t document = 0; document <= pdb_document_count(pdb) + 1; document++)
        read_document(pdb, document);
    for (uint32_t row = 0; row <= pdb_method_count(pdb) + 1; row++) {
        SequencePoint point;
        pdb_kickoff_method(pdb, METHOD_TOKEN(row));
        if (pdb_locate(pdb, METHOD_TOKEN(row), row, &point) &&
            (!point.line || point.end_line < point.line ||
             point.document - 1 >= pdb_document_count(pdb)))
            abort();
    }
    return 0;
}
