/* It makes up the stream that a runtime would have sent, and a TraceWriter makes the file of it. */
#include "lib/dotnet/runtime_cut.h"

#include <xxhash.h>

#include "lib/base/units.h"
#include "lib/dotnet/code_events.h"
#include "lib/dotnet/trace_file.h"
#include "lib/profile/idmap.h"
#include "lib/spec/catalogue.h"

enum { FULL_BLOCK_BYTES = 64 * KIB };

/* It writes the events that neither the runtime nor the TraceWriter does. */
enum { CUT_THREAD_ID = AGENT_THREAD_ID - 1 };

static const PlainType method_type = {PROVIDER_RUNDOWN, "", RUNDOWN_METHOD, .version = 1};
static const PlainType il_map_type = {PROVIDER_RUNDOWN, "", RUNDOWN_IL_MAP};
static const PlainType module_type = {PROVIDER_RUNDOWN, "", RUNDOWN_MODULE, .version = 2};
static const PlainType warning_type = {AGENT_PROVIDER, AGENT_EVENT_WARNING, 20, .string = "Text"};
static const PlainType process_type = {PROVIDER_EVENTPIPE, "ProcessInfo", 1,
                                       .string = "CommandLine"};

struct RuntimeCut {
    EventRing *ring;
    TraceWriter *writer;
    TraceHeader header;
    Error *failure;   /* after which only closing is left */
    Error *shortfall; /* why the file lacks a part of its window */
    uint64_t offset;  /* in the stream */
    int64_t latest_ns;

    /* The next three blocks. */
    EventEncoder *metadata, *events;
    GByteArray *stacks;

    IdMap types;     /* by the address of a definition or a PlainType */
    IdMap stack_ids; /* by hash, since the latest sequence point */
    uint32_t stacks_written;
    GHashTable *sequences; /* by writing thread */
    uint32_t lost;         /* and not yet shown as a gap in a thread's numbers */
    GHashTable *threads;   /* of KeptThread, by id: as last written */
    IdMap known_addresses;
    GArray *addresses;
};

static void feed(RuntimeCut *cut, const GByteArray *bytes)
{
    if (!cut->failure && bytes->len > 0)
        cut->failure = trace_writer_feed(cut->writer, bytes->data, bytes->len);
    cut->offset += bytes->len;
}

static void end_blocks(RuntimeCut *cut)
{
    g_autoptr(GByteArray) out = g_byte_array_new(), stacks = g_byte_array_new();
    event_encoder_flush(cut->metadata, out, cut->offset, BLOCK_METADATA);
    if (cut->stacks->len > 0) {
        append_little_endian(stacks, cut->stacks_written + 1, 4);
        append_little_endian(stacks, cut->stack_ids.used - cut->stacks_written, 4);
        g_byte_array_append(stacks, cut->stacks->data, cut->stacks->len);
        append_block(out, cut->offset, BLOCK_STACKS, cursor_over_array(stacks));
        g_byte_array_set_size(cut->stacks, 0);
        cut->stacks_written = cut->stack_ids.used;
    }
    event_encoder_flush(cut->events, out, cut->offset, BLOCK_EVENTS);
    feed(cut, out);
}

static void add_sequence_point(RuntimeCut *cut, int64_t time_ns)
{
    end_blocks(cut);
    cut->latest_ns = MAX(cut->latest_ns, time_ns);
    g_autoptr(GByteArray) out = g_byte_array_new();
    append_sequence_point(out, cut->offset, cut->latest_ns);
    feed(cut, out);
    idmap_clear(&cut->stack_ids);
    cut->stacks_written = 0;
}

static uint32_t define(RuntimeCut *cut, const void *key, const void *definition, size_t size)
{
    uint32_t id = idmap_intern(&cut->types, (uintptr_t)key, cut->types.used + 1);
    g_autoptr(GByteArray) record = g_byte_array_new();
    append_little_endian(record, id, 4);
    g_byte_array_append(record, definition, size);
    event_encoder_add(cut->metadata, &(EventHeader){0}, cursor_over_array(record));
    return id;
}

