#include "lib/dotnet/events.h"

#include <inttypes.h>

#include "lib/dotnet/payload.h"
#include "lib/profile/idmap.h"

enum { FLUSH_THREADS = 1, FLUSH_TYPES = 2 };
enum {
    LABEL_ACTIVITY = 1,
    LABEL_RELATED_ACTIVITY,
    LABEL_TRACE_ID,
    LABEL_SPAN_ID,
    LABEL_TEXT,
    LABEL_NUMBER,
    LABEL_OPCODE,
    LABEL_KEYWORDS,
    LABEL_LEVEL,
    LABEL_VERSION,
    LABEL_IS_LAST = 0x80,
};
enum { THREAD_NAME = 1, THREAD_PID = 2, THREAD_TID = 3, THREAD_PROPERTY = 4 };

/* The file's ids to positions in the stream's arrays, plus one. */
struct EventIndexes {
    IdMap types, threads, stacks, labels;
};

typedef struct {
    uint8_t activity[GUID_BYTES], related_activity[GUID_BYTES];
} Labels;

void event_type_clear(EventType *type)
{
    g_free(type->provider);
    g_free(type->name);
    g_bytes_unref(type->description);
    field_free(type->fields);
}

static void type_free(void *type)
{
    event_type_clear(type);
    g_free(type);
}

static void thread_free(void *data)
{
    g_free(((TraceThread *)data)->name);
    g_free(data);
}

Error *events_open(const Input *input, EventStream **ret)
{
    EventStream stream = {0};
    TRY(block_file_open(input, &stream.file));
    stream.types = g_ptr_array_new_with_free_func(type_free);
    stream.threads = g_ptr_array_new_with_free_func(thread_free);
    stream.stacks = g_array_new(false, false, sizeof(TraceStack));
    stream.labels = g_array_new(false, false, sizeof(Labels));
    stream.block = g_byte_array_new();
    stream.stack_bytes = g_byte_array_new();
    stream.indexes = g_new0(struct EventIndexes, 1);
    *ret = g_memdup2(&stream, sizeof(stream));
    return NULL;
}

void events_free(EventStream *stream)
{
    if (!stream)
        return;
    g_ptr_array_unref(stream->types);
    g_ptr_array_unref(stream->threads);
    g_array_unref(stream->stacks);
    g_array_unref(stream->labels);
    idmap_clear(&stream->indexes->labels);
    g_byte_array_unref(stream->block);
    g_byte_array_unref(stream->stack_bytes);
    idmap_clear(&stream->indexes->types);
    idmap_clear(&stream->indexes->threads);
    idmap_clear(&stream->indexes->stacks);
    g_free(stream->indexes);
    g_free(stream);
}

static Error *past_limit(const EventStream *stream, const char *limit)
{
    return error_new(ERROR_LIMIT, "the nettrace is past the limit of %s at offset %" PRIu64, limit,
                     stream->file.offset);
}

/* A later definition of an id replaces the earlier one. */
static void define(IdMap *index, uint64_t id, uint32_t position)
{
    if (idmap_intern(index, id, position) != position)
        idmap_probe(index, id)->id = position;
}

static Error *read_type(EventStream *stream, Cursor *in)
{
    if (stream->types->len == MAX_EVENT_TYPES)
        return past_limit(stream, G_STRINGIFY(MAX_EVENT_TYPES) " event types");
    bool version_6 = stream->file.version_6;
    EventType *type = g_new0(EventType, 1);
    g_ptr_array_add(stream->types, type);

    uint32_t metadata_id = version_6 ? cursor_varint(in) : cursor_u32(in);
    type->provider = version_6 ? payload_utf8(in, cursor_varint(in)) : payload_text(in);
    type->id = version_6 ? cursor_varint(in) : cursor_u32(in);
    type->name = version_6 ? payload_utf8(in, cursor_varint(in)) : payload_text(in);
    if (cursor_failed(in))
        return cursor_error(in, "event type");
    if (MAX(strlen(type->provider), strlen(type->name)) > MAX_EVENT_TYPE_NAME_BYTES)
        return past_limit(stream, G_STRINGIFY(MAX_EVENT_TYPE_NAME_BYTES) " bytes in an event name");
    type->description = g_bytes_new(in->at, cursor_left(in));
    type->version_6 = version_6;
    define(&stream->indexes->types, metadata_id, stream->types->len);
    return NULL;
}

