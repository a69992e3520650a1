/* Chooses one name for each stretch of code, and none where the file does not say. */
#include <string.h>

#include "lib/symbols/code.h"
#include "lib/symbols/names.h"

typedef struct {
    Extent extent; /* without a size of its own, as far as its section goes */
    const char *name;
    bool has_size, is_plt, is_function, is_global;
} Candidate;

/* Hand-written assembly has labels without a type; "$x" and ".L…" are an assembler's own. */
static bool names_code(const GElf_Sym *symbol, const char *name)
{
    int type = GELF_ST_TYPE(symbol->st_info);
    if (!name || !*name || symbol->st_shndx == SHN_UNDEF || symbol->st_shndx == SHN_ABS)
        return false;
    return type == STT_FUNC || type == STT_GNU_IFUNC ||
           (type == STT_NOTYPE && *name != '$' && *name != '.');
}

static uint64_t rest_of_section(Elf *elf, GElf_Word index, uint64_t address)
{
    GElf_Shdr header;
    if (!gelf_getshdr(elf_getscn(elf, index), &header) || !(header.sh_flags & SHF_EXECINSTR))
        return 0;
    uint64_t within = address - header.sh_addr;
    return within < header.sh_size ? header.sh_size - within : 0;
}

static void list_symbols(const Code *code, GArray *candidates)
{
    int count = dwfl_module_getsymtab(code->module);
    for (int i = 0; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        GElf_Word section;
        Elf *elf;
        const char *name =
            dwfl_module_getsym_info(code->module, i, &symbol, &address, &section, &elf, NULL);
        if (!names_code(&symbol, name))
            continue;
        uint64_t size = symbol.st_size ?: rest_of_section(elf, section, address);
        Candidate candidate = {
            .name = name,
            .has_size = symbol.st_size,
            .is_function = GELF_ST_TYPE(symbol.st_info) == STT_FUNC,
            .is_global = GELF_ST_BIND(symbol.st_info) != STB_LOCAL,
        };
        if (size && code_locate(code, address, size, &candidate.extent))
            g_array_append_val(candidates, candidate);
    }
}

static int compare_starts(const void *a, const void *b)
{
    uint32_t left = ((const Candidate *)a)->extent.start;
    uint32_t right = ((const Candidate *)b)->extent.start;
    return (left > right) - (left < right);
}

static int compare_candidates(const void *a, const void *b)
{
    const Candidate *left = a, *right = b;
    return compare_starts(a, b)
               ?: right->has_size - left->has_size ?: native_name_compare(left->name, right->name);
}

static const char *find_name(const Code *code, GArray *sorted, uint64_t address)
{
    Candidate wanted;
    guint index;
    if (!code_locate(code, address, 1, &wanted.extent) ||
        !g_array_binary_search(sorted, &wanted, compare_starts, &index))
        return NULL;
    while (index > 0 && compare_starts(&g_array_index(sorted, Candidate, index - 1), &wanted) == 0)
        index--;
    return g_array_index(sorted, Candidate, index).name;
}

static void add_plt(const Code *code, GArray *sorted)
{
    g_autoptr(GArray) entries = code_list_plt(code);
    g_autoptr(GArray) named = g_array_new(false, false, sizeof(Candidate));
    for (size_t i = 0; i < entries->len; i++) {
        const PltEntry *entry = &g_array_index(entries, PltEntry, i);
        Candidate candidate = {.has_size = true, .is_plt = true};
        candidate.name = entry->callee ?: find_name(code, sorted, entry->resolver);
        if (candidate.name && code_locate(code, entry->address, entry->size, &candidate.extent))
            g_array_append_val(named, candidate);
    }
    g_array_append_vals(sorted, named->data, named->len);
    g_array_sort(sorted, compare_candidates);
}

/* A symbol without a size ends at the next symbol, or where a function ends or begins. */
static uint32_t find_end(const GArray *candidates, size_t index, const Extent *function)
{
    Extent extent = g_array_index(candidates, Candidate, index).extent;
    while (index < candidates->len &&
           g_array_index(candidates, Candidate, index).extent.start == extent.start)
        index++;
    if (index < candidates->len)
        extent.end = MIN(extent.end, g_array_index(candidates, Candidate, index).extent.start);
    if (function)
        return MIN(extent.end, function->start > extent.start ? function->start : function->end);
    return extent.end;
}

/* Mangled names would double the table of a C++ library, and only the allocators' are asked for. */
static void add_entry(const Candidate *candidate, TableWriter *table)
{
    const char *name = candidate->name;
    bool is_mangled = g_str_has_prefix(name, "_Z") || g_str_has_prefix(name, "_R");
    bool is_allocator = g_str_has_prefix(name, "_Zn") || g_str_has_prefix(name, "_Zd");
    if (!candidate->is_function || (is_mangled && !is_allocator))
        return;
    g_autofree char *bare = g_strndup(name, strnlen(name, TABLE_MAX_NAME_BYTES));
    bare[strcspn(bare, "@")] = '\0';
    table_add_entry(table, candidate->extent.start, bare, candidate->is_global);
}

void code_add_symbols(const Code *code, const GArray *functions, TableWriter *table)
{
    g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(Candidate));
    list_symbols(code, candidates);
    g_array_sort(candidates, compare_candidates);
    add_plt(code, candidates);

    uint32_t covered = 0;
    for (size_t i = 0, next = 0; i < candidates->len; i++) {
        const Candidate *candidate = &g_array_index(candidates, Candidate, i);
        uint32_t start = candidate->extent.start;
        if (start < covered) { /* another name for a function, or a label inside it */
            add_entry(candidate, table);
            continue;
        }
        while (next < functions->len && g_array_index(functions, Extent, next).end <= start)
            next++;
        const Extent *function =
            next < functions->len ? &g_array_index(functions, Extent, next) : NULL;
        covered = candidate->has_size ? candidate->extent.end : find_end(candidates, i, function);
        g_autofree char *name = native_name(candidate->name);
        g_autofree char *stub = candidate->is_plt ? g_strconcat(name, "@plt", NULL) : NULL;
        table_add_symbol(table, start, covered - start, stub ?: name);
        add_entry(candidate, table);
    }
}
