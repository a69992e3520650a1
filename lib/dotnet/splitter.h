/* Cuts a nettrace stream into whole blocks as its bytes arrive. It holds one block at a time. */
#pragma once

#include "lib/dotnet/framing.h"

typedef struct {
    BlockKind kind;
    Cursor payload;
    uint64_t end_offset; /* in the stream, after the block's closing tag */
} Block;

typedef Error *BlockHandler(void *context, const Block *block);

typedef struct {
    GByteArray *unread;
    uint64_t offset; /* of `unread` in the stream */
    bool has_header, ended;
    TraceHeader header;
    uint8_t header_bytes[NETTRACE_HEADER_BYTES];
} Splitter;

Splitter *splitter_new(void);
void splitter_free(Splitter *splitter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Splitter, splitter_free)

/** Calls `handle`, unless NULL, for each block that `data` completes. The end tag only sets
 * `ended`. */
Error *splitter_feed(Splitter *splitter, const void *data, size_t size, BlockHandler *handle,
                     void *context);

/** The start of a metadata record, which says what events with this id are. */
typedef struct {
    uint32_t id, event_id;
    bool is_rundown;
} EventIdentity;

Error *event_identity_read(Cursor record, EventIdentity *ret);

typedef Error *RecordHandler(void *context, const EventHeader *event, Cursor payload);

/** Calls `handle` for each event of an event block, or each record of a metadata block. */
Error *block_for_each_event(const Block *block, RecordHandler *handle, void *context);
