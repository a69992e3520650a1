#include "lib/dotnet/universal.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include "lib/base/files.h"
#include "lib/base/units.h"
#include "lib/dotnet/agent_events.h"
#include "lib/dotnet/trace_file.h"
#include "lib/dotnet/universal_blocks.h"
#include "lib/profile/idmap.h"

enum {
    FULL_BLOCK_BYTES = 64 * KIB,
    WORTH_WRITING_BYTES = 256 * KIB,
    MAX_HELD_BYTES = 8 * MIB,
    CLOSING_BYTES = 8 * KIB,
    STACKS_PER_SEQUENCE_POINT = 16384,
    EVENTS_PER_SEQUENCE_POINT = 200000, /* readers that sort hold this many */
};
enum { LABEL_ACTIVITY = 1, LABEL_RELATED_ACTIVITY = 2, LABEL_IS_LAST = 0x80 };
#define WRITE_EVERY_NS NS_PER_S

static const EventShape start_shape = {AGENT_PROVIDER, AGENT_EVENT_START, 1,
                                       FIELDS({FIELD_UTF16_TEXT, "Json"})};
static const EventShape trigger_shape = {AGENT_PROVIDER, AGENT_EVENT_TRIGGER, 8,
                                         FIELDS({FIELD_UTF16_TEXT, "Json"})};
static const EventShape warning_shape = {AGENT_PROVIDER, AGENT_EVENT_WARNING, 20,
                                         FIELDS({FIELD_UTF16_TEXT, "Text"})};

/* Its bytes are the addresses, the labels and the payload. */
typedef struct {
    int64_t time_ns;
    uint32_t type, thread, processor, stack_size, label_size, payload_size;
    uint8_t bytes[];
} Held;

/* Entries that events refer to by number: stacks, or lists of labels. */
typedef struct {
    IdMap known; /* by a hash of the bytes */
    uint32_t last_id, unwritten;
    GByteArray *block;
} Numbered;

struct UniversalWriter {
    TraceSink sink;
    TraceHeader header;
    uint64_t size;
    bool failed;
    const UniversalTap *tap; /* or NULL */
    void *tap_context;

    GByteArray *out, *payload, *type_rows, *thread_rows;
    EventEncoder *events;
    Numbered stacks, labels;
    IdMap types, threads;
    GArray *name_hashes; /* by thread */
    uint32_t type_count;
    GPtrArray *held;
    size_t held_bytes;

    /* A lane is a capturing thread of the file: its events are numbered, and in order of time. */
    uint32_t lane, sequence, lost, unsettled_events;
    int64_t lane_ns, latest_ns, settled_ns, written_ns;
};

static UniversalWriter *writer_new(TraceSink sink, const TraceHeader *header)
{
    UniversalWriter *writer = g_new(UniversalWriter, 1);
    *writer = (UniversalWriter){
        sink,
        *header,
        .out = g_byte_array_new(),
        .payload = g_byte_array_new(),
        .type_rows = g_byte_array_new(),
        .thread_rows = g_byte_array_new(),
        .events = event_encoder_new(),
        .stacks.block = g_byte_array_new(),
        .labels.block = g_byte_array_new(),
        .name_hashes = g_array_new(false, true, sizeof(uint32_t)),
        .held = g_ptr_array_new_with_free_func(g_free),
        .latest_ns = header->sync_ticks,
        .settled_ns = header->sync_ticks,
    };
    return writer;
}

static void add_text(UniversalWriter *writer, const EventShape *shape, int64_t time_ns,
                     const char *text)
{
    append_utf16(universal_payload(writer), text);
    universal_add(writer,
                  &(UniversalEvent){universal_type(writer, shape),
                                    universal_process(writer, writer->header.pid), time_ns});
}

UniversalWriter *universal_new(TraceSink sink, const TraceHeader *header, const json_t *start)
{
    UniversalWriter *writer = writer_new(sink, header);
    append_opening(writer->out, header);
    g_autofree char *text = json_to_text(start);
    add_text(writer, &start_shape, 0, text);
    return writer;
}

UniversalWriter *universal_new_tapped(uint32_t pid, const UniversalTap *tap, void *context)
{
    UniversalWriter *writer = writer_new((TraceSink){-1}, &(TraceHeader){.pid = pid});
    writer->tap = tap;
    writer->tap_context = context;
    return writer;
}