static Error *read_metadata(EventStream *stream, Cursor *in)
{
    bool compressed = false;
    if (stream->file.version_6)
        cursor_bytes(in, cursor_u16(in));
    else
        compressed = event_block_header_read(in).compressed;

    for (EventHeader header = {0}; cursor_more(in);) {
        Cursor row = stream->file.version_6 ? cursor_sub(in, cursor_u16(in))
                                            : event_read(in, compressed, &header);
        TRY(read_type(stream, &row));
    }
    return NULL;
}

/* Versions 4 and 5 name a thread by its tid, and 6 by an index that a thread block defines. */
static TraceThread *add_thread(EventStream *stream, uint64_t id)
{
    if (stream->threads->len == MAX_TRACE_THREADS)
        return NULL;
    TraceThread *thread = g_new(TraceThread, 1);
    *thread = (TraceThread){.pid = stream->file.header.pid, .tid = id};
    g_ptr_array_add(stream->threads, thread);
    define(&stream->indexes->threads, id, stream->threads->len);
    return thread;
}

/* NULL past the limit. */
static inline TraceThread *find_thread(EventStream *stream, uint64_t id)
{
    uint32_t position = idmap_get(&stream->indexes->threads, id);
    return position ? stream->threads->pdata[position - 1] : add_thread(stream, id);
}

static Error *too_many_threads(const EventStream *stream)
{
    return past_limit(stream, G_STRINGIFY(MAX_TRACE_THREADS) " threads");
}

static void read_thread_properties(Cursor *row, TraceThread *thread)
{
    while (cursor_more(row)) {
        switch (cursor_u8(row)) {
        case THREAD_NAME:
            g_free(thread->name);
            thread->name = payload_utf8(row, cursor_varint(row));
            break;
        case THREAD_PID:
            thread->pid = cursor_varint(row);
            break;
        case THREAD_TID:
            thread->tid = cursor_varint(row);
            break;
        case THREAD_PROPERTY:
            cursor_bytes(row, cursor_varint(row));
            cursor_bytes(row, cursor_varint(row));
            break;
        default: /* from a later minor version, and of unknown size */
            return;
        }
    }
}

static Error *read_threads(EventStream *stream, Cursor *in)
{
    while (cursor_more(in)) {
        Cursor row = cursor_sub(in, cursor_u16(in));
        TraceThread *thread = find_thread(stream, cursor_varint(&row));
        if (!thread)
            return too_many_threads(stream);
        thread->memo = 0;
        g_clear_pointer(&thread->name, g_free);
        read_thread_properties(&row, thread);
        if (cursor_failed(&row))
            return cursor_error(&row, "thread");
    }
    return NULL;
}

/* Numbers wrap around, and start again when a new thread gets an old one's id. */
static inline void count_lost(EventStream *stream, const TraceThread *thread, uint32_t written)
{
    int32_t missing = (int32_t)(written - thread->sequence);
    if (G_UNLIKELY(missing > 0))
        stream->lost_events += missing;
}

static Error *read_sequence_number(EventStream *stream, Cursor *in, bool removed)
{
    bool version_6 = stream->file.version_6;
    TraceThread *thread = find_thread(stream, version_6 ? cursor_varint(in) : cursor_u64(in));
    uint32_t written = version_6 ? cursor_varint(in) : cursor_u32(in);
    if (!thread)
        return too_many_threads(stream);
    count_lost(stream, thread, written);
    if (removed)
        thread->sequence = 0;
    else if ((int32_t)(written - thread->sequence) > 0) /* it is only a lower bound */
        thread->sequence = written;
    return NULL;
}

