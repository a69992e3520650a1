/* Prints all that the readers find in assemblies and PDBs, as tests/apps/pdboracle does. */
#include <stdio.h>

#include "lib/symbols/pdb_files.h"
#include "tests/unit/symbols/method_bodies.h"

static Error *describe_document(const Pdb *pdb, uint32_t document)
{
    g_autofree char *path = pdb_document_path(pdb, document);
    g_autofree char *checksum = pdb_document_checksum(pdb, document);
    g_autofree char *url = pdb_document_url(pdb, document);
    g_autoptr(GBytes) text = NULL;
    if (pdb_document_is_embedded(pdb, document))
        TRY(pdb_document_text(pdb, document, &text));
    g_autofree char *hash = text ? g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, text) : NULL;
    printf("document %s %s %s %s\n", path ?: "-", checksum ?: "-", hash ?: "-", url ?: "-");
    return NULL;
}

static Error *describe_points(const Pdb *pdb, uint32_t method)
{
    g_autoptr(GArray) points = NULL;
    TRY(pdb_sequence_points(pdb, method, &points));
    for (size_t i = 0; i < points->len; i++) {
        SequencePoint point = g_array_index(points, SequencePoint, i);
        printf("point %08x %u %u %u:%u-%u:%u\n", method, point.il_offset, point.document,
               point.line, point.column, point.end_line, point.end_column);
    }
    return NULL;
}

static Error *describe_pdb(const Pdb *pdb)
{
    g_autofree char *id = pdb_id_format(pdb_id(pdb));
    printf("pdb %s %08x\n", id, pdb_id(pdb)->stamp);
    for (uint32_t document = 1; document <= pdb_document_count(pdb); document++)
        TRY(describe_document(pdb, document));
    for (uint32_t row = 1; row <= pdb_method_count(pdb); row++)
        TRY(describe_points(pdb, METHOD_TOKEN(row)));
    return NULL;
}

static void describe_method(const MethodBodies *bodies, uint32_t method)
{
    const uint8_t *body = NULL;
    size_t size = 0, sum = 0;
    error_free(method_body(bodies, method, &body, &size));
    for (size_t i = 0; i < size; i++)
        sum += body[i];
    printf("method %08x %zu %zu\n", method, size, sum);
}

static bool is_ready_to_run(const Pe *pe)
{
    enum { NATIVE_HEADER_OFFSET = 64, READY_TO_RUN_MAGIC = 0x525452 };
    Cursor reference = cursor_slice(pe_directory(pe, PE_CLI_HEADER), NATIVE_HEADER_OFFSET, 8);
    Cursor native = pe_follow(pe, &reference);
    return cursor_u32(&native) == READY_TO_RUN_MAGIC;
}

static Error *describe_assembly(const Assembly *assembly, GBytes *file)
{
    MethodBodies bodies;
    TRY(method_bodies_open(file, &bodies));
    printf("assembly %s %s\n", assembly_mvid(assembly), is_ready_to_run(&bodies.pe) ? "r2r" : "il");
    PdbId id = {0};
    const char *name = NULL;
    g_autoptr(Error) without = assembly_pdb_reference(assembly, &id, &name);
    g_autofree char *digits = pdb_id_format(&id);
    if (!without)
        printf("needs %s %08x %s\n", digits, id.stamp, name);
    for (uint32_t row = 1; row <= bodies.count; row++)
        describe_method(&bodies, METHOD_TOKEN(row));

    g_autoptr(Pdb) pdb = NULL;
    g_autoptr(Error) error = assembly_embedded_pdb(assembly, &pdb);
    if (error)
        return error->code == ERROR_NOT_FOUND ? NULL : g_steal_pointer(&error);
    return describe_pdb(pdb);
}

static Error *describe(const char *path)
{
    g_autoptr(GBytes) bytes = NULL;
    g_autoptr(Assembly) assembly = NULL;
    g_autoptr(Pdb) pdb = NULL;
    TRY(symbol_file_read(path, &bytes));
    if (symbol_file_is_pe(bytes))
        return assembly_open(bytes, &assembly) ?: describe_assembly(assembly, bytes);
    return pdb_open(bytes, &pdb) ?: describe_pdb(pdb);
}

int main(int argc, char **argv)
{
    Error *error = NULL;
    for (int i = 1; i < argc && !error; i++)
        error = error_wrap(describe(argv[i]), "%s", argv[i]);
    return error_report(error);
}