void universal_free(UniversalWriter *writer)
{
    if (!writer)
        return;
    GByteArray *buffers[] = {writer->out,         writer->payload,      writer->type_rows,
                             writer->thread_rows, writer->stacks.block, writer->labels.block};
    for (size_t i = 0; i < G_N_ELEMENTS(buffers); i++)
        g_byte_array_unref(buffers[i]);
    event_encoder_free(writer->events);
    idmap_clear(&writer->stacks.known);
    idmap_clear(&writer->labels.known);
    idmap_clear(&writer->types);
    idmap_clear(&writer->threads);
    g_array_unref(writer->name_hashes);
    g_ptr_array_unref(writer->held);
    g_free(writer);
}

uint32_t universal_define_row(UniversalWriter *writer, Cursor row)
{
    if (writer->type_rows->len > FULL_BLOCK_BYTES)
        append_table(writer->out, TABLE_METADATA, writer->type_rows);
    append_type_row(writer->type_rows, ++writer->type_count, row);
    return writer->type_count;
}

uint32_t universal_define(UniversalWriter *writer, const EventShape *shape, const Field *fields)
{
    g_autoptr(GByteArray) row = type_row_new(shape, fields);
    if (!row)
        return 0;
    return writer->tap ? writer->tap->define(writer->tap_context, shape, cursor_over_array(row))
                       : universal_define_row(writer, cursor_over_array(row));
}

uint32_t universal_type(UniversalWriter *writer, const EventShape *shape)
{
    uint32_t id = idmap_get(&writer->types, (uintptr_t)shape);
    if (id)
        return id;
    g_autoptr(Field) fields = field_add(NULL, NULL, FIELD_OBJECT);
    for (const FieldShape *field = shape->fields; field && field->name; field++)
        field_add(fields, g_strdup(field->name), field->type);
    return idmap_intern(&writer->types, (uintptr_t)shape, universal_define(writer, shape, fields));
}

static uint32_t new_thread_index(UniversalWriter *writer)
{
    return g_array_set_size(writer->name_hashes, writer->name_hashes->len + 1)->len;
}

uint32_t universal_thread(UniversalWriter *writer, uint32_t pid, uint32_t tid, const char *name)
{
    if (writer->tap)
        return writer->tap->thread(writer->tap_context, pid, tid, name);
    uint32_t index = idmap_get(&writer->threads, idmap_pair(pid, tid));
    bool known = index;
    if (!known)
        index = idmap_intern(&writer->threads, idmap_pair(pid, tid), new_thread_index(writer));
    uint32_t *hash = &g_array_index(writer->name_hashes, uint32_t, index - 1);
    if (known && (!name || g_str_hash(name) == *hash))
        return index;
    *hash = name ? g_str_hash(name) : 0;
    if (writer->thread_rows->len > FULL_BLOCK_BYTES)
        append_table(writer->out, TABLE_THREADS, writer->thread_rows);
    append_thread_row(writer->thread_rows, index, pid, tid, name);
    return index;
}

uint32_t universal_process(UniversalWriter *writer, uint32_t pid)
{
    return universal_thread(writer, pid, AGENT_THREAD_ID, NULL);
}

GByteArray *universal_payload(UniversalWriter *writer)
{
    return g_byte_array_set_size(writer->payload, 0);
}

static size_t held_size(const Held *held)
{
    return sizeof(Held) + held->stack_size + held->label_size + held->payload_size;
}

static uint8_t *put_label(uint8_t *at, uint8_t kind, const uint8_t *guid)
{
    if (!guid)
        return at;
    *at = kind;
    return mempcpy(at + 1, guid, GUID_BYTES);
}

void universal_add(UniversalWriter *writer, const UniversalEvent *event)
{
    if (writer->tap) {
        writer->tap->add(writer->tap_context, event, cursor_over_array(writer->payload));
        return;
    }
    Held header = {
        MAX(event->time_ns, writer->settled_ns),
        event->type,
        event->thread,
        event->processor,
        event->depth * sizeof(uint64_t),
        (!!event->activity + !!event->related_activity) * (1 + GUID_BYTES),
        writer->payload->len,
    };
    Held *held = g_malloc(held_size(&header));
    *held = header;
    uint8_t *at = held->bytes;
    if (event->depth)
        at = mempcpy(at, event->addresses, header.stack_size);
    at = put_label(at, LABEL_ACTIVITY | (event->related_activity ? 0 : LABEL_IS_LAST),
                   event->activity);
    at = put_label(at, LABEL_RELATED_ACTIVITY | LABEL_IS_LAST, event->related_activity);
    if (header.payload_size)
        memcpy(at, writer->payload->data, header.payload_size);
    g_ptr_array_add(writer->held, held);
    writer->held_bytes += held_size(held);
}