static Error *read_sequence_point(EventStream *stream, Cursor *in)
{
    cursor_bytes(in, 8); /* its time */
    uint32_t flags = stream->file.version_6 ? cursor_u32(in) : 0;
    for (uint32_t count = cursor_u32(in); count > 0 && !cursor_failed(in); count--)
        TRY(read_sequence_number(stream, in, false));

    idmap_clear(&stream->indexes->stacks);
    g_array_set_size(stream->stacks, 0);
    idmap_clear(&stream->indexes->labels);
    g_array_set_size(stream->labels, 0);
    g_byte_array_set_size(stream->stack_bytes, 0);
    if (flags & FLUSH_TYPES)
        idmap_clear(&stream->indexes->types);
    if (flags & FLUSH_THREADS) {
        idmap_clear(&stream->indexes->threads);
        g_ptr_array_set_size(stream->threads, 0);
    }
    return NULL;
}

static Error *read_stacks(EventStream *stream, Cursor *in)
{
    uint32_t id = cursor_u32(in);
    for (uint32_t count = cursor_u32(in); count > 0; count--) {
        uint32_t size = cursor_u32(in);
        const uint8_t *addresses = cursor_bytes(in, size);
        if (cursor_failed(in))
            break;
        if (stream->stacks->len == MAX_LIVE_STACKS ||
            stream->stack_bytes->len > MAX_LIVE_STACK_BYTES)
            return past_limit(stream, G_STRINGIFY(MAX_LIVE_STACKS) " stacks or 1 GiB of them "
                                                                   "between sequence points");
        TraceStack stack = {addresses - stream->stack_bytes->data, size};
        g_array_append_val(stream->stacks, stack);
        define(&stream->indexes->stacks, id++, stream->stacks->len);
    }
    return NULL;
}

/* False for a label of a later minor version, whose size is unknown. */
static bool read_label(Cursor *in, unsigned kind, Labels *labels)
{
    static const uint8_t sizes[] = {
        [LABEL_ACTIVITY] = GUID_BYTES,
        [LABEL_RELATED_ACTIVITY] = GUID_BYTES,
        [LABEL_TRACE_ID] = 16,
        [LABEL_SPAN_ID] = 8,
        [LABEL_OPCODE] = 1,
        [LABEL_KEYWORDS] = 8,
        [LABEL_LEVEL] = 1,
        [LABEL_VERSION] = 1,
    };
    if (kind == 0 || kind >= G_N_ELEMENTS(sizes))
        return false;
    const uint8_t *bytes = cursor_bytes(in, sizes[kind] ?: cursor_varint(in));
    if (bytes && kind <= LABEL_RELATED_ACTIVITY)
        memcpy(kind == LABEL_ACTIVITY ? labels->activity : labels->related_activity, bytes,
               GUID_BYTES);
    if (kind == LABEL_TEXT)
        cursor_bytes(in, cursor_varint(in));
    if (kind == LABEL_NUMBER)
        cursor_varint(in);
    return true;
}

static Error *read_labels(EventStream *stream, Cursor *in)
{
    uint32_t id = cursor_u32(in);
    for (uint32_t count = cursor_u32(in); count > 0 && !cursor_failed(in); count--) {
        Labels labels = {0};
        for (uint8_t kind = 0; !(kind & LABEL_IS_LAST);) {
            kind = cursor_u8(in);
            if (!read_label(in, kind & ~LABEL_IS_LAST, &labels))
                return NULL;
        }
        if (stream->labels->len == MAX_LIVE_STACKS)
            return past_limit(stream,
                              G_STRINGIFY(MAX_LIVE_STACKS) " label lists between sequence points");
        g_array_append_val(stream->labels, labels);
        define(&stream->indexes->labels, id++, stream->labels->len);
    }
    return NULL;
}

static inline void find_activities(const EventStream *stream, const EventHeader *header,
                                   Event *event)
{
    uint32_t position =
        header->labels_id ? idmap_get(&stream->indexes->labels, header->labels_id) : 0;
    const Labels *labels = position ? &g_array_index(stream->labels, Labels, position - 1) : NULL;
    event->activity = labels ? labels->activity : header->activity;
    event->related_activity = labels ? labels->related_activity : header->related_activity;
}