static uint32_t number_stack(RuntimeCut *cut, const uint64_t *addresses, uint32_t depth)
{
    if (depth == 0)
        return 0;
    uint64_t key = XXH3_64bits_withSeed(addresses, depth * sizeof(uint64_t), idmap_seed());
    uint32_t id = idmap_get(&cut->stack_ids, key);
    if (id)
        return id;
    append_little_endian(cut->stacks, (uint64_t)depth * cut->header.pointer_size, 4);
    for (const uint64_t *at = addresses; at < addresses + depth; at++) {
        append_little_endian(cut->stacks, *at, cut->header.pointer_size);
        idmap_intern(&cut->known_addresses, *at, 1);
        if (cut->known_addresses.used > cut->addresses->len)
            g_array_append_vals(cut->addresses, at, 1);
    }
    return idmap_intern(&cut->stack_ids, key, cut->stack_ids.used + 1);
}

/* TraceEvent sees no gap before a thread's first event, so losses wait for a thread that has one.
 */
static void add_event(RuntimeCut *cut, EventHeader header, Cursor payload)
{
    void *writer = GSIZE_TO_POINTER(header.capture_thread_id);
    uint32_t previous = GPOINTER_TO_UINT(g_hash_table_lookup(cut->sequences, writer));
    uint32_t gap = previous || header.capture_thread_id == CUT_THREAD_ID ? cut->lost : 0;
    cut->lost -= gap;
    header.sequence = previous + gap + 1;
    g_hash_table_insert(cut->sequences, writer, GUINT_TO_POINTER(header.sequence));
    cut->latest_ns = MAX(cut->latest_ns, header.ticks);
    event_encoder_add(cut->events, &header, payload);
    if (cut->metadata->bytes->len + cut->stacks->len + cut->events->bytes->len >= FULL_BLOCK_BYTES)
        end_blocks(cut);
}

static void add_runtime_event(RuntimeCut *cut, GBytes *definition, const RingEvent *kept)
{
    const UniversalEvent *event = &kept->event;
    EventHeader header = {
        .metadata_id = idmap_get(&cut->types, (uintptr_t)definition)
                           ?: define(cut, definition, g_bytes_get_data(definition, NULL),
                                     g_bytes_get_size(definition)),
        .processor = event->processor,
        .stack_id = number_stack(cut, event->addresses, event->depth),
        .thread_id = kept->thread.tid,
        .capture_thread_id = kept->thread.writer,
        .ticks = event->time_ns,
        .activity = event->activity,
        .related_activity = event->related_activity,
        .sorted = kept->sorted,
    };
    add_event(cut, header, kept->payload);
}

static void add_own_event(RuntimeCut *cut, const PlainType *type, Cursor payload)
{
    uint32_t id = idmap_get(&cut->types, (uintptr_t)type);
    if (!id) {
        g_autoptr(GByteArray) record = g_byte_array_new();
        append_plain_type(record, type);
        id = define(cut, type, record->data, record->len);
    }
    add_event(cut,
              (EventHeader){id, .thread_id = AGENT_THREAD_ID, .capture_thread_id = CUT_THREAD_ID,
                            .ticks = cut->latest_ns},
              payload);
}

static void add_own_text(RuntimeCut *cut, const PlainType *type, const char *text)
{
    g_autoptr(GByteArray) payload = g_byte_array_new();
    append_utf16(payload, text);
    add_own_event(cut, type, cursor_over_array(payload));
}

/* A file has every thread in its first poll, and from then on only what changes. */
static void add_poll(RuntimeCut *cut, int64_t time_ns, Cursor in)
{
    while (cursor_left(&in) > sizeof(KeptThread)) {
        const KeptThread *thread = (const KeptThread *)cursor_bytes(&in, sizeof(KeptThread));
        void *id = GUINT_TO_POINTER(thread->id);
        const KeptThread *known = g_hash_table_lookup(cut->threads, id);
        if (known && known->cpu_ns == thread->cpu_ns)
            continue;
        bool renamed = !known || strcmp(known->name, thread->name) != 0;
        trace_writer_add_thread_cpu(cut->writer, time_ns, thread->id, thread->cpu_ns,
                                    renamed ? thread->name : "");
        g_hash_table_insert(cut->threads, id, g_memdup2(thread, sizeof(KeptThread)));
    }
    trace_writer_add_process_cpu(cut->writer, time_ns, cursor_u64(&in));
}

static void catch_up(RuntimeCut *cut, int64_t time_ns)
{
    end_blocks(cut);
    if (!cut->failure)
        cut->failure = trace_writer_catch_up(cut->writer, time_ns);
}

