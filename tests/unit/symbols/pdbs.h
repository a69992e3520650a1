/* Builds the smallest portable PDBs: one document, "a.cs", and one method. */
#pragma once

#include "lib/symbols/metadata.h"
#include "lib/symbols/pdb.h"

static inline PdbId id_numbered(uint8_t number)
{
    return (PdbId){{number, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}, 0x1234};
}

static inline void append_stream_header(GByteArray *out, size_t offset, size_t size,
                                        const char *name)
{
    append_little_endian(out, offset, 4);
    append_little_endian(out, size, 4);
    char padded[8] = "";
    g_strlcpy(padded, name, sizeof(padded));
    g_byte_array_append(out, (uint8_t *)padded, strlen(name) < 4 ? 4 : 8);
}

/** `points` is the method's blob of sequence points, of less than 128 bytes. */
static inline GBytes *pdb_with_points(PdbId id, const void *points, size_t size)
{
    enum { HEADER = 64, PDB = 32, TABLES = 44, NAME_BLOB = 6, POINTS_BLOB = 9 };
    static const uint8_t blobs[] = {0, 4, 'a', '.', 'c', 's', 2, '/', 1};
    GByteArray *out = g_byte_array_new();
    g_byte_array_append(out, (const uint8_t *)METADATA_MAGIC "\1\0\1\0\0\0\0\0\0\0\0\0\0\0\3\0",
                        20);
    append_stream_header(out, HEADER, PDB, "#Pdb");
    append_stream_header(out, HEADER + PDB, TABLES, "#~");
    append_stream_header(out, HEADER + PDB + TABLES, sizeof(blobs) + 1 + size, "#Blob");

    g_byte_array_append(out, id.guid, sizeof(id.guid));
    append_little_endian(out, id.stamp, 8);
    append_little_endian(out, 0, 8);

    append_little_endian(out, 0, 8);
    append_little_endian(out, UINT64_C(3) << MD_DOCUMENT, 8);
    append_little_endian(out, 0, 8);
    append_little_endian(out, 1, 4);
    append_little_endian(out, 1, 4);
    append_little_endian(out, NAME_BLOB, 8);
    append_little_endian(out, 1, 2);
    append_little_endian(out, POINTS_BLOB, 2);

    g_byte_array_append(out, blobs, sizeof(blobs));
    append_little_endian(out, size, 1);
    g_byte_array_append(out, points, size);
    return g_byte_array_free_to_bytes(out);
}

#define PDB_WITH_POINTS(id, ...)                                                                   \
    pdb_with_points(id, (uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__}))
