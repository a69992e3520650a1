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
    return 0;
}