static Error *take(void *context, const RingType *type, const RingEvent *kept)
{
    RuntimeCut *cut = context;
    int64_t time_ns = kept->event.time_ns;
    Cursor in = kept->payload;
    uint64_t values[AGENT_PROC_COUNTER_COUNT];
    switch (type->tag) {
    case KEPT_EVENT:
        add_runtime_event(cut, type->definition, kept);
        break;
    case KEPT_SEQUENCE_POINT:
        add_sequence_point(cut, time_ns);
        break;
    case KEPT_SILENCE:
        catch_up(cut, time_ns);
        break;
    case KEPT_LOSS:
        values[0] = cursor_u64(&in);
        cut->lost = MIN(cut->lost + values[0], INT32_MAX - 1);
        break;
    case KEPT_POLL:
        add_poll(cut, time_ns, in);
        break;
    case KEPT_COUNTERS:
        memcpy(values, in.at, sizeof(values));
        trace_writer_add_proc_counters(cut->writer, time_ns, values);
        break;
    case KEPT_DEBUG_OUTPUT:
        trace_writer_add_debug_output(cut->writer, time_ns, (const char *)in.at);
        break;
    default:
        runtime_cut_warn(cut, (const char *)in.at);
    }
    return error_copy(cut->failure);
}

RuntimeCut *runtime_cut_new(EventRing *ring, int64_t moment_ns, TraceHeader header, TraceSink sink,
                            json_t *start)
{
    RuntimeCut *cut = g_new(RuntimeCut, 1);
    int64_t start_ns =
        event_ring_open(ring, moment_ns, take, cut, json_object_get(start, "warnings"));
    trace_header_move(&header, start_ns);
    *cut = (RuntimeCut){
        ring,
        trace_writer_new(event_ring_guard(ring, sink), start, NULL),
        header,
        .latest_ns = start_ns,
        .metadata = event_encoder_new(),
        .events = event_encoder_new(),
        .stacks = g_byte_array_new(),
        .sequences = g_hash_table_new(NULL, NULL),
        .threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .addresses = g_array_new(false, false, sizeof(uint64_t)),
    };
    g_autoptr(GByteArray) out = g_byte_array_new();
    append_trace_header(out, &header);
    feed(cut, out);
    return cut;
}

void runtime_cut_free(RuntimeCut *cut)
{
    if (!cut)
        return;
    event_ring_close(cut->ring);
    trace_writer_free(cut->writer);
    error_free(cut->failure);
    error_free(cut->shortfall);
    event_encoder_free(cut->metadata);
    event_encoder_free(cut->events);
    g_byte_array_unref(cut->stacks);
    idmap_clear(&cut->types);
    idmap_clear(&cut->stack_ids);
    g_hash_table_unref(cut->sequences);
    g_hash_table_unref(cut->threads);
    idmap_clear(&cut->known_addresses);
    g_array_unref(cut->addresses);
    g_free(cut);
}

int64_t runtime_cut_start_ns(const RuntimeCut *cut)
{
    return cut->header.sync_ticks;
}

TraceWriter *runtime_cut_writer(const RuntimeCut *cut)
{
    return cut->writer;
}

Error *runtime_cut_advance(RuntimeCut *cut)
{
    TRY(event_ring_replay(cut->ring));
    end_blocks(cut);
    return error_copy(cut->failure);
}

const GArray *runtime_cut_addresses(const RuntimeCut *cut)
{
    return cut->addresses;
}

void runtime_cut_finish(RuntimeCut *cut, int64_t end_ns, bool complete)
{
    cut->shortfall = event_ring_replay_rest(cut->ring);
    /* A dead process's last samples never came, so the readings of that time are left out. */
    bool lacks_samples = !complete && g_hash_table_size(cut->threads) > 0;
    add_sequence_point(cut, lacks_samples || cut->shortfall ? cut->latest_ns : end_ns);
}

void runtime_cut_add_method(RuntimeCut *cut, Cursor payload)
{
    add_own_event(cut, &method_type, payload);
}

void runtime_cut_add_il_map(RuntimeCut *cut, Cursor payload)
{
    add_own_event(cut, &il_map_type, payload);
}

void runtime_cut_add_module(RuntimeCut *cut, Cursor payload)
{
    add_own_event(cut, &module_type, payload);
}

void runtime_cut_warn(RuntimeCut *cut, const char *text)
{
    add_own_text(cut, &warning_type, text);
}

Error *runtime_cut_close(RuntimeCut *cut, const char *command_line, const char *reason)
{
    add_own_text(cut, &process_type, command_line);
    end_blocks(cut);
    if (cut->failure && trace_writer_bytes(cut->writer) == 0)
        return error_copy(cut->failure);
    const Error *failure = cut->failure ?: cut->shortfall;
    return trace_writer_close(cut->writer, reason ?: failure ? failure->message : NULL);
}
