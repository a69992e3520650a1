/* Encodes nettrace blocks and events: the inverse of framing.h. */
#pragma once

#include "lib/dotnet/framing.h"

/** Appends a whole block object. `offset` is where `out` begins in the file. */
void append_block(GByteArray *out, uint64_t offset, BlockKind kind, Cursor payload);

/** Appends UTF-8 `text` as NUL-terminated UTF-16. Invalid bytes are replaced. */
void append_utf16(GByteArray *out, const char *text);

static inline Cursor cursor_over_array(const GByteArray *bytes)
{
    return cursor_over(bytes->data, bytes->len, 0);
}

/* Builds the payload of one event or metadata block. */
typedef struct {
    GByteArray *bytes;
    EventHeader previous;
    uint32_t count;
} EventEncoder;

EventEncoder *event_encoder_new(void);
void event_encoder_free(EventEncoder *encoder);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventEncoder, event_encoder_free)

/**
 * Events must come in order of time. A metadata record has a header of zeros. Activities are left
 * out, but for version 6's labels, and the payload's size is taken from `payload`.
 */
void event_encoder_add(EventEncoder *encoder, const EventHeader *event, Cursor payload);

/** Completes the payload in `bytes`, which the caller takes and empties before the next event. */
void event_encoder_seal(EventEncoder *encoder);

/** Appends the block as append_block does, unless it has no events, and starts the next. */
void event_encoder_flush(EventEncoder *encoder, GByteArray *out, uint64_t offset, BlockKind kind);
