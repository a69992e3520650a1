#include <stdlib.h>

#include "lib/symbols/assembly.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(data, size);
    g_autoptr(Assembly) assembly = NULL;
    error_free(assembly_open(bytes, &assembly));
    if (!assembly)
        return 0;

    const char *pdb_name = "";
    g_autoptr(Pdb) pdb = NULL;
    error_free(assembly_pdb_reference(assembly, &(PdbId){0}, &pdb_name));
    error_free(assembly_embedded_pdb(assembly, &pdb));
    if (strchr(pdb_name, '/') || g_str_equal(pdb_name, ".."))
        abort();
    for (uint32_t row = 0; row <= assembly_method_count(assembly) + 1; row++) {
        g_free(assembly_method_name(assembly, METHOD_TOKEN(row)));
        g_free(assembly_method_type(assembly, METHOD_TOKEN(row)));
        const uint8_t *body = data;
        size_t body_size = 0;
        error_free(assembly_method_body(assembly, METHOD_TOKEN(row), &body, &body_size));
        if (body < data || body + body_size > data + size)
            abort();
    }
    return 0;
}
