/* The container of a .NET assembly: a PE file as it lies on disk. It borrows the file's bytes. */
#pragma once

#include "lib/base/cursor.h"

typedef enum { PE_DEBUG = 6, PE_CLI_HEADER = 14 } PeDirectory;

typedef struct {
    Cursor file, directories, sections;
} Pe;

Error *pe_open(const void *data, size_t size, Pe *ret);

/** From a relative virtual address to the end of its section; failed when no section has it. */
Cursor pe_at(const Pe *pe, uint32_t address);

/** Reads an address and a size from `reference`, and gives those bytes; empty for address 0. */
Cursor pe_follow(const Pe *pe, Cursor *reference);

/** Empty when the file has none. */
Cursor pe_directory(const Pe *pe, PeDirectory directory);

/** `size` bytes at `offset` in `whole`; failed when they are not there. */
static inline Cursor cursor_slice(Cursor whole, uint64_t offset, uint64_t size)
{
    cursor_bytes(&whole, offset);
    return cursor_sub(&whole, size);
}
