/* Encodes nettrace blocks and events: the inverse of framing.h. */
#pragma once

#include "lib/dotnet/framing.h"

/** Appends a whole block object. `offset` is where `out` begins in the file. */
void append_block(GByteArray *out, uint64_t offset, BlockKind kind, Cursor payload);

/** Appends the time of day, the clock and the pointer size, as trace_clock_read reads them. */
void append_trace_clock(GByteArray *out, const TraceHeader *header);

/** Appends the NETTRACE_HEADER_BYTES that begin a stream of version 4. */
void append_trace_header(GByteArray *out, const TraceHeader *header);

/** Appends a sequence point that vouches for no thread, as append_block does. */
void append_sequence_point(GByteArray *out, uint64_t offset, int64_t ticks);

/** Appends UTF-8 `text` as NUL-terminated UTF-16. Invalid bytes are replaced. */
void append_utf16(GByteArray *out, const char *text);

/* A type of event in version 4, whose UInt64 fields are followed by at most one string. */
typedef struct {
    const char *provider, *name;
    uint32_t event_id, version;
    const char *const *numbers; /* ends with NULL; may be NULL */
    const char *string;
} PlainType;

/** Appends its metadata record, without the leading id. */
void append_plain_type(GByteArray *record, const PlainType *type);

static inline Cursor cursor_over_array(const GByteArray *bytes)
{
    return cursor_over(bytes->data, bytes->len, 0);
}

/* Builds the payload of one event or metadata block. */
typedef struct {
    GByteArray *bytes;
    EventHeader previous;
    uint32_t count;
    int64_t first_ticks, last_ticks;
    uint8_t activity[GUID_BYTES], related_activity[GUID_BYTES]; /* the previous event's */
} EventEncoder;

EventEncoder *event_encoder_new(void);
void event_encoder_free(EventEncoder *encoder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventEncoder, event_encoder_free)

/**
 * A metadata record has a header of zeros. An event has activities or version 6's labels, and not
 * both. The payload's size is taken from `payload`.
 */
void event_encoder_add(EventEncoder *encoder, const EventHeader *event, Cursor payload);

/** Completes the payload in `bytes`, which the caller takes and empties before the next event. */
void event_encoder_seal(EventEncoder *encoder);

/** Appends the block as append_block does, unless it has no events, and starts the next. */
void event_encoder_flush(EventEncoder *encoder, GByteArray *out, uint64_t offset, BlockKind kind);