void universal_warn(UniversalWriter *writer, const char *text)
{
    add_text(writer, &warning_shape, writer->latest_ns, text);
}

void universal_add_trigger(UniversalWriter *writer, int64_t time_ns, const json_t *trigger)
{
    g_autofree char *text = json_to_text(trigger);
    add_text(writer, &trigger_shape, time_ns, text);
}

void universal_lose(UniversalWriter *writer, uint64_t count)
{
    if (writer->tap)
        writer->tap->lose(writer->tap_context, count);
    else
        writer->lost = MIN(writer->lost + count, INT32_MAX - 1);
}

static uint32_t number_of(Numbered *table, const uint8_t *bytes, uint32_t size, bool sized)
{
    if (size == 0)
        return 0;
    uint64_t key = XXH3_64bits_withSeed(bytes, size, idmap_seed());
    uint32_t id = idmap_intern(&table->known, key, table->last_id + 1);
    if (id <= table->last_id)
        return id;
    if (table->unwritten++ == 0) {
        append_little_endian(table->block, id, 4);
        append_little_endian(table->block, 0, 4); /* the count, once it is known */
    }
    if (sized)
        append_little_endian(table->block, size, 4);
    g_byte_array_append(table->block, bytes, size);
    return table->last_id = id;
}

static void append_numbered(GByteArray *out, BlockTable kind, Numbered *table)
{
    uint32_t count = htole32(table->unwritten);
    if (count)
        memcpy(table->block->data + 4, &count, sizeof(count));
    append_table(out, kind, table->block);
    table->unwritten = 0;
}

static void end_block(UniversalWriter *writer)
{
    append_table(writer->out, TABLE_METADATA, writer->type_rows);
    append_table(writer->out, TABLE_THREADS, writer->thread_rows);
    append_numbered(writer->out, TABLE_STACKS, &writer->stacks);
    append_numbered(writer->out, TABLE_LABELS, &writer->labels);
    append_event_table(writer->out, writer->events);
}

static void encode(UniversalWriter *writer, const Held *held)
{
    if (!writer->lane || held->time_ns < writer->lane_ns) {
        writer->lane = new_thread_index(writer);
        writer->sequence = 0;
        append_thread_row(writer->thread_rows, writer->lane, writer->header.pid, AGENT_THREAD_ID,
                          NULL);
    }
    writer->lane_ns = held->time_ns;
    writer->latest_ns = MAX(writer->latest_ns, held->time_ns);
    writer->sequence += 1 + writer->lost;
    writer->lost = 0;
    writer->unsettled_events++;

    const uint8_t *labels = held->bytes + held->stack_size;
    EventHeader event = {
        .metadata_id = held->type,
        .sequence = writer->sequence,
        .processor = held->processor,
        .stack_id = number_of(&writer->stacks, held->bytes, held->stack_size, true),
        .labels_id = number_of(&writer->labels, labels, held->label_size, false),
        .thread_id = held->thread,
        .capture_thread_id = writer->lane,
        .ticks = held->time_ns,
    };
    event_encoder_add(writer->events, &event,
                      cursor_over(labels + held->label_size, held->payload_size, 0));
    if (MAX(writer->events->bytes->len, writer->stacks.block->len) >= FULL_BLOCK_BYTES)
        end_block(writer);
}

