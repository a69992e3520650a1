#include "lib/dotnet/writer.h"

#include <errno.h>
#include <fcntl.h>

#include "lib/base/units.h"
#include "lib/dotnet/agent_events.h"
#include "lib/dotnet/trace_file.h"

enum {
    CLOSING_BYTES = 8 * KIB, /* besides the spare rundown */
    MAX_HELD_BYTES = 8 * MIB,
    FULL_BLOCK_BYTES = 64 * KIB,
};

/* In each, the numbers come first and then at most one string. */
static const struct {
    const char *name;
    uint32_t id;
    const char *numbers[AGENT_PROC_COUNTER_COUNT + 1], *string;
} agent_events[] = {
    {AGENT_EVENT_START, METADATA_START, .string = "Json"},
    {AGENT_EVENT_THREAD_CPU, METADATA_THREAD_CPU, {"ThreadId", "CpuNs"}, "Name"},
    {AGENT_EVENT_PROCESS_CPU, METADATA_PROCESS_CPU, {"CpuNs"}},
    {AGENT_EVENT_END, METADATA_END, .string = "Json"},
    {AGENT_EVENT_SPARE_RUNDOWN, METADATA_SPARE_RUNDOWN},
    {AGENT_EVENT_PROC_COUNTERS, METADATA_PROC_COUNTERS, {AGENT_PROC_COUNTER_FIELDS}},
    {AGENT_EVENT_DEBUG_OUTPUT, METADATA_DEBUG_OUTPUT, .string = "Text"},
    {AGENT_EVENT_TRIGGER, METADATA_TRIGGER, .string = "Json"},
    {AGENT_EVENT_WARNING, METADATA_WARNING, .string = "Text"},
};

struct TraceWriter {
    TraceSink sink;
    TraceFile file;
    Splitter *splitter;
    char *start;
    SpareRundown *spare; /* until it is in the file */
    uint64_t closing_bytes, allocated;
    GByteArray *held;    /* our events that the stream has not reached: ticks, id, size, payload */
    GByteArray *trigger; /* held apart, since it does not come in order of time; or NULL */
    int64_t trigger_ticks;
};

TraceWriter *trace_writer_new(TraceSink sink, const json_t *start, SpareRundown *spare)
{
    TraceWriter *writer = g_new0(TraceWriter, 1);
    writer->sink = sink;
    writer->file.fd = sink.fd;
    writer->splitter = splitter_new();
    writer->start = json_to_text(start);
    writer->spare = spare;
    writer->closing_bytes = CLOSING_BYTES;
    writer->held = g_byte_array_new();
    return writer;
}

void trace_writer_free(TraceWriter *writer)
{
    if (!writer)
        return;
    splitter_free(writer->splitter);
    g_free(writer->start);
    spare_rundown_free(writer->spare);
    g_byte_array_unref(writer->held);
    g_clear_pointer(&writer->trigger, g_byte_array_unref);
    g_free(writer);
}

/* Claims disk space ahead of the writes, so that a full disk still leaves room for closing. */
static Error *make_room(TraceWriter *writer, uint64_t bytes)
{
    if (writer->sink.reserve)
        TRY(writer->sink.reserve(writer->sink.context, bytes));
    uint64_t wanted = writer->file.size + bytes + writer->closing_bytes;
    if (wanted <= writer->allocated)
        return NULL;
    if (fallocate(writer->sink.fd, FALLOC_FL_KEEP_SIZE, writer->allocated,
                  wanted - writer->allocated) < 0 &&
        (errno == ENOSPC || errno == EDQUOT)) /* some file systems cannot, and go without */
        return error_errno("writing the capture");
    writer->allocated = wanted;
    return NULL;
}

/* Writes `out`, which takes the file to the state `after`. */
static Error *commit(TraceWriter *writer, TraceFile after, const GByteArray *out)
{
    TRY(make_room(writer, out->len));
    TRY(trace_file_append(&after, out));
    writer->file = after;
    return NULL;
}

static void append_agent_metadata(GByteArray *out)
{
    g_autoptr(EventEncoder) records = event_encoder_new();
    for (size_t i = 0; i < G_N_ELEMENTS(agent_events); i++) {
        g_autoptr(GByteArray) record = g_byte_array_new();
        append_little_endian(record, agent_events[i].id, 4);
        append_plain_type(record, &(PlainType){AGENT_PROVIDER, agent_events[i].name, i + 1, 0,
                                               agent_events[i].numbers, agent_events[i].string});
        event_encoder_add(records, &(EventHeader){0}, cursor_over_array(record));
    }
    event_encoder_flush(records, out, 0, BLOCK_METADATA);
}

