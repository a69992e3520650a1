/*
 * Turns call frame information (DWARF 5, 6.4; the Linux Standard Base for .eh_frame) into rows.
 * libdw interprets it, but does not list the functions that it covers, so that is done here.
 */
#include <dwarf.h>
#include <stdlib.h>

#include "lib/base/cursor.h"
#include "lib/symbols/code.h"

enum { X86_FRAME_POINTER = 6, X86_STACK_POINTER = 7, X86_INSTRUCTION_POINTER = 16 };
enum { ARM_FRAME_POINTER = 29, ARM_LINK_REGISTER = 30, LAST_GENERAL_REGISTER = 31 };
enum { PLT_ENTRY_BYTES = 16, MAX_PLT_BYTES = 16 << 20 };

typedef struct {
    Dwarf_CFI *rules;
    Elf_Data *data;
    uint64_t address; /* of the data */
    bool is_eh_frame;
} FrameSection;

typedef struct {
    Extent extent;
    uint64_t address;
    const FrameSection *section;
} Function;

/* `origin` is the address of the cursor's offset 0. An unknown encoding fails the cursor. */
static uint64_t read_pointer(Cursor *in, uint8_t encoding, uint64_t origin)
{
    uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? origin + cursor_offset(in) : 0;
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return base + cursor_u64(in);
    case DW_EH_PE_udata4:
        return base + cursor_u32(in);
    case DW_EH_PE_sdata4:
        return base + (int32_t)cursor_u32(in);
    case DW_EH_PE_uleb128:
        return base + cursor_varint(in);
    default:
        cursor_fail(in, 0);
        return 0;
    }
}

static uint8_t read_address_encoding(const Dwarf_CIE *common)
{
    Cursor in = cursor_over(common->augmentation_data, common->augmentation_data_size, 0);
    for (const char *letter = common->augmentation; *letter; letter++) {
        if (*letter == 'R')
            return cursor_u8(&in);
        if (*letter == 'L')
            cursor_bytes(&in, 1);
        if (*letter == 'P')
            read_pointer(&in, cursor_u8(&in), 0);
    }
    return DW_EH_PE_absptr;
}

static bool read_entry(const FrameSection *section, Dwarf_Off at, Dwarf_CFI_Entry *ret,
                       Dwarf_Off *ret_next)
{
    static const uint8_t identity[EI_NIDENT] = {[EI_CLASS] = ELFCLASS64, [EI_DATA] = ELFDATA2LSB};
    return dwarf_next_cfi(identity, section->data, section->is_eh_frame, at, ret_next, ret) == 0;
}

static void list_functions(const Code *code, const FrameSection *section, GArray *functions)
{
    if (!section->rules || !section->data || !section->data->d_buf)
        return;
    Dwarf_CFI_Entry entry, common;
    for (Dwarf_Off at = 0, next; read_entry(section, at, &entry, &next) && next > at; at = next) {
        if (dwarf_cfi_cie_p(&entry) ||
            !read_entry(section, entry.fde.CIE_pointer, &common, &(Dwarf_Off){0}) ||
            !dwarf_cfi_cie_p(&common) || entry.fde.end < entry.fde.start)
            continue;
        uint8_t encoding = read_address_encoding(&common.cie);
        Cursor in = cursor_over(entry.fde.start, entry.fde.end - entry.fde.start,
                                entry.fde.start - (const uint8_t *)section->data->d_buf);
        Function function = {.section = section};
        function.address = read_pointer(&in, encoding, section->address);
        uint64_t size = read_pointer(&in, encoding & 0x0f, 0);
        /* Linkers leave the functions that they discard at address 0. */
        if (!cursor_failed(&in) && size && function.address &&
            code_locate(code, function.address, size, &function.extent))
            g_array_append_val(functions, function);
    }
}

/* For a file without section headers: .eh_frame_hdr has a segment, and points to .eh_frame. */
static void find_by_segment(Elf *elf, FrameSection *section)
{
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(elf, i, &header); i++) {
        const Elf_Data *index =
            header.p_type == PT_GNU_EH_FRAME
                ? elf_getdata_rawchunk(elf, header.p_offset, header.p_filesz, ELF_T_BYTE)
                : NULL;
        if (!index)
            continue;
        Cursor in = cursor_over(index->d_buf, index->d_size, 0);
        uint8_t encoding = cursor_u32(&in) >> 8;
        section->address = read_pointer(&in, encoding, header.p_vaddr);
        break;
    }
    for (int i = 0; section->address && !section->data && gelf_getphdr(elf, i, &header); i++) {
        uint64_t within = section->address - header.p_vaddr;
        if (header.p_type == PT_LOAD && within < header.p_filesz)
            section->data = elf_getdata_rawchunk(elf, header.p_offset + within,
                                                 header.p_filesz - within, ELF_T_BYTE);
    }
}

