/*
 * Linkers give PLT entries no symbols, and each lays them out in its own way. But every entry jumps
 * through a slot of the global offset table, and that slot's relocation names the callee.
 */
#include <string.h>

#include "lib/base/cursor.h"
#include "lib/symbols/code.h"

typedef struct {
    uint64_t address;
    const char *callee;
    uint64_t resolver;
} Slot;

static int compare_slots(const void *a, const void *b)
{
    uint64_t left = ((const Slot *)a)->address, right = ((const Slot *)b)->address;
    return (left > right) - (left < right);
}

static void list_slots(const Code *code, const char *name, GArray *slots)
{
    GElf_Shdr header, symbols_header;
    Elf_Scn *section = code_find_section(code->elf, name, &header);
    if (!section)
        return;
    Elf_Data *relocations = elf_getdata(section, NULL);
    Elf_Scn *symbols = elf_getscn(code->elf, header.sh_link);
    if (!gelf_getshdr(symbols, &symbols_header))
        return;
    uint32_t indirect = code->machine == EM_AARCH64 ? R_AARCH64_IRELATIVE : R_X86_64_IRELATIVE;
    GElf_Rela relocation;
    for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
        Slot slot = {relocation.r_offset};
        GElf_Sym symbol;
        int index = GELF_R_SYM(relocation.r_info);
        if (GELF_R_TYPE(relocation.r_info) == indirect)
            slot.resolver = relocation.r_addend;
        else if (index > 0 && gelf_getsym(elf_getdata(symbols, NULL), index, &symbol))
            slot.callee = elf_strptr(code->elf, symbols_header.sh_link, symbol.st_name);
        if (slot.resolver || (slot.callee && *slot.callee))
            g_array_append_val(slots, slot);
    }
}

/* [endbr64] [mov $number, %r11d] [bnd] jmp *slot(%rip). The cursor's offsets are addresses. */
static uint64_t decode_x86(Cursor in)
{
    static const struct {
        const char *opcode;
        size_t bytes;
    } prefixes[] = {{"\xf3\x0f\x1e\xfa", 4}, {"\x41\xbb", 6}, {"\xf2", 1}};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (cursor_left(&in) >= prefixes[i].bytes &&
            memcmp(in.at, prefixes[i].opcode, strlen(prefixes[i].opcode)) == 0)
            cursor_bytes(&in, prefixes[i].bytes);
    bool is_jump = cursor_u16(&in) == 0x25ff;
    int32_t distance = (int32_t)cursor_u32(&in);
    return is_jump && !cursor_failed(&in) ? cursor_offset(&in) + distance : 0;
}

/* [bti c] adrp x16, page; ldr x17, [x16, offset] */
static uint64_t decode_arm(Cursor in)
{
    uint32_t adrp = cursor_u32(&in);
    if (adrp == 0xd503245f)
        adrp = cursor_u32(&in);
    uint64_t page = (cursor_offset(&in) - 4) & ~UINT64_C(0xfff);
    uint32_t load = cursor_u32(&in);
    if ((adrp & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return 0;
    uint32_t pages = (adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3);
    int64_t signed_pages = (int32_t)(pages << 11) >> 11;
    return page + signed_pages * 4096 + (load >> 10 & 0xfff) * 8;
}

/* Entries are 8, 16 or 24 bytes, which headers do not reliably tell: each lasts until the next. */
static void list_entries(const Code *code, const char *name, GArray *slots, GArray *entries)
{
    enum { STEP = 8 };
    bool is_arm = code->machine == EM_AARCH64;
    GElf_Shdr header;
    const Elf_Data *data = elf_rawdata(code_find_section(code->elf, name, &header), NULL);
    if (!data || !data->d_buf)
        return;
    bool is_open = false;
    for (Cursor in = cursor_over(data->d_buf, data->d_size, header.sh_addr); cursor_more(&in);
         cursor_bytes(&in, STEP)) {
        Slot wanted = {is_arm ? decode_arm(in) : decode_x86(in)};
        guint index;
        PltEntry *last = is_open ? &g_array_index(entries, PltEntry, entries->len - 1) : NULL;
        if (wanted.address && g_array_binary_search(slots, &wanted, compare_slots, &index)) {
            const Slot *slot = &g_array_index(slots, Slot, index);
            PltEntry entry = {cursor_offset(&in), STEP, slot->callee, slot->resolver};
            g_array_append_val(entries, entry);
            is_open = true;
        } else if (last && !wanted.address && last->size < (is_arm ? 24 : 16)) {
            last->size += STEP;
        } else {
            is_open = false;
        }
    }
}

GArray *code_list_plt(const Code *code)
{
    g_autoptr(GArray) slots = g_array_new(false, false, sizeof(Slot));
    list_slots(code, ".rela.plt", slots);
    list_slots(code, ".rela.dyn", slots);
    g_array_sort(slots, compare_slots);

    GArray *entries = g_array_new(false, false, sizeof(PltEntry));
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
        list_entries(code, sections[i], slots, entries);
    return entries;
}