TraceStack *events_stack(const EventStream *stream, const Event *event)
{
    uint32_t position = idmap_get(&stream->indexes->stacks, event->stack_id);
    return position ? &g_array_index(stream->stacks, TraceStack, position - 1) : NULL;
}

int64_t events_ticks_to_ns(const EventStream *stream, int64_t ticks)
{
    int64_t ticks_per_second = stream->file.header.ticks_per_second;
    __int128_t ns = ticks;
    if (ticks_per_second != 1000000000)
        ns = ns * 1000000000 / ticks_per_second;
    return (int64_t)CLAMP(ns, -MAX_EVENT_TIME_NS, MAX_EVENT_TIME_NS);
}

static Error *read_events(EventStream *stream, Cursor *block, EventHandler handler, void *context)
{
    const BlockFile *file = &stream->file;
    bool compressed = event_block_header_read(block).compressed;
    for (EventHeader header = {0}; cursor_more(block);) {
        Event event = {
            .payload = compressed ? event_read_compressed(block, file->version_6, &header)
                                  : event_read_uncompressed(block, file->version_6, &header),
        };
        if (cursor_failed(block))
            break;
        uint32_t type = idmap_get(&stream->indexes->types, header.metadata_id);
        if (G_UNLIKELY(!type))
            return error_new(ERROR_BAD_DATA,
                             "the event at offset %" PRIu64 " has the undefined type %u",
                             cursor_offset(&event.payload), header.metadata_id);
        event.type = stream->types->pdata[type - 1];
        event.type->count++;

        event.capture_thread = find_thread(stream, header.capture_thread_id);
        event.thread = find_thread(stream, header.thread_id);
        if (G_UNLIKELY(!event.thread || !event.capture_thread))
            return too_many_threads(stream);
        if (header.sequence != 1)
            count_lost(stream, event.capture_thread, header.sequence - 1);
        event.capture_thread->sequence = header.sequence;

        event.stack_id = header.stack_id;
        find_activities(stream, &header, &event);
        event.time_ns = events_ticks_to_ns(
            stream, (int64_t)((uint64_t)header.ticks - (uint64_t)file->header.sync_ticks));
        TRY(handler(&event, context));
    }
    return NULL;
}

static Error *read_block(EventStream *stream, EventHandler handler, void *context)
{
    BlockTable table = stream->file.table;
    if (table == TABLE_SEQUENCE_POINT && stream->at_sequence_point)
        TRY(stream->at_sequence_point(context));
    g_byte_array_set_size(stream->block, 0);
    Cursor in;
    TRY(block_file_read(&stream->file, table == TABLE_STACKS ? stream->stack_bytes : stream->block,
                        &in));
    if (table == TABLE_EVENTS)
        TRY(read_events(stream, &in, handler, context));
    else if (table == TABLE_STACKS)
        TRY(read_stacks(stream, &in));
    else if (table == TABLE_METADATA)
        TRY(read_metadata(stream, &in));
    else if (table == TABLE_SEQUENCE_POINT)
        TRY(read_sequence_point(stream, &in));
    else if (table == TABLE_THREADS)
        TRY(read_threads(stream, &in));
    else if (table == TABLE_LABELS)
        TRY(read_labels(stream, &in));
    while (table == TABLE_REMOVED_THREADS && cursor_more(&in))
        TRY(read_sequence_number(stream, &in, true));
    return cursor_failed(&in) ? cursor_error(&in, "nettrace block") : NULL;
}

Error *events_run(EventStream *stream, bool with_stacks, EventHandler handler, void *context)
{
    for (;;) {
        TRY(block_file_next(&stream->file));
        if (stream->file.table == TABLE_END)
            return NULL;
        if (with_stacks || stream->file.table != TABLE_STACKS)
            TRY(read_block(stream, handler, context));
    }
}