static FrameSection find_eh_frame(const Code *code)
{
    FrameSection found = {dwfl_module_eh_cfi(code->module, &(Dwarf_Addr){0}), .is_eh_frame = true};
    GElf_Shdr header;
    Elf_Scn *section = code_find_section(code->elf, ".eh_frame", &header);
    if (section) {
        found.data = elf_rawdata(section, NULL);
        found.address = header.sh_addr;
    } else {
        find_by_segment(code->elf, &found);
    }
    return found;
}

static FrameSection find_debug_frame(const Code *code)
{
    /* Opening the DWARF unpacks all of it, so look first. */
    GElf_Shdr header;
    if (!code_find_section(code->elf, ".debug_frame", &header) &&
        !code_find_section(code->debug, ".debug_frame", &header))
        return (FrameSection){0};
    Dwarf *dwarf = dwfl_module_getdwarf(code->module, &(Dwarf_Addr){0});
    Elf_Scn *section = code_find_section(dwarf_getelf(dwarf), ".debug_frame", &header);
    return (FrameSection){dwfl_module_dwarf_cfi(code->module, &(Dwarf_Addr){0}),
                          section ? elf_getdata(section, NULL) : NULL};
}

static bool narrow(Dwarf_Word number, int32_t *ret)
{
    *ret = (int32_t)number;
    return *ret == (int64_t)number;
}

typedef enum { SAVED_NOWHERE, SAVED_IN_PLACE, SAVED_ON_STACK, SAVED_OTHERWISE } Saved;

static Saved find_saved(Dwarf_Frame *frame, int number, int32_t *ret_offset)
{
    Dwarf_Op room[3], *steps;
    size_t count;
    if (dwarf_frame_register(frame, number, room, &steps, &count) < 0)
        return SAVED_OTHERWISE;
    if (count == 0)
        return steps ? SAVED_NOWHERE : SAVED_IN_PLACE;
    bool is_on_stack = count == 2 && steps[0].atom == DW_OP_call_frame_cfa &&
                       steps[1].atom == DW_OP_plus_uconst && narrow(steps[1].number, ret_offset);
    return is_on_stack ? SAVED_ON_STACK : SAVED_OTHERWISE;
}

static bool read_base(const Dwarf_Op *step, UnwindRule *rule)
{
    bool is_long = step->atom == DW_OP_bregx;
    Dwarf_Word number = is_long ? step->number : (Dwarf_Word)step->atom - DW_OP_breg0;
    rule->cfa_register = number;
    return number <= LAST_GENERAL_REGISTER &&
           narrow(is_long ? step->number2 : step->number, &rule->cfa_offset);
}

/*
 * One expression covers a whole x86-64 PLT: rsp + 8, and 8 more once an entry has pushed its
 * number. Gives the place in each entry from which that holds, or 0 for any other expression.
 */
static unsigned match_plt(const Dwarf_Op *steps, size_t count)
{
    enum { PLACE = 4 };
    static const uint8_t atoms[] = {
        DW_OP_breg0 + X86_STACK_POINTER,
        DW_OP_breg0 + X86_INSTRUCTION_POINTER,
        DW_OP_lit15,
        DW_OP_and,
        [PLACE + 1] = DW_OP_ge,
        DW_OP_lit3,
        DW_OP_shl,
        DW_OP_plus,
    };
    if (count != G_N_ELEMENTS(atoms) || steps[0].number != 8)
        return 0;
    for (size_t i = 0; i < count; i++)
        if (i != PLACE && steps[i].atom != atoms[i])
            return 0;
    unsigned place = steps[PLACE].atom - DW_OP_lit0;
    return place < PLT_ENTRY_BYTES ? place : 0;
}

