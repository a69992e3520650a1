/* The IL in an assembly's file, for tests. The tracer gets its bodies from the runtime. */
#pragma once

#include "lib/symbols/metadata.h"
#include "lib/symbols/pe.h"

enum { METHOD_ADDRESS, METHOD_IMPLEMENTATION };

enum {
    CODE_TYPE_MASK = 3, /* 0 is IL */
    FORMAT_MASK = 3,
    FORMAT_TINY = 2,
    FORMAT_FAT = 3,
    FAT_HEADER_BYTES = 12,
    HAS_SECTIONS = 8,
    SECTION_IS_FAT = 0x40,
    SECTION_HAS_NEXT = 0x80,
    MAX_BODY_SECTIONS = 64,
};

typedef struct {
    Pe pe;
    Metadata metadata;
    uint32_t count; /* the tokens are METHOD_TOKEN(1) to METHOD_TOKEN(count) */
} MethodBodies;

/** Borrows `file`. */
static inline Error *method_bodies_open(GBytes *file, MethodBodies *ret)
{
    TRY(pe_open(g_bytes_get_data(file, NULL), g_bytes_get_size(file), &ret->pe));
    Cursor reference = cursor_slice(pe_directory(&ret->pe, PE_CLI_HEADER), 8, 8);
    TRY(metadata_open(pe_follow(&ret->pe, &reference), &ret->metadata));
    ret->count = ret->metadata.tables[MD_METHOD_DEF].rows;
    return NULL;
}

/* Moves past a body with a fat header. */
static inline void skip_fat_body(Cursor *in)
{
    const uint8_t *start = in->at;
    Cursor header = *in;
    uint16_t flags = cursor_u16(&header);
    cursor_bytes(&header, 2);
    uint64_t header_size = (uint64_t)(flags >> 12) * 4;
    if (header_size < FAT_HEADER_BYTES)
        cursor_fail(in, 0);
    cursor_bytes(in, header_size + cursor_u32(&header));

    bool has_next = flags & HAS_SECTIONS;
    for (unsigned count = 0; has_next && !cursor_failed(in); count++) {
        cursor_bytes(in, (size_t)(start - in->at) % 4);
        uint32_t word = cursor_u32(in);
        uint32_t size = word & SECTION_IS_FAT ? word >> 8 : (word >> 8) & 0xff;
        if (count == MAX_BODY_SECTIONS)
            cursor_fail(in, 0);
        /* Some compilers leave the section's own header out of its size. */
        uint32_t clause_bytes = word & SECTION_IS_FAT ? 24 : 12;
        cursor_bytes(in, size - size % clause_bytes);
        has_next = word & SECTION_HAS_NEXT;
    }
}

/**
 * The method's header, IL and exception clauses (ECMA-335, II.25.4). ERROR_NOT_FOUND when it has no
 * IL, as an abstract or imported method has none.
 */
static inline Error *method_body(const MethodBodies *bodies, uint32_t method, const uint8_t **ret,
                                 size_t *ret_size)
{
    const Metadata *metadata = &bodies->metadata;
    uint32_t row = method_token_row(method);
    uint32_t address = metadata_cell(metadata, MD_METHOD_DEF, row, METHOD_ADDRESS);
    if (!address ||
        metadata_cell(metadata, MD_METHOD_DEF, row, METHOD_IMPLEMENTATION) & CODE_TYPE_MASK)
        return error_new(ERROR_NOT_FOUND, "method 0x%08x has no IL", method);

    Cursor body = pe_at(&bodies->pe, address), in = body;
    uint8_t first = cursor_u8(&in);
    if ((first & FORMAT_MASK) == FORMAT_TINY) {
        cursor_bytes(&in, first >> 2);
    } else if ((first & FORMAT_MASK) == FORMAT_FAT) {
        in = body;
        skip_fat_body(&in);
    } else {
        cursor_fail(&in, 0);
    }
    if (cursor_failed(&in))
        return cursor_error(&in, "body");
    *ret = body.at;
    *ret_size = in.at - body.at;
    return NULL;
}
