/* Lines of /proc/kallsyms are "ADDRESS TYPE NAME", and for a module's symbols "\t[MODULE]". */
#include <string.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/symbols/convert.h"
#include "lib/symbols/names.h"
#include "lib/symbols/table.h"

enum { MAX_FUNCTION_BYTES = 256 * 1024, PAGE_BYTES = 4096 };

typedef struct {
    uint64_t address;
    const char *name; /* NULL for what is no function, which only ends the one before */
    const char *module;
} KernelSymbol;

static Error *read_all(int fd, GString *text)
{
    char chunk[64 * 1024];
    for (ssize_t size; (size = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk))));) {
        if (size < 0)
            return error_errno("reading the kernel's symbols");
        g_string_append_len(text, chunk, size);
    }
    return NULL;
}

/* Padding before functions has symbols, and so have the ends of the code. */
static bool is_function(char type, const char *name)
{
    return strchr("tTwW", type) && !g_str_has_prefix(name, "__pfx_") &&
           !g_str_has_prefix(name, "__cfi_") && *name != '$' && strcmp(name, "_etext") != 0 &&
           strcmp(name, "_einittext") != 0;
}

static bool parse_line(char *line, KernelSymbol *ret)
{
    char *at;
    uint64_t address = g_ascii_strtoull(line, &at, 16);
    if (!address || at[0] != ' ' || !at[1] || at[2] != ' ')
        return false;
    char *rest = at + 3;
    const char *name = strsep(&rest, "\t");
    *ret = (KernelSymbol){address, is_function(at[1], name) ? name : NULL, rest ?: ""};
    return true;
}

/* The linker's marks, such as __sched_text_start, share an address with the first function. */
static bool is_mark(const char *name)
{
    return strstr(name, "text_start") || strstr(name, "text_end") || strcmp(name, "_text") == 0 ||
           strcmp(name, "_stext") == 0;
}

static int compare_symbols(const void *a, const void *b)
{
    const KernelSymbol *left = a, *right = b;
    if (left->address != right->address)
        return left->address < right->address ? -1 : 1;
    if (!left->name || !right->name)
        return !left->name - !right->name;
    return is_mark(left->name) - is_mark(right->name)
               ?: native_name_compare(left->name, right->name);
}

/* Sizes are not listed. After a module's last function may come code that was loaded later. */
static uint32_t estimate_size(const KernelSymbol *symbol, const KernelSymbol *next)
{
    uint64_t room = next ? next->address - symbol->address : UINT64_MAX;
    if (room <= MAX_FUNCTION_BYTES && strcmp(symbol->module, next->module) == 0)
        return room;
    return MIN(room, PAGE_BYTES - symbol->address % PAGE_BYTES);
}

Error *convert_kallsyms(int kallsyms_fd, int table_fd)
{
    g_autoptr(GString) text = g_string_new(NULL);
    TRY(read_all(kallsyms_fd, text));
    g_autoptr(GArray) list = g_array_new(false, false, sizeof(KernelSymbol));
    KernelSymbol parsed;
    for (char *rest = text->str, *line; (line = strsep(&rest, "\n"));)
        if (parse_line(line, &parsed))
            g_array_append_val(list, parsed);
    if (list->len == 0)
        return error_new(ERROR_FORBIDDEN, "their addresses are hidden");
    g_array_sort(list, compare_symbols);

    g_autoptr(TableWriter) table = table_new();
    table->header.has_all_symbols = true;
    const KernelSymbol *symbols = &g_array_index(list, KernelSymbol, 0);
    for (size_t i = 0, next = 0; i < list->len; i = next) {
        while (next < list->len && symbols[next].address == symbols[i].address)
            next++;
        if (!symbols[i].name)
            continue;
        g_autofree char *name = native_name(symbols[i].name);
        table_add_symbol(table, symbols[i].address,
                         estimate_size(&symbols[i], next < list->len ? &symbols[next] : NULL),
                         name);
    }
    return table_write(table, table_fd);
}
