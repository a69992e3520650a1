/* Line tables from DWARF. Compilers may omit .debug_aranges, so each unit's own ranges are used. */
#include <dwarf.h>
#include <elfutils/libdw.h>

#include "lib/symbols/code.h"
#include "lib/symbols/line_table.h"

enum { MAX_NESTING = 64 };

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Dwarf, dwarf_end)

typedef struct {
    uint64_t address, offset;
    const char *file, *directory; /* they live as long as the Dwarf */
    uint64_t line;
} Place;

static int by_address(const void *left, const void *right)
{
    const Place *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static int by_offset(const void *left, const void *right)
{
    const Place *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static GArray *list_places(Elf *elf, const json_t *offsets)
{
    GArray *places = g_array_new(false, false, sizeof(Place));
    GElf_Phdr segment;
    for (int i = 0; i < CODE_MAX_SEGMENTS && gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
            continue;
        for (size_t j = 0; j < json_array_size(offsets); j++) {
            uint64_t offset = json_integer_value(json_array_get(offsets, j));
            if (offset - segment.p_offset < segment.p_filesz)
                g_array_append_vals(
                    places, &(Place){offset - segment.p_offset + segment.p_vaddr, offset}, 1);
        }
    }
    g_array_sort(places, by_address);
    return places;
}

/* Calls `visit` for each place in the entry's ranges. */
static void for_each_place(Dwarf_Die *entry, GArray *places, void (*visit)(Dwarf_Die *, Place *))
{
    Place *all = (Place *)places->data;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;) {
        uint32_t low = 0, high = places->len;
        while (low < high) {
            uint32_t middle = low + (high - low) / 2;
            if (all[middle].address < start)
                low = middle + 1;
            else
                high = middle;
        }
        /* The linker leaves at address 0 the functions that it dropped. */
        for (; start > 1 && low < places->len && all[low].address < end; low++)
            visit(entry, &all[low]);
    }
}

static const char *directory_of(Dwarf_Die *unit)
{
    return dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &(Dwarf_Attribute){0}));
}

static void take_own_line(Dwarf_Die *unit, Place *place)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, place->address);
    int line = 0;
    if (!row || dwarf_lineno(row, &line) != 0)
        return;
    place->file = dwarf_linesrc(row, NULL, NULL);
    place->directory = directory_of(unit);
    place->line = MAX(line, 0);
}

static void take_calling_line(Dwarf_Die *inlined, Place *place)
{
    Dwarf_Die unit;
    Dwarf_Files *files;
    Dwarf_Word file, line;
    Dwarf_Attribute value;
    if (!dwarf_diecu(inlined, &unit, NULL, NULL) || dwarf_getsrcfiles(&unit, &files, NULL) != 0 ||
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &value), &file) != 0 ||
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &value), &line) != 0)
        return;
    place->file = dwarf_filesrc(files, file, NULL, NULL);
    place->directory = directory_of(&unit);
    place->line = line;
}

/* The outermost inlined call is the one in the function that has the name. */
static void charge_inlined_calls(Dwarf_Die *unit, GArray *places)
{
    Dwarf_Die path[MAX_NESTING];
    for (int depth = dwarf_child(unit, path) == 0 ? 0 : -1; depth >= 0;) {
        if (dwarf_tag(&path[depth]) == DW_TAG_inlined_subroutine) {
            for_each_place(&path[depth], places, take_calling_line);
        } else if (depth + 1 < MAX_NESTING && dwarf_child(&path[depth], &path[depth + 1]) == 0) {
            depth++;
            continue;
        }
        while (depth >= 0 && dwarf_siblingof(&path[depth], &path[depth]) != 0)
            depth--;
    }
}

static uint32_t count_located(const GArray *places)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < places->len; i++)
        count += g_array_index(places, Place, i).file != NULL;
    return count;
}

static json_t *make_table(GArray *places)
{
    g_array_sort(places, by_offset);
    g_autoptr(json_t) indexes = json_object();
    json_t *documents = json_array(), *points = json_array();
    for (uint32_t i = 0; i < places->len; i++) {
        const Place *place = &g_array_index(places, Place, i);
        if (!place->file || !place->line)
            continue;
        /* libdw has put the unit's directory before some paths, even if that is relative too. */
        bool is_whole = *place->file == '/' || !place->directory ||
                        g_str_has_prefix(place->file, place->directory);
        g_autofree char *joined =
            g_build_filename(is_whole ? "" : place->directory, place->file, NULL);
        g_autofree char *path = g_utf8_make_valid(joined, -1);
        if (!json_object_get(indexes, path)) {
            json_object_set_new(indexes, path, json_amount((double)json_array_size(documents)));
            json_array_append_new(documents, json_pack("{ss}", "path", path));
        }
        json_array_append_new(points, json_integer((json_int_t)place->offset));
        json_array_append(points, json_object_get(indexes, path));
        json_array_append_new(points, json_integer((json_int_t)place->line));
    }
    return json_pack("{so s{s{so}}}", "documents", documents, "methods", "0", "points", points);
}

Error *line_table_from_dwarf(int elf_fd, int debug_fd, const json_t *offsets, json_t **ret)
{
    g_autoptr(Elf) elf = NULL;
    g_autoptr(Elf) debug = NULL;
    TRY(code_open_files(elf_fd, debug_fd, &elf, &debug));
    if (!code_has_lines(debug ?: elf))
        return error_new(ERROR_NOT_FOUND, "it has no lines");
    g_autoptr(Dwarf) dwarf = dwarf_begin_elf(debug ?: elf, DWARF_C_READ, NULL);
    if (!dwarf)
        return error_new(ERROR_BAD_DATA, "its DWARF is malformed: %s", dwarf_errmsg(-1));

    g_autoptr(GArray) places = list_places(elf, offsets);
    Dwarf_Die unit;
    uint32_t located = 0;
    for (Dwarf_CU *at = NULL;
         located < places->len && dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;) {
        for_each_place(&unit, places, take_own_line);
        uint32_t before = located;
        located = count_located(places);
        if (located > before)
            charge_inlined_calls(&unit, places);
    }
    *ret = make_table(places);
    return NULL;
}
