#include "lib/dotnet/framing.h"

#include <inttypes.h>

enum { MAX_TYPE_NAME = 64, NEWEST_TRACE_VERSION = 5, NEWEST_BLOCK_VERSION = 2 };

static const char *const block_names[] = {
    [BLOCK_EVENTS] = "EventBlock", [BLOCK_METADATA] = "MetadataBlock",
    [BLOCK_STACKS] = "StackBlock", [BLOCK_SEQUENCE_POINT] = "SPBlock",
    [BLOCK_UNKNOWN] = NULL,
};

typedef struct {
    uint32_t minimum_reader;
    Cursor name;
} ObjectType;

static bool holds_text(Cursor bytes, const char *text)
{
    return cursor_left(&bytes) == strlen(text) && memcmp(bytes.at, text, strlen(text)) == 0;
}

static Error *expect_tag(Cursor *in, uint8_t wanted, const char *what)
{
    uint64_t offset = cursor_offset(in);
    uint8_t tag = cursor_u8(in);
    if (cursor_failed(in))
        return cursor_error(in, what);
    if (tag != wanted)
        return error_new(ERROR_BAD_DATA, "%s: expected tag %u at offset %" PRIu64 ", found %u",
                         what, wanted, offset, tag);
    return NULL;
}

static Error *object_opening_read(Cursor *in, ObjectType *ret)
{
    static const char what[] = "start of an object";
    TRY(expect_tag(in, TAG_BEGIN_OBJECT, what));
    TRY(expect_tag(in, TAG_BEGIN_OBJECT, what));
    TRY(expect_tag(in, TAG_NULL, what));
    cursor_bytes(in, 4); /* the writer's version does not limit readers */
    ret->minimum_reader = cursor_u32(in);
    uint32_t length = cursor_u32(in);
    if (length > MAX_TYPE_NAME)
        return error_new(ERROR_BAD_DATA, "the type name at offset %" PRIu64 " claims %u bytes",
                         cursor_offset(in), length);
    ret->name = cursor_sub(in, length);
    return expect_tag(in, TAG_END_OBJECT, what);
}

static int64_t system_time_read(Cursor *in)
{
    enum { YEAR, MONTH, WEEKDAY, DAY, HOUR, MINUTE, SECOND, MILLISECOND, FIELDS };
    int field[FIELDS];
    for (int i = 0; i < FIELDS; i++)
        field[i] = cursor_u16(in);
    g_autoptr(GDateTime) time = g_date_time_new_utc(field[YEAR], field[MONTH], field[DAY],
                                                    field[HOUR], field[MINUTE], field[SECOND]);
    return time ? g_date_time_to_unix(time) * G_USEC_PER_SEC + field[MILLISECOND] * 1000 : 0;
}

Error *trace_clock_read(Cursor *in, TraceHeader *header)
{
    header->sync_unix_us = system_time_read(in);
    header->sync_ticks = (int64_t)cursor_u64(in);
    header->ticks_per_second = (int64_t)cursor_u64(in);
    header->pointer_size = cursor_u32(in);
    if (cursor_failed(in))
        return cursor_error(in, "nettrace header");
    if (header->pointer_size != 4 && header->pointer_size != 8)
        return error_new(ERROR_BAD_DATA, "the nettrace header gives pointers %u bytes",
                         header->pointer_size);
    if (header->ticks_per_second <= 0)
        return error_new(ERROR_BAD_DATA, "the nettrace header gives no clock frequency");
    return NULL;
}

