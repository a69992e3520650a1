#include "lib/dotnet/trace_file.h"

#include <unistd.h>

#include "lib/base/json.h"
#include "lib/dotnet/code_events.h"
#include "lib/dotnet/spare_rundown.h"

Error *trace_file_append(TraceFile *file, const GByteArray *bytes)
{
    for (size_t done = 0; done < bytes->len;) {
        ssize_t written = TEMP_FAILURE_RETRY(
            pwrite(file->fd, bytes->data + done, bytes->len - done, file->size + done));
        if (written < 0)
            return error_errno("writing the capture");
        done += written;
    }
    file->size += bytes->len;
    return NULL;
}

void trace_file_encode(TraceFile *file, EventEncoder *events, uint32_t metadata_id, int64_t ticks,
                       Cursor payload)
{
    file->latest_ticks = MAX(file->latest_ticks, ticks);
    file->has_events |= metadata_id == METADATA_PROC_COUNTERS;
    /* Not marked as sorted, so a reader merges it with the runtime's events around it. */
    EventHeader event = {
        .metadata_id = metadata_id,
        .sequence = ++file->sequence,
        .thread_id = AGENT_THREAD_ID,
        .capture_thread_id = AGENT_THREAD_ID,
        .ticks = file->latest_ticks,
    };
    event_encoder_add(events, &event, payload);
}

int64_t block_latest_ticks(const Block *block)
{
    Cursor in = block->payload;
    if (block->kind == BLOCK_SEQUENCE_POINT)
        return (int64_t)cursor_u64(&in);
    return block->kind == BLOCK_EVENTS ? event_block_header_read(&in).last_ticks : INT64_MIN;
}

static Error *note_metadata(void *context, const EventHeader *event, Cursor record)
{
    TraceFile *file = context;
    EventIdentity identity;
    TRY(event_identity_read(record, &identity));
    if (identity.id >= METADATA_START)
        return error_new(ERROR_LIMIT, "the trace has %d or more kinds of events", METADATA_START);
    /* A kind of event is described just before its first use. */
    file->has_rundown |= identity.is_rundown && identity.event_id == RUNDOWN_COMPLETE;
    return NULL;
}

static Error *note_event(void *context, const EventHeader *event, Cursor payload)
{
    TraceFile *file = context;
    if (event->metadata_id >= METADATA_START || event->capture_thread_id == AGENT_THREAD_ID)
        return error_new(ERROR_BAD_DATA, "an event of the runtime's poses as the agent's");
    file->has_events = true;
    file->latest_ticks = MAX(file->latest_ticks, event->ticks);
    return NULL;
}

Error *trace_file_note_block(TraceFile *file, const Block *block)
{
    file->latest_ticks = MAX(file->latest_ticks, block_latest_ticks(block));
    if (block->kind == BLOCK_METADATA)
        return block_for_each_event(block, note_metadata, file);
    return block->kind == BLOCK_EVENTS ? block_for_each_event(block, note_event, file) : NULL;
}

/* Reads the file's blocks up to the offset `end`. */
static Error *read_back(int fd, uint64_t end, Splitter *splitter, BlockHandler *handle,
                        void *context)
{
    uint8_t chunk[32 * 1024];
    for (uint64_t offset = 0; offset < end;) {
        ssize_t size =
            TEMP_FAILURE_RETRY(pread(fd, chunk, MIN(sizeof(chunk), end - offset), offset));
        if (size < 0)
            return error_errno("reading the capture back");
        if (size == 0)
            break;
        TRY(splitter_feed(splitter, chunk, size, handle, context));
        offset += size;
    }
    return NULL;
}

typedef struct {
    TraceFile *file;
    EventEncoder *metadata, *events;
} Splice;

static void splice_record(void *context, uint8_t type, bool is_metadata, Cursor record)
{
    Splice *splice = context;
    uint32_t id = METADATA_SPLICED_RUNDOWN + type;
    if (!is_metadata) {
        trace_file_encode(splice->file, splice->events, id, INT64_MIN, record);
        return;
    }
    g_autoptr(GByteArray) renumbered = g_byte_array_new();
    append_little_endian(renumbered, id, 4);
    g_byte_array_append(renumbered, record.at, cursor_left(&record));
    event_encoder_add(splice->metadata, &(EventHeader){0}, cursor_over_array(renumbered));
}