static int by_time(const void *left, const void *right)
{
    const Held *a = *(Held *const *)left, *b = *(Held *const *)right;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

static void encode_until(UniversalWriter *writer, int64_t until_ns)
{
    g_ptr_array_sort(writer->held, by_time);
    uint32_t count = 0;
    for (; count < writer->held->len; count++) {
        const Held *held = writer->held->pdata[count];
        if (held->time_ns > until_ns)
            break;
        encode(writer, held);
        writer->held_bytes -= held_size(held);
    }
    g_ptr_array_remove_range(writer->held, 0, count);
    end_block(writer);
}

/* It lets a reader forget the stacks, and sort what came before. */
static void offer_sequence_point(UniversalWriter *writer, int64_t floor_ns)
{
    if (writer->stacks.known.used + writer->labels.known.used < STACKS_PER_SEQUENCE_POINT &&
        writer->unsettled_events < EVENTS_PER_SEQUENCE_POINT)
        return;
    idmap_clear(&writer->stacks.known);
    idmap_clear(&writer->labels.known);
    if (writer->latest_ns > floor_ns)
        return;
    g_autoptr(GByteArray) point = g_byte_array_new();
    append_little_endian(point, writer->latest_ns, 8);
    append_little_endian(point, 0, 8); /* no flags, and no threads */
    append_table(writer->out, TABLE_SEQUENCE_POINT, point);
    writer->settled_ns = writer->latest_ns;
    writer->unsettled_events = writer->stacks.last_id = writer->labels.last_id = 0;
}

static Error *write_at(int fd, uint64_t offset, const GByteArray *bytes)
{
    if (lseek(fd, (off_t)offset, SEEK_SET) < 0)
        return error_errno("writing the capture");
    return fd_write_all(fd, bytes->data, bytes->len, "the capture");
}

/* Claims disk space ahead of the write, so that a full disk still leaves room for the ending. */
static Error *write_out(UniversalWriter *writer)
{
    writer->failed = true;
    if (fallocate(writer->sink.fd, FALLOC_FL_KEEP_SIZE, (off_t)writer->size,
                  writer->out->len + CLOSING_BYTES) < 0 &&
        (errno == ENOSPC || errno == EDQUOT))
        return error_errno("writing the capture");
    TRY(write_at(writer->sink.fd, writer->size, writer->out));
    writer->failed = false;
    writer->size += writer->out->len;
    g_byte_array_unref(writer->out); /* it may have grown large */
    writer->out = g_byte_array_new();
    return NULL;
}

Error *universal_flush(UniversalWriter *writer, int64_t floor_ns)
{
    if (writer->tap)
        return writer->tap->flush(writer->tap_context, floor_ns);
    bool overflows = writer->held_bytes > MAX_HELD_BYTES;
    int64_t every_ns = WRITE_EVERY_NS / (writer->held_bytes > WORTH_WRITING_BYTES ? 10 : 1);
    if (!overflows && floor_ns < writer->written_ns + every_ns)
        return NULL;
    writer->written_ns = floor_ns;
    encode_until(writer, overflows ? INT64_MAX : floor_ns);
    offer_sequence_point(writer, floor_ns);
    if (writer->sink.reserve)
        TRY(writer->sink.reserve(writer->sink.context, writer->out->len));
    return write_out(writer);
}

uint64_t universal_bytes(const UniversalWriter *writer)
{
    return writer->size;
}

static Error *write_ending(int fd, uint64_t *size, const GByteArray *ending)
{
    TRY(write_at(fd, *size, ending));
    *size += ending->len;
    return ftruncate(fd, (off_t)*size) < 0 ? error_errno("writing the capture") : NULL;
}

Error *universal_close(UniversalWriter *writer, int64_t end_ns, const char *reason)
{
    g_autoptr(Error) error = NULL;
    if (!writer->failed) {
        encode_until(writer, INT64_MAX);
        error = write_out(writer);
    }
    if (writer->size == 0)
        return g_steal_pointer(&error) ?: error_new(ERROR_NOT_FOUND, "nothing was recorded");
    g_autoptr(GByteArray) ending = g_byte_array_new();
    append_ending(ending, writer->header.pid, MAX(end_ns, writer->latest_ns), writer->lost,
                  error && !reason ? error->message : reason);
    return write_ending(writer->sink.fd, &writer->size, ending);
}

bool universal_sniff(int fd)
{
    static const char opening[] = NETTRACE_MAGIC "\0\0\0";
    char head[sizeof(opening)];
    return pread(fd, head, sizeof(head), 0) == sizeof(head) && !memcmp(head, opening, sizeof(head));
}

Error *universal_salvage(int fd, const char *reason)
{
    g_autoptr(Input) input = NULL;
    TRY(input_from_fd(fcntl(fd, F_DUPFD_CLOEXEC, 0), &input));
    BlockFile file;
    TRY(block_file_open(input, &file));

    g_autoptr(GByteArray) bytes = g_byte_array_new();
    int64_t latest_ns = INT64_MIN;
    uint64_t whole_bytes;
    do {
        whole_bytes = file.next_offset;
        TRY(block_file_next(&file));
        if (file.table != TABLE_EVENTS)
            continue;
        Cursor in;
        TRY(block_file_read(&file, g_byte_array_set_size(bytes, 0), &in));
        int64_t last_ns = event_block_header_read(&in).last_ticks;
        latest_ns = MAX(latest_ns, last_ns);
    } while (file.table != TABLE_END);
    if (!file.cut_off && file.next_offset == input->size) /* a crash can leave zeros after it */
        return NULL;
    if (latest_ns == INT64_MIN)
        return error_new(ERROR_NOT_FOUND, "nothing was recorded");
    append_ending(g_byte_array_set_size(bytes, 0), file.header.pid, latest_ns, 0, reason);
    return write_ending(fd, &whole_bytes, bytes);
}
