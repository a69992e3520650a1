/* Steps through the blocks of a nettrace file of version 4, 5 or 6, reading only what is asked. */
#pragma once

#include "lib/base/input.h"
#include "lib/dotnet/framing.h"

/* Numbered as in version 6, whose other kinds may occur too. */
typedef enum {
    TABLE_END = 0,
    TABLE_HEADER = 1,
    TABLE_EVENTS = 2,
    TABLE_METADATA = 3,
    TABLE_SEQUENCE_POINT = 4,
    TABLE_STACKS = 5,
    TABLE_THREADS = 6,
    TABLE_REMOVED_THREADS = 7,
    TABLE_LABELS = 8,
    TABLE_UNKNOWN = 255,
} BlockTable;

typedef struct {
    const Input *input;
    TraceHeader header;
    bool version_6;
    bool cut_off; /* the file ended where more was due */

    /* The current block. At the end, `offset` is where the last whole block ended. */
    BlockTable table;
    uint64_t offset;
    uint32_t size;
    uint64_t next_offset;
} BlockFile;

/** Reads the file's header. */
Error *block_file_open(const Input *input, BlockFile *ret);

/** Moves to the next whole block, or to TABLE_END. */
Error *block_file_next(BlockFile *file);

/** Appends the current block's payload to `buffer`, and gives a cursor over it. */
Error *block_file_read(const BlockFile *file, GByteArray *buffer, Cursor *ret);