/* Writes one event of ours, after whatever `out` holds, at the time that the file has reached. */
static Error *write_event(TraceWriter *writer, GByteArray *out, uint32_t id, Cursor payload)
{
    TraceFile after = writer->file;
    g_autoptr(EventEncoder) events = event_encoder_new();
    trace_file_encode(&after, events, id, writer->splitter->header.sync_ticks, payload);
    event_encoder_flush(events, out, after.size, BLOCK_EVENTS);
    TRY(commit(writer, after, out));
    g_byte_array_set_size(out, 0);
    return NULL;
}

static Error *write_spare(TraceWriter *writer, const SpareRundown *spare)
{
    writer->closing_bytes = CLOSING_BYTES + spare_rundown_unpacked_bytes(spare);
    g_autoptr(GByteArray) out = g_byte_array_new();
    const GPtrArray *pieces = spare_rundown_pieces(spare);
    for (size_t i = 0; i < pieces->len; i++) {
        size_t size;
        const void *piece = g_bytes_get_data(pieces->pdata[i], &size);
        TRY(write_event(writer, out, METADATA_SPARE_RUNDOWN, cursor_over(piece, size, 0)));
        writer->file.spare_end = writer->file.size;
    }
    return NULL;
}

static Error *ensure_opening(TraceWriter *writer)
{
    if (writer->file.size > 0)
        return NULL;
    g_autoptr(GByteArray) out = g_byte_array_new(), start = g_byte_array_new();
    g_byte_array_append(out, writer->splitter->header_bytes, NETTRACE_HEADER_BYTES);
    append_agent_metadata(out);
    append_utf16(start, writer->start);
    TRY(write_event(writer, out, METADATA_START, cursor_over_array(start)));
    g_autoptr(SpareRundown) spare = g_steal_pointer(&writer->spare);
    return spare ? write_spare(writer, spare) : NULL;
}

Error *trace_writer_add_spare(TraceWriter *writer, const SpareRundown *spare)
{
    return ensure_opening(writer) ?: write_spare(writer, spare);
}

Error *trace_writer_warn(TraceWriter *writer, const char *text)
{
    g_autoptr(GByteArray) out = g_byte_array_new(), payload = g_byte_array_new();
    append_utf16(payload, text);
    return ensure_opening(writer)
               ?: write_event(writer, out, METADATA_WARNING, cursor_over_array(payload));
}

static void encode_trigger(TraceWriter *writer, TraceFile *file, EventEncoder *events,
                           int64_t until_ticks)
{
    if (!writer->trigger || writer->trigger_ticks > until_ticks)
        return;
    g_autoptr(GByteArray) payload = g_steal_pointer(&writer->trigger);
    trace_file_encode(file, events, METADATA_TRIGGER, writer->trigger_ticks,
                      cursor_over_array(payload));
}

/*
 * A sequence point promises that nothing after it is older, and nothing before it newer. So an
 * event of ours goes in just before the first block that reaches its time.
 */
static Error *write_held(TraceWriter *writer, int64_t until_ticks)
{
    TraceFile after = writer->file;
    g_autoptr(GByteArray) out = g_byte_array_new();
    g_autoptr(EventEncoder) events = event_encoder_new();
    size_t taken = 0;
    for (Cursor in = cursor_over_array(writer->held); cursor_more(&in);) {
        int64_t ticks = (int64_t)cursor_u64(&in);
        if (ticks > until_ticks)
            break;
        uint32_t id = cursor_u32(&in);
        encode_trigger(writer, &after, events, ticks);
        trace_file_encode(&after, events, id, ticks, cursor_sub(&in, cursor_u32(&in)));
        if (events->bytes->len >= FULL_BLOCK_BYTES)
            event_encoder_flush(events, out, after.size, BLOCK_EVENTS);
        taken = cursor_offset(&in);
    }
    encode_trigger(writer, &after, events, until_ticks);
    if (taken == 0 && events->count == 0)
        return NULL;
    event_encoder_flush(events, out, after.size, BLOCK_EVENTS);
    g_byte_array_remove_range(writer->held, 0, taken);
    return commit(writer, after, out);
}