static bool read_cfa(Dwarf_Frame *frame, UnwindRule *rule, unsigned *ret_plt_push)
{
    Dwarf_Op *steps;
    size_t count;
    if (dwarf_frame_cfa(frame, &steps, &count) < 0 || count == 0 || !read_base(steps, rule))
        return false;
    *ret_plt_push = match_plt(steps, count);
    if (count == 1 || *ret_plt_push)
        return true;
    rule->kind = UNWIND_INDIRECT;
    return steps[1].atom == DW_OP_deref &&
           (count == 2 || (count == 3 && steps[2].atom == DW_OP_plus_uconst &&
                           narrow(steps[2].number, &rule->cfa_addend)));
}

static bool read_rule(const Code *code, Dwarf_Frame *frame, UnwindRule *rule,
                      unsigned *ret_plt_push)
{
    bool is_signal = false, is_arm = code->machine == EM_AARCH64;
    int return_register = dwarf_frame_info(frame, NULL, NULL, &is_signal);
    Saved returns = find_saved(frame, return_register, &rule->return_offset);
    if (is_signal || returns == SAVED_NOWHERE) {
        *rule = (UnwindRule){is_signal ? UNWIND_SIGNAL : UNWIND_OUTERMOST};
        return true;
    }
    bool is_in_link_register =
        is_arm && returns == SAVED_IN_PLACE && return_register == ARM_LINK_REGISTER;
    return (returns == SAVED_ON_STACK || is_in_link_register) &&
           find_saved(frame, is_arm ? ARM_FRAME_POINTER : X86_FRAME_POINTER,
                      &rule->frame_pointer_offset) != SAVED_OTHERWISE &&
           read_cfa(frame, rule, ret_plt_push);
}

static void add_plt_rows(TableWriter *table, Extent row, uint64_t address, UnwindRule rule,
                         unsigned push)
{
    for (uint64_t at = row.start, end; at < row.end; at = end) {
        unsigned place = (address + at - row.start) % PLT_ENTRY_BYTES;
        end = MIN(at + (place < push ? push : PLT_ENTRY_BYTES) - place, row.end);
        rule.cfa_offset = place < push ? 8 : 16;
        table_add_row(table, at, end, &rule);
    }
}

static void add_rows(const Code *code, const Function *function, TableWriter *table)
{
    for (Extent row = function->extent; row.start < function->extent.end; row.start = row.end) {
        uint64_t address = function->address + (row.start - function->extent.start);
        Dwarf_Frame *frame = NULL;
        Dwarf_Addr end = 0;
        if (dwarf_cfi_addrframe(function->section->rules, address, &frame) == 0)
            dwarf_frame_info(frame, NULL, &end, NULL);
        uint32_t left = function->extent.end - row.start;
        row.end = row.start + (end > address ? MIN(end - address, left) : left);

        UnwindRule rule = {0};
        unsigned plt_push = 0;
        bool has_rule = end > address && read_rule(code, frame, &rule, &plt_push);
        free(frame);
        if (has_rule && plt_push && row.end - row.start <= MAX_PLT_BYTES)
            add_plt_rows(table, row, address, rule, plt_push);
        else
            table_add_row(table, row.start, row.end, has_rule && !plt_push ? &rule : NULL);
    }
}

static int compare_functions(const void *a, const void *b)
{
    uint32_t left = ((const Function *)a)->extent.start;
    uint32_t right = ((const Function *)b)->extent.start;
    return (left > right) - (left < right);
}

GArray *code_add_frames(const Code *code, TableWriter *table)
{
    /* The sort is stable, so .eh_frame wins where both have a function. */
    FrameSection sections[] = {find_eh_frame(code), find_debug_frame(code)};
    g_autoptr(GArray) functions = g_array_new(false, false, sizeof(Function));
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
        list_functions(code, &sections[i], functions);
    g_array_sort(functions, compare_functions);

    g_autoptr(GHashTable) roots = code_list_go_roots(code);
    GArray *extents = g_array_new(false, false, sizeof(Extent));
    for (size_t i = 0; i < functions->len; i++) {
        const Function *function = &g_array_index(functions, Function, i);
        if (function->extent.start < table->rows_end)
            continue;
        table_add_function(table, function->extent.start);
        if (g_hash_table_contains(roots, GSIZE_TO_POINTER(function->address)))
            table_add_row(table, function->extent.start, function->extent.end,
                          &(UnwindRule){UNWIND_OUTERMOST});
        else
            add_rows(code, function, table);
        g_array_append_val(extents, function->extent);
    }
    return extents;
}