static Error *splice_piece(void *context, const EventHeader *event, Cursor payload)
{
    TraceFile *file = context;
    if (event->metadata_id != METADATA_SPARE_RUNDOWN)
        return NULL;
    TraceFile after = *file;
    g_autoptr(EventEncoder) metadata = event_encoder_new();
    g_autoptr(EventEncoder) events = event_encoder_new();
    TRY(spare_rundown_unpack(payload, splice_record, &(Splice){&after, metadata, events}));

    g_autoptr(GByteArray) out = g_byte_array_new();
    event_encoder_flush(metadata, out, file->size, BLOCK_METADATA);
    event_encoder_flush(events, out, file->size, BLOCK_EVENTS);
    TRY(trace_file_append(&after, out));
    *file = after;
    return NULL;
}

static Error *splice_block(void *context, const Block *block)
{
    return block->kind == BLOCK_EVENTS ? block_for_each_event(block, splice_piece, context) : NULL;
}

/* Makes readers deliver the events that they hold for sorting. */
static void settle_events(TraceFile *file, GByteArray *out)
{
    file->latest_ticks += file->latest_ticks < INT64_MAX;
    append_sequence_point(out, file->size, file->latest_ticks);
}

static Error *splice_spare_rundown(TraceFile *file)
{
    g_autoptr(GByteArray) out = g_byte_array_new();
    settle_events(file, out);
    TRY(trace_file_append(file, out));
    g_autoptr(Splitter) splitter = splitter_new();
    return read_back(file->fd, file->spare_end, splitter, splice_block, file);
}

Error *trace_file_close(TraceFile *file, const char *reason)
{
    /* Samples without names are still worth keeping, so a failed splice is only undone. */
    TraceFile spliced = *file;
    g_autoptr(Error) unnamed =
        file->has_rundown || !file->spare_end ? NULL : splice_spare_rundown(&spliced);
    if (!unnamed)
        *file = spliced;

    g_autoptr(json_t) end = json_pack("{sb so}", "complete", !reason, "reason", json_text(reason));
    g_autofree char *text = json_to_text(end);
    g_autoptr(GByteArray) payload = g_byte_array_new();
    append_utf16(payload, text);
    g_autoptr(EventEncoder) events = event_encoder_new();
    trace_file_encode(file, events, METADATA_END, INT64_MIN, cursor_over_array(payload));

    g_autoptr(GByteArray) out = g_byte_array_new();
    event_encoder_flush(events, out, file->size, BLOCK_EVENTS);
    settle_events(file, out);
    append_little_endian(out, TAG_NULL, 1);
    TRY(trace_file_append(file, out));
    /* Last, because it also gives up the room that was set aside for closing. */
    return ftruncate(file->fd, file->size) < 0 ? error_errno("ending the capture") : NULL;
}

typedef struct {
    TraceFile file;
    bool closing; /* an earlier attempt to close began here, and is done over */
} Recovery;

typedef struct {
    uint32_t metadata_id, sequence;
} LastRecord;

static Error *find_last_record(void *context, const EventHeader *event, Cursor payload)
{
    *(LastRecord *)context =
        (LastRecord){event->metadata_id ?: cursor_u32(&payload), event->sequence};
    return NULL;
}

static Error *recover_block(void *context, const Block *block)
{
    Recovery *recovery = context;
    LastRecord last = {0};
    if (block->kind == BLOCK_EVENTS || block->kind == BLOCK_METADATA)
        TRY(block_for_each_event(block, find_last_record, &last));
    recovery->closing |= last.metadata_id >= METADATA_SPLICED_RUNDOWN ||
                         (last.metadata_id == METADATA_END && block->kind == BLOCK_EVENTS);
    if (recovery->closing)
        return NULL;

    TraceFile file = recovery->file;
    if (last.metadata_id < METADATA_START) {
        TRY(trace_file_note_block(&file, block));
    } else if (block->kind == BLOCK_EVENTS) {
        file.sequence = last.sequence;
        file.latest_ticks = MAX(file.latest_ticks, block_latest_ticks(block));
        file.has_events |= last.metadata_id == METADATA_PROC_COUNTERS;
        if (last.metadata_id == METADATA_SPARE_RUNDOWN)
            file.spare_end = block->end_offset;
    }
    file.size = block->end_offset;
    recovery->file = file;
    return NULL;
}

Error *trace_file_recover(int fd, TraceFile *ret, bool *ret_closed)
{
    Recovery recovery = {.file.fd = fd};
    g_autoptr(Splitter) splitter = splitter_new();
    /* A crash of the host can leave anything after the last good block. */
    g_autoptr(Error) error = read_back(fd, UINT64_MAX, splitter, recover_block, &recovery);
    if (error && error->code != ERROR_BAD_DATA && error->code != ERROR_LIMIT)
        return g_steal_pointer(&error);
    *ret = recovery.file;
    *ret_closed = splitter->ended && recovery.closing;
    return NULL;
}
