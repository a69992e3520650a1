#include "lib/symbols/code.h"

#include <string.h>

bool code_locate(const Code *code, uint64_t address, uint64_t size, Extent *ret)
{
    for (size_t i = 0; i < code->segment_count; i++) {
        const CodeSegment *segment = &code->segments[i];
        uint64_t within = address - segment->address;
        if (within < segment->size) {
            ret->start = segment->offset + within;
            ret->end = ret->start + MIN(size, segment->size - within);
            return true;
        }
    }
    return false;
}

Elf_Scn *code_find_section(Elf *elf, const char *name, GElf_Shdr *ret_header)
{
    size_t names;
    if (!elf || elf_getshdrstrndx(elf, &names) < 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
        if (gelf_getshdr(section, ret_header) && ret_header->sh_type != SHT_NOBITS &&
            g_strcmp0(elf_strptr(elf, names, ret_header->sh_name), name) == 0)
            return section;
    return NULL;
}
