/*
 * The framing of nettrace versions 4 and 5, shared by the reader and the writer: the stream's
 * header, the object around each block, and event headers. Cursors must know their offset in the
 * file, because padding depends on it. When a function fails and cursor_failed(in), the data only
 * ran out; otherwise it is malformed.
 */
#pragma once

#include "lib/base/cursor.h"

#define NETTRACE_MAGIC "Nettrace"
#define NETTRACE_SERIALIZER "!FastSerialization.1"

enum {
    NETTRACE_HEADER_BYTES = 102,
    MAX_BLOCK_OPENING_BYTES = 87,       /* enough input for block_opening_read */
    MAX_BLOCK_BYTES = 16 * 1024 * 1024, /* runtimes write up to 100 KiB */
};

enum { TAG_NULL = 1, TAG_BEGIN_OBJECT = 5, TAG_END_OBJECT = 6 };

typedef struct {
    int64_t sync_unix_us; /* the time of day at sync_ticks; 0 when it is no valid date */
    int64_t sync_ticks, ticks_per_second;
    uint32_t pointer_size, pid, processors, sample_interval_ns;
} TraceHeader;

/** Makes a trace whose clock counts nanoseconds start at another time. */
static inline void trace_header_move(TraceHeader *header, int64_t start_ns)
{
    header->sync_unix_us += (start_ns - header->sync_ticks) / 1000;
    header->sync_ticks = start_ns;
}

/** Reads the clock and the pointer size, which every version lays out alike. */
Error *trace_clock_read(Cursor *in, TraceHeader *header);

/** Reads the first NETTRACE_HEADER_BYTES of a stream. */
Error *trace_header_read(Cursor *in, TraceHeader *ret);

typedef enum {
    BLOCK_END, /* the tag that ends the stream; it has no payload and no closing */
    BLOCK_EVENTS,
    BLOCK_METADATA,
    BLOCK_STACKS,
    BLOCK_SEQUENCE_POINT,
    BLOCK_UNKNOWN,
} BlockKind;

typedef struct {
    BlockKind kind;
    uint32_t size; /* of the payload, which one TAG_END_OBJECT follows */
} BlockOpening;

/** Reads up to the first byte of the block's payload. */
Error *block_opening_read(Cursor *in, BlockOpening *ret);

/** Reads the tag after a payload. */
Error *block_closing_read(Cursor *in);

/** The type name in the stream, for the kinds that have one. */
const char *block_kind_name(BlockKind kind);

/** What starts the payload of an event or metadata block. */
typedef struct {
    bool compressed;
    int64_t first_ticks, last_ticks;
} EventBlockHeader;

enum { EVENT_BLOCK_HEADER_BYTES = 20, EVENT_BLOCK_COMPRESSED = 1, GUID_BYTES = 16 };

/** Check cursor_failed(in) afterwards. */
EventBlockHeader event_block_header_read(Cursor *in);

/* Which fields a compressed header holds; the others repeat the previous event's. */
enum {
    EVENT_HAS_METADATA_ID = 1,
    EVENT_HAS_CAPTURE_THREAD = 2,
    EVENT_HAS_THREAD = 4,
    EVENT_HAS_STACK_ID = 8,
    EVENT_HAS_ACTIVITY = 16,
    EVENT_HAS_RELATED_ACTIVITY = 32,
    EVENT_IS_SORTED = 64,
    EVENT_HAS_PAYLOAD_SIZE = 128,
};

typedef struct {
    uint32_t metadata_id, sequence, processor, stack_id, payload_size;
    uint32_t labels_id; /* version 6 */
    uint64_t thread_id, capture_thread_id;
    int64_t ticks;
    const uint8_t *activity, *related_activity; /* GUID_BYTES inside the block; NULL is all zero */
    bool sorted;                                /* no later event in the file is older */
} EventHeader;

/** Use event_read. */
Cursor event_read_uncompressed(Cursor *in, bool version_6, EventHeader *event);

/** Use event_read. Version 6 has the id of a label list where the activity was. */
static inline Cursor event_read_compressed(Cursor *in, bool version_6, EventHeader *event)
{
    uint8_t flags = cursor_u8(in);
    if (flags & EVENT_HAS_METADATA_ID)
        event->metadata_id = cursor_varint(in);
    if (flags & EVENT_HAS_CAPTURE_THREAD) {
        event->sequence += cursor_varint(in);
        event->capture_thread_id = cursor_varint(in);
        event->processor = cursor_varint(in);
    }
    event->sequence += version_6 || event->metadata_id != 0;
    if (flags & EVENT_HAS_THREAD)
        event->thread_id = cursor_varint(in);
    if (flags & EVENT_HAS_STACK_ID)
        event->stack_id = cursor_varint(in);
    event->ticks = (int64_t)((uint64_t)event->ticks + cursor_varint(in)); /* wraps to go back */
    if (flags & EVENT_HAS_ACTIVITY && version_6)
        event->labels_id = cursor_varint(in);
    else if (flags & EVENT_HAS_ACTIVITY)
        event->activity = cursor_bytes(in, GUID_BYTES);
    if (flags & EVENT_HAS_RELATED_ACTIVITY && !version_6)
        event->related_activity = cursor_bytes(in, GUID_BYTES);
    event->sorted = flags & EVENT_IS_SORTED;
    if (flags & EVENT_HAS_PAYLOAD_SIZE)
        event->payload_size = cursor_varint(in);
    return cursor_sub(in, event->payload_size);
}

/**
 * Reads one event and gives a cursor over its payload. `event` holds the previous header of the
 * block, and starts as zeros. Check cursor_failed(in) afterwards.
 */
static inline Cursor event_read(Cursor *in, bool compressed, EventHeader *event)
{
    return compressed ? event_read_compressed(in, false, event)
                      : event_read_uncompressed(in, false, event);
}
