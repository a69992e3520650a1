#include "lib/dotnet/encoder.h"

enum { BLOCK_VERSION = 2 };

void append_block(GByteArray *out, uint64_t offset, BlockKind kind, Cursor payload)
{
    const char *name = block_kind_name(kind);
    g_byte_array_append(out, (const uint8_t[]){TAG_BEGIN_OBJECT, TAG_BEGIN_OBJECT, TAG_NULL}, 3);
    append_little_endian(out, BLOCK_VERSION, 4);
    append_little_endian(out, BLOCK_VERSION, 4); /* the oldest reader */
    append_little_endian(out, strlen(name), 4);
    g_byte_array_append(out, (const uint8_t *)name, strlen(name));
    append_little_endian(out, TAG_END_OBJECT, 1);
    append_little_endian(out, cursor_left(&payload), 4);
    append_little_endian(out, 0, -(offset + out->len) % 4);
    g_byte_array_append(out, payload.at, cursor_left(&payload));
    append_little_endian(out, TAG_END_OBJECT, 1);
}

void append_utf16(GByteArray *out, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autofree gunichar2 *units = g_utf8_to_utf16(valid, -1, NULL, NULL, NULL);
    for (const gunichar2 *unit = units; *unit; unit++)
        append_little_endian(out, *unit, 2);
    append_little_endian(out, 0, 2);
}

EventEncoder *event_encoder_new(void)
{
    EventEncoder *encoder = g_new0(EventEncoder, 1);
    encoder->bytes = g_byte_array_new();
    return encoder;
}

void event_encoder_free(EventEncoder *encoder)
{
    if (!encoder)
        return;
    g_byte_array_unref(encoder->bytes);
    g_free(encoder);
}

static uint8_t header_flags(const EventHeader *event, const EventHeader *previous, size_t size)
{
    bool same_writer = event->capture_thread_id == previous->capture_thread_id &&
                       event->processor == previous->processor &&
                       event->sequence == previous->sequence + (event->metadata_id != 0);
    return (event->metadata_id != previous->metadata_id ? EVENT_HAS_METADATA_ID : 0) |
           (same_writer ? 0 : EVENT_HAS_CAPTURE_THREAD) |
           (event->thread_id != previous->thread_id ? EVENT_HAS_THREAD : 0) |
           (event->stack_id != previous->stack_id ? EVENT_HAS_STACK_ID : 0) |
           (event->labels_id != previous->labels_id ? EVENT_HAS_ACTIVITY : 0) |
           (event->sorted ? EVENT_IS_SORTED : 0) |
           (size != previous->payload_size ? EVENT_HAS_PAYLOAD_SIZE : 0);
}

void event_encoder_add(EventEncoder *encoder, const EventHeader *event, Cursor payload)
{
    GByteArray *out = encoder->bytes;
    if (encoder->count++ == 0) {
        append_little_endian(out, EVENT_BLOCK_HEADER_BYTES, 2);
        append_little_endian(out, EVENT_BLOCK_COMPRESSED, 2);
        append_little_endian(out, event->ticks, 8);
        append_little_endian(out, 0, 8); /* the last timestamp, once it is known */
    }
    const EventHeader *previous = &encoder->previous;
    size_t size = cursor_left(&payload);
    uint8_t flags = header_flags(event, previous, size);
    append_little_endian(out, flags, 1);
    if (flags & EVENT_HAS_METADATA_ID)
        append_varint(out, event->metadata_id);
    if (flags & EVENT_HAS_CAPTURE_THREAD) {
        append_varint(out, event->sequence - previous->sequence - 1);
        append_varint(out, event->capture_thread_id);
        append_varint(out, event->processor);
    }
    if (flags & EVENT_HAS_THREAD)
        append_varint(out, event->thread_id);
    if (flags & EVENT_HAS_STACK_ID)
        append_varint(out, event->stack_id);
    append_varint(out, (uint64_t)event->ticks - (uint64_t)previous->ticks);
    if (flags & EVENT_HAS_ACTIVITY)
        append_varint(out, event->labels_id);
    if (flags & EVENT_HAS_PAYLOAD_SIZE)
        append_varint(out, size);
    g_byte_array_append(out, payload.at, size);

    encoder->previous = *event;
    encoder->previous.payload_size = size;
}

void event_encoder_seal(EventEncoder *encoder)
{
    uint64_t last = htole64(encoder->previous.ticks);
    if (encoder->count > 0)
        memcpy(encoder->bytes->data + EVENT_BLOCK_HEADER_BYTES - sizeof(last), &last, sizeof(last));
    *encoder = (EventEncoder){.bytes = encoder->bytes};
}

void event_encoder_flush(EventEncoder *encoder, GByteArray *out, uint64_t offset, BlockKind kind)
{
    if (encoder->count == 0)
        return;
    event_encoder_seal(encoder);
    append_block(out, offset, kind, cursor_over_array(encoder->bytes));
    g_byte_array_set_size(encoder->bytes, 0);
}