Error *trace_header_read(Cursor *in, TraceHeader *ret)
{
    Cursor magic = cursor_sub(in, strlen(NETTRACE_MAGIC));
    uint32_t length = cursor_u32(in);
    Cursor serializer = cursor_sub(in, strlen(NETTRACE_SERIALIZER));
    if (cursor_failed(in))
        return cursor_error(in, "nettrace header");
    if (!holds_text(magic, NETTRACE_MAGIC) || length != strlen(NETTRACE_SERIALIZER) ||
        !holds_text(serializer, NETTRACE_SERIALIZER))
        return error_new(ERROR_BAD_DATA, "no nettrace header of version 4 or 5 at offset 0");

    ObjectType type = {0};
    TRY(object_opening_read(in, &type));
    if (!holds_text(type.name, "Trace"))
        return error_new(ERROR_BAD_DATA, "the first object of the nettrace is not its header");
    if (type.minimum_reader > NEWEST_TRACE_VERSION)
        return error_new(ERROR_BAD_DATA, "the nettrace needs a reader of version %u",
                         type.minimum_reader);

    TraceHeader header = {0};
    TRY(trace_clock_read(in, &header));
    header.pid = cursor_u32(in);
    header.processors = cursor_u32(in);
    header.sample_interval_ns = cursor_u32(in);
    TRY(expect_tag(in, TAG_END_OBJECT, "nettrace header"));
    *ret = header;
    return NULL;
}

static void skip_padding(Cursor *in)
{
    cursor_bytes(in, -cursor_offset(in) % 4);
}

Error *block_opening_read(Cursor *in, BlockOpening *ret)
{
    uint64_t offset = cursor_offset(in);
    if (cursor_more(in) && *in->at == TAG_NULL) {
        cursor_bytes(in, 1);
        *ret = (BlockOpening){.kind = BLOCK_END};
        return NULL;
    }
    ObjectType type = {0};
    TRY(object_opening_read(in, &type));
    uint32_t size = cursor_u32(in);
    skip_padding(in);
    if (cursor_failed(in))
        return cursor_error(in, "start of a block");
    if (size > MAX_BLOCK_BYTES)
        return error_new(ERROR_LIMIT,
                         "the block at offset %" PRIu64 " claims %u bytes; the limit is %d", offset,
                         size, MAX_BLOCK_BYTES);

    BlockKind kind = BLOCK_EVENTS;
    while (kind < BLOCK_UNKNOWN && !holds_text(type.name, block_names[kind]))
        kind++;
    if (kind != BLOCK_UNKNOWN && type.minimum_reader > NEWEST_BLOCK_VERSION)
        return error_new(ERROR_BAD_DATA,
                         "the %s at offset %" PRIu64 " needs a reader of version %u",
                         block_names[kind], offset, type.minimum_reader);
    *ret = (BlockOpening){kind, size};
    return NULL;
}

Error *block_closing_read(Cursor *in)
{
    return expect_tag(in, TAG_END_OBJECT, "end of a block");
}

const char *block_kind_name(BlockKind kind)
{
    return block_names[kind];
}

EventBlockHeader event_block_header_read(Cursor *in)
{
    uint16_t size = cursor_u16(in);
    EventBlockHeader header = {.compressed = cursor_u16(in) & EVENT_BLOCK_COMPRESSED};
    header.first_ticks = (int64_t)cursor_u64(in);
    header.last_ticks = (int64_t)cursor_u64(in);
    if (size < EVENT_BLOCK_HEADER_BYTES)
        cursor_fail(in, 0);
    else
        cursor_bytes(in, size - EVENT_BLOCK_HEADER_BYTES);
    return header;
}

Cursor event_read_uncompressed(Cursor *in, bool version_6, EventHeader *event)
{
    cursor_bytes(in, 4); /* the event's size repeats what the payload's size says */
    uint32_t id_and_flag = cursor_u32(in);
    event->metadata_id = id_and_flag & INT32_MAX;
    event->sorted = id_and_flag >> 31;
    event->sequence = cursor_u32(in);
    event->thread_id = cursor_u64(in);
    event->capture_thread_id = cursor_u64(in);
    event->processor = cursor_u32(in);
    event->stack_id = cursor_u32(in);
    event->ticks = (int64_t)cursor_u64(in);
    if (version_6) {
        event->labels_id = cursor_u32(in);
    } else {
        event->activity = cursor_bytes(in, GUID_BYTES);
        event->related_activity = cursor_bytes(in, GUID_BYTES);
    }
    event->payload_size = cursor_u32(in);
    Cursor payload = cursor_sub(in, event->payload_size);
    if (cursor_more(in) && !version_6)
        skip_padding(in);
    return payload;
}