Error *trace_writer_catch_up(TraceWriter *writer, int64_t ticks)
{
    return ensure_opening(writer) ?: write_held(writer, ticks);
}

static Error *copy_block(void *context, const Block *block)
{
    TraceWriter *writer = context;
    if (block->kind == BLOCK_UNKNOWN)
        return error_new(ERROR_BAD_DATA, "the runtime sent an unknown kind of block");
    TRY(trace_writer_catch_up(writer, block_latest_ticks(block)));

    TraceFile after = writer->file;
    TRY(trace_file_note_block(&after, block));
    g_autoptr(GByteArray) out = g_byte_array_new();
    append_block(out, after.size, block->kind, block->payload);
    return commit(writer, after, out);
}

Error *trace_writer_feed(TraceWriter *writer, const void *data, size_t size)
{
    return splitter_feed(writer->splitter, data, size, copy_block, writer);
}

const TraceHeader *trace_writer_header(const TraceWriter *writer)
{
    return writer->splitter->has_header ? &writer->splitter->header : NULL;
}

bool trace_writer_stream_ended(const TraceWriter *writer)
{
    return writer->splitter->ended;
}

uint64_t trace_writer_bytes(const TraceWriter *writer)
{
    return writer->file.size;
}

static void hold(TraceWriter *writer, int64_t ticks, uint32_t id, const GByteArray *payload)
{
    /* Only a stream that has stalled gets here, and CPU times are totals that catch up later. */
    if (writer->held->len > MAX_HELD_BYTES)
        return;
    append_little_endian(writer->held, ticks, 8);
    append_little_endian(writer->held, id, 4);
    append_little_endian(writer->held, payload->len, 4);
    g_byte_array_append(writer->held, payload->data, payload->len);
}

void trace_writer_add_thread_cpu(TraceWriter *writer, int64_t ticks, uint64_t thread_id,
                                 uint64_t cpu_ns, const char *name)
{
    g_autoptr(GByteArray) payload = g_byte_array_new();
    append_little_endian(payload, thread_id, 8);
    append_little_endian(payload, cpu_ns, 8);
    append_utf16(payload, name);
    hold(writer, ticks, METADATA_THREAD_CPU, payload);
}

void trace_writer_add_process_cpu(TraceWriter *writer, int64_t ticks, uint64_t cpu_ns)
{
    g_autoptr(GByteArray) payload = g_byte_array_new();
    append_little_endian(payload, cpu_ns, 8);
    hold(writer, ticks, METADATA_PROCESS_CPU, payload);
}

void trace_writer_add_proc_counters(TraceWriter *writer, int64_t ticks, const uint64_t *values)
{
    g_autoptr(GByteArray) payload = g_byte_array_new();
    for (size_t i = 0; i < AGENT_PROC_COUNTER_COUNT; i++)
        append_little_endian(payload, values[i], 8);
    hold(writer, ticks, METADATA_PROC_COUNTERS, payload);
}

void trace_writer_add_debug_output(TraceWriter *writer, int64_t ticks, const char *text)
{
    g_autoptr(GByteArray) payload = g_byte_array_new();
    append_utf16(payload, text);
    hold(writer, ticks, METADATA_DEBUG_OUTPUT, payload);
}

void trace_writer_add_trigger(TraceWriter *writer, int64_t ticks, const json_t *trigger)
{
    g_autofree char *text = json_to_text(trigger);
    writer->trigger = g_byte_array_new();
    writer->trigger_ticks = ticks;
    append_utf16(writer->trigger, text);
}

static Error *close_unless_empty(TraceFile *file, const char *reason)
{
    if (!file->has_events)
        return error_new(ERROR_NOT_FOUND, "nothing was recorded");
    return trace_file_close(file, reason);
}

/* What is still held lies after the last sample, and is dropped. */
Error *trace_writer_close(TraceWriter *writer, const char *reason)
{
    if (writer->trigger && writer->file.has_events) {
        writer->trigger_ticks = MIN(writer->trigger_ticks, writer->file.latest_ticks);
        error_free(write_held(writer, writer->trigger_ticks)); /* the rest is worth keeping */
    }
    return close_unless_empty(&writer->file, reason);
}

Error *trace_salvage(int fd, const char *reason)
{
    TraceFile file;
    bool closed = false;
    TRY(trace_file_recover(fd, &file, &closed));
    return closed ? NULL : close_unless_empty(&file, reason);
}
