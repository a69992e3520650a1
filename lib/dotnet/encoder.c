#include "lib/dotnet/encoder.h"

#include "lib/dotnet/schema.h"
#include "lib/spec/catalogue.h"

enum { BLOCK_VERSION = 2, TRACE_VERSION = 4 };

static void append_object_opening(GByteArray *out, const char *name, uint32_t version)
{
    g_byte_array_append(out, (const uint8_t[]){TAG_BEGIN_OBJECT, TAG_BEGIN_OBJECT, TAG_NULL}, 3);
    append_little_endian(out, version, 4);
    append_little_endian(out, version, 4); /* the oldest reader */
    append_little_endian(out, strlen(name), 4);
    g_byte_array_append(out, (const uint8_t *)name, strlen(name));
    append_little_endian(out, TAG_END_OBJECT, 1);
}

void append_block(GByteArray *out, uint64_t offset, BlockKind kind, Cursor payload)
{
    append_object_opening(out, block_kind_name(kind), BLOCK_VERSION);
    append_little_endian(out, cursor_left(&payload), 4);
    append_little_endian(out, 0, -(offset + out->len) % 4);
    g_byte_array_append(out, payload.at, cursor_left(&payload));
    append_little_endian(out, TAG_END_OBJECT, 1);
}

static void append_date(GByteArray *out, int64_t unix_us)
{
    g_autoptr(GDateTime) date = g_date_time_new_from_unix_utc(unix_us / G_USEC_PER_SEC);
    int parts[] = {
        g_date_time_get_year(date),
        g_date_time_get_month(date),
        g_date_time_get_day_of_week(date) % 7,
        g_date_time_get_day_of_month(date),
        g_date_time_get_hour(date),
        g_date_time_get_minute(date),
        g_date_time_get_second(date),
        (int)(unix_us / 1000 % 1000),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        append_little_endian(out, parts[i], 2);
}

void append_trace_clock(GByteArray *out, const TraceHeader *header)
{
    append_date(out, header->sync_unix_us);
    append_little_endian(out, header->sync_ticks, 8);
    append_little_endian(out, header->ticks_per_second, 8);
    append_little_endian(out, header->pointer_size, 4);
}

void append_trace_header(GByteArray *out, const TraceHeader *header)
{
    g_byte_array_append(out, (const uint8_t *)NETTRACE_MAGIC, strlen(NETTRACE_MAGIC));
    append_little_endian(out, strlen(NETTRACE_SERIALIZER), 4);
    g_byte_array_append(out, (const uint8_t *)NETTRACE_SERIALIZER, strlen(NETTRACE_SERIALIZER));
    append_object_opening(out, "Trace", TRACE_VERSION);
    append_trace_clock(out, header);
    append_little_endian(out, header->pid, 4);
    append_little_endian(out, header->processors, 4);
    append_little_endian(out, header->sample_interval_ns, 4);
    append_little_endian(out, TAG_END_OBJECT, 1);
}

void append_sequence_point(GByteArray *out, uint64_t offset, int64_t ticks)
{
    g_autoptr(GByteArray) point = g_byte_array_new();
    append_little_endian(point, ticks, 8);
    append_little_endian(point, 0, 4);
    append_block(out, offset, BLOCK_SEQUENCE_POINT, cursor_over_array(point));
}

void append_utf16(GByteArray *out, const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    g_autofree gunichar2 *units = g_utf8_to_utf16(valid, -1, NULL, NULL, NULL);
    for (const gunichar2 *unit = units; *unit; unit++)
        append_little_endian(out, *unit, 2);
    append_little_endian(out, 0, 2);
}

static void append_field(GByteArray *record, uint32_t type, const char *name)
{
    append_little_endian(record, type, 4);
    append_utf16(record, name);
}

void append_plain_type(GByteArray *record, const PlainType *type)
{
    append_utf16(record, type->provider);
    append_little_endian(record, type->event_id, 4);
    append_utf16(record, type->name);
    append_little_endian(record, 0, 8); /* keywords */
    append_little_endian(record, type->version, 4);
    append_little_endian(record, LEVEL_INFORMATIONAL, 4);
    uint32_t numbers = type->numbers ? g_strv_length((char **)type->numbers) : 0;
    append_little_endian(record, numbers + (type->string != NULL), 4);
    for (uint32_t i = 0; i < numbers; i++)
        append_field(record, FIELD_UINT_64, type->numbers[i]);
    if (type->string)
        append_field(record, FIELD_UTF16_TEXT, type->string);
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

/* Tells whether `guid`, where NULL is all zero, differs from what `kept` held. */
static bool keep_guid(uint8_t *kept, const uint8_t *guid)
{
    static const uint8_t zero[GUID_BYTES];
    bool differs = memcmp(kept, guid ?: zero, GUID_BYTES) != 0;
    if (differs)
        memcpy(kept, guid ?: zero, GUID_BYTES);
    return differs;
}

void event_encoder_add(EventEncoder *encoder, const EventHeader *event, Cursor payload)
{
    GByteArray *out = encoder->bytes;
    if (encoder->count++ == 0) {
        append_little_endian(out, EVENT_BLOCK_HEADER_BYTES, 2);
        append_little_endian(out, EVENT_BLOCK_COMPRESSED, 2);
        g_byte_array_set_size(out, EVENT_BLOCK_HEADER_BYTES); /* its times come once known */
        encoder->first_ticks = encoder->last_ticks = event->ticks;
    }
    encoder->first_ticks = MIN(encoder->first_ticks, event->ticks);
    encoder->last_ticks = MAX(encoder->last_ticks, event->ticks);
    bool has_activity = keep_guid(encoder->activity, event->activity);
    bool has_related = keep_guid(encoder->related_activity, event->related_activity);
    const EventHeader *previous = &encoder->previous;
    size_t size = cursor_left(&payload);
    uint8_t flags = header_flags(event, previous, size) | (has_activity ? EVENT_HAS_ACTIVITY : 0) |
                    (has_related ? EVENT_HAS_RELATED_ACTIVITY : 0);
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
    if (has_activity)
        g_byte_array_append(out, encoder->activity, GUID_BYTES);
    else if (flags & EVENT_HAS_ACTIVITY)
        append_varint(out, event->labels_id);
    if (has_related)
        g_byte_array_append(out, encoder->related_activity, GUID_BYTES);
    if (flags & EVENT_HAS_PAYLOAD_SIZE)
        append_varint(out, size);
    g_byte_array_append(out, payload.at, size);

    encoder->previous = *event;
    encoder->previous.payload_size = size;
}

void event_encoder_seal(EventEncoder *encoder)
{
    uint64_t times[] = {htole64(encoder->first_ticks), htole64(encoder->last_ticks)};
    if (encoder->count > 0)
        memcpy(encoder->bytes->data + EVENT_BLOCK_HEADER_BYTES - sizeof(times), times,
               sizeof(times));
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
