#include "lib/symbols/pe.h"

enum {
    DOS_MAGIC = 0x5a4d,
    PE_MAGIC = 0x4550,
    PE32 = 0x10b,
    PE32_PLUS = 0x20b,
    HEADER_POINTER_OFFSET = 0x3c,
    SECTION_BYTES = 40,
    DIRECTORY_BYTES = 8,
    MAX_SECTIONS = 96,
};

Error *pe_open(const void *data, size_t size, Pe *ret)
{
    Cursor file = cursor_over(data, size, 0), start = file, in = file;
    Cursor pointer = cursor_slice(file, HEADER_POINTER_OFFSET, 4);
    cursor_bytes(&in, cursor_u32(&pointer));
    if (cursor_u16(&start) != DOS_MAGIC || cursor_u32(&in) != PE_MAGIC)
        return error_new(ERROR_BAD_DATA, "not a .NET assembly: it has no PE header");

    cursor_bytes(&in, 2); /* the machine, which ReadyToRun scrambles with the operating system */
    uint16_t section_count = cursor_u16(&in);
    cursor_bytes(&in, 12);
    uint16_t optional_size = cursor_u16(&in);
    cursor_bytes(&in, 2);
    Cursor optional = cursor_sub(&in, optional_size);
    Cursor sections = cursor_sub(&in, (uint64_t)section_count * SECTION_BYTES);
    if (cursor_failed(&in))
        return cursor_error(&in, "PE header");
    if (section_count > MAX_SECTIONS)
        return error_new(ERROR_BAD_DATA, "PE header: %u sections are too many", section_count);

    uint16_t magic = cursor_u16(&optional);
    if (magic != PE32 && magic != PE32_PLUS)
        return error_new(ERROR_BAD_DATA, "PE header: unknown layout 0x%x", magic);
    cursor_bytes(&optional, magic == PE32 ? 90 : 106);
    uint64_t directory_count = cursor_u32(&optional);
    Cursor directories = cursor_sub(&optional, directory_count * DIRECTORY_BYTES);
    if (cursor_failed(&optional))
        return cursor_error(&optional, "PE data directories");

    *ret = (Pe){file, directories, sections};
    return NULL;
}

Cursor pe_at(const Pe *pe, uint32_t address)
{
    for (Cursor sections = pe->sections; cursor_more(&sections);) {
        Cursor section = cursor_sub(&sections, SECTION_BYTES);
        cursor_bytes(&section, 12); /* the name, and the size in memory */
        uint32_t start = cursor_u32(&section);
        uint32_t size = cursor_u32(&section);
        uint64_t offset = cursor_u32(&section);
        if (address >= start && address - start < size)
            return cursor_slice(pe->file, offset + (address - start), size - (address - start));
    }
    return cursor_slice(pe->file, cursor_left(&pe->file), 1);
}

Cursor pe_follow(const Pe *pe, Cursor *reference)
{
    uint32_t address = cursor_u32(reference);
    uint32_t size = cursor_u32(reference);
    return address ? cursor_slice(pe_at(pe, address), 0, size) : cursor_over(NULL, 0, 0);
}

Cursor pe_directory(const Pe *pe, PeDirectory directory)
{
    Cursor reference =
        cursor_slice(pe->directories, (uint64_t)directory * DIRECTORY_BYTES, DIRECTORY_BYTES);
    return pe_follow(pe, &reference);
}
