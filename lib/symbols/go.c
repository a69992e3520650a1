/*
 * Go's unwinding tables give a caller to functions that have none on their stack: those that begin
 * a goroutine or thread, and those that switch to the system stack. Following them invents frames.
 */
#include <string.h>

#include "lib/symbols/code.h"

static const char *const roots[] = {
    "runtime.asmcgocall", "runtime.goexit", "runtime.mcall",       "runtime.morestack",
    "runtime.mstart",     "runtime.rt0_go", "runtime.systemstack",
};

static bool is_root(const char *name)
{
    for (size_t i = 0; name && i < G_N_ELEMENTS(roots); i++)
        if (g_str_has_prefix(name, roots[i]) &&
            (!name[strlen(roots[i])] || strcmp(name + strlen(roots[i]), ".abi0") == 0))
            return true;
    return false;
}

GHashTable *code_list_go_roots(const Code *code)
{
    GHashTable *addresses = g_hash_table_new(NULL, NULL);
    int count = dwfl_module_getsymtab(code->module);
    for (int i = 0; i < count; i++) {
        GElf_Addr address = 0;
        if (is_root(dwfl_module_getsym_info(code->module, i, &(GElf_Sym){0}, &address, NULL, NULL,
                                            NULL)))
            g_hash_table_add(addresses, GSIZE_TO_POINTER(address));
    }
    return addresses;
}
