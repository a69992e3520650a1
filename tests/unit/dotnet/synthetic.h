/* Builds small nettrace files of version 4 or 6, with one block for each thing that is added. */
#pragma once

#include "lib/dotnet/agent_events.h"
#include "lib/dotnet/blocks.h"
#include "lib/dotnet/nettrace.h"
#include "tests/unit/check.h"

#define MS INT64_C(1000000)
#define RUNTIME "Microsoft-Windows-DotNETRuntime"
#define RUNDOWN RUNTIME "Rundown"
#define SAMPLER "Microsoft-DotNETCore-SampleProfiler"

enum { PID = 42, SAMPLER_TID = 99, EXTERNAL = 1, MANAGED = 2, MODULE_ID = 7, METHOD_BYTES = 0x100 };

typedef struct {
    GByteArray *file, *payload; /* the next event or block takes the payload */
    bool version_6;
    uint32_t types, stacks, sequence;
} Trace;

static inline void trace_clear(Trace *trace)
{
    g_byte_array_unref(trace->file);
    g_byte_array_unref(trace->payload);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Trace, trace_clear)

static inline void put(Trace *trace, uint64_t value, size_t size)
{
    append_little_endian(trace->payload, value, size);
}

static inline void put_varint(Trace *trace, uint64_t value)
{
    append_varint(trace->payload, value);
}

/* Always two bytes, so that the size of its row is known beforehand. */
static inline void put_wide_varint(Trace *trace, uint32_t value)
{
    put(trace, 0x80 | (value & 0x7f) | value >> 7 << 8, 2);
}

static inline void put_utf16(Trace *trace, const char *text)
{
    long length;
    g_autofree gunichar2 *units = g_utf8_to_utf16(text, -1, NULL, &length, NULL);
    for (long i = 0; i <= length; i++)
        put(trace, units[i], 2);
}

static inline void put_utf8(Trace *trace, const char *text, size_t length_size)
{
    put(trace, strlen(text), length_size);
    g_byte_array_append(trace->payload, (const uint8_t *)text, strlen(text));
}

static inline GByteArray *take_payload(Trace *trace)
{
    GByteArray *taken = trace->payload;
    trace->payload = g_byte_array_new();
    return taken;
}

static inline void flush_payload(Trace *trace)
{
    g_autoptr(GByteArray) bytes = take_payload(trace);
    g_byte_array_append(trace->file, bytes->data, bytes->len);
}

static inline void open_object(Trace *trace, const char *name, uint32_t version)
{
    put(trace, TAG_BEGIN_OBJECT | TAG_BEGIN_OBJECT << 8 | TAG_NULL << 16, 3);
    put(trace, version, 4);
    put(trace, version, 4);
    put_utf8(trace, name, 4);
    put(trace, TAG_END_OBJECT, 1);
}

static inline void add_block(Trace *trace, BlockTable table)
{
    static const char *const names[] = {
        [TABLE_EVENTS] = "EventBlock", "MetadataBlock", "SPBlock", "StackBlock"};
    g_autoptr(GByteArray) content = take_payload(trace);
    if (trace->version_6) {
        put(trace, content->len | table << 24, 4);
    } else {
        open_object(trace, names[table], 2);
        put(trace, content->len, 4);
        put(trace, 0, -(trace->file->len + trace->payload->len) % 4);
    }
    g_byte_array_append(trace->payload, content->data, content->len);
    put(trace, TAG_END_OBJECT, !trace->version_6);
    flush_payload(trace);
}

/* It starts at 2026-03-01T00:00:00Z, and ticks in nanoseconds from 0. */
static inline Trace trace_begin(int version)
{
    Trace trace = {g_byte_array_new(), g_byte_array_new(), version == 6};
    put_utf8(&trace, NETTRACE_MAGIC, 0);
    if (trace.version_6) {
        put(&trace, UINT64_C(6) << 32, 8);
        put(&trace, 0, 4);
        flush_payload(&trace);
    } else {
        put_utf8(&trace, NETTRACE_SERIALIZER, 4);
        open_object(&trace, "Trace", 4);
    }
    put(&trace, 2026 | 3 << 16 | UINT64_C(1) << 48, 8);
    put(&trace, 0, 8);
    put(&trace, 0, 8);
    put(&trace, 1000 * MS, 8);
    put(&trace, 8, 4);
    if (trace.version_6) {
        put(&trace, 0, 4);
        add_block(&trace, TABLE_HEADER);
    } else {
        put(&trace, PID | UINT64_C(2) << 32, 8);
        put(&trace, MS | (int64_t)TAG_END_OBJECT << 32, 5);
        flush_payload(&trace);
    }
    return trace;
}

static inline void trace_end(Trace *trace)
{
    put(trace, trace->version_6 ? TABLE_END : TAG_NULL, trace->version_6 ? 4 : 1);
    flush_payload(trace);
}

static inline void add_row(Trace *trace, BlockTable table, EventHeader event)
{
    g_autoptr(GByteArray) content = take_payload(trace);
    put(trace, EVENT_BLOCK_HEADER_BYTES | EVENT_BLOCK_COMPRESSED << 16, 4);
    put(trace, 0, 8);
    put(trace, 0, 8);
    put(trace, 0xff & ~(EVENT_HAS_ACTIVITY | EVENT_HAS_RELATED_ACTIVITY), 1);
    uint64_t fields[] = {event.metadata_id, event.sequence - 1, SAMPLER_TID, 0,
                         event.thread_id,   event.stack_id,     event.ticks, content->len};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        put_varint(trace, fields[i]);
    g_byte_array_append(trace->payload, content->data, content->len);
    add_block(trace, table);
}

static inline uint32_t add_type(Trace *trace, const char *provider, uint32_t id, const char *name)
{
    g_autoptr(GByteArray) pending = take_payload(trace);
    trace->types++;
    if (trace->version_6) {
        put(trace, 0, 2);
        put(trace, strlen(provider) + strlen(name) + 6, 2);
        put_wide_varint(trace, trace->types);
        put_utf8(trace, provider, 1);
        put_wide_varint(trace, id);
        put_utf8(trace, name, 1);
        add_block(trace, TABLE_METADATA);
    } else {
        put(trace, trace->types, 4);
        put_utf16(trace, provider);
        put(trace, id, 4);
        put_utf16(trace, name);
        add_row(trace, TABLE_METADATA, (EventHeader){0});
    }
    g_byte_array_append(trace->payload, pending->data, pending->len);
    return trace->types;
}

/* The event is about `thread`, and has the stack that was added last. */
static inline void add_event(Trace *trace, const char *provider, uint32_t id, const char *name,
                             uint64_t thread, int64_t time_ns)
{
    uint32_t type = add_type(trace, provider, id, name);
    add_row(trace, TABLE_EVENTS,
            (EventHeader){type, ++trace->sequence, .stack_id = trace->stacks, .thread_id = thread,
                          .ticks = time_ns});
}

/* `addresses` are innermost first, and end with 0. */
static inline void add_stack(Trace *trace, const uint64_t *addresses)
{
    size_t depth = 0;
    while (addresses[depth])
        depth++;
    put(trace, ++trace->stacks | UINT64_C(1) << 32, 8);
    put(trace, depth * 8, 4);
    for (size_t i = 0; i < depth; i++)
        put(trace, addresses[i], 8);
    add_block(trace, TABLE_STACKS);
}

#define STACK(...) ((const uint64_t[]){__VA_ARGS__, 0})

static inline void add_sample(Trace *trace, uint64_t thread, int64_t time_ns, uint32_t type,
                              const uint64_t *addresses)
{
    add_stack(trace, addresses);
    put(trace, type, 4);
    add_event(trace, SAMPLER, 0, "", thread, time_ns);
}

/* A method without parameters. `id` is the event's: 143 loads, 144 unloads or runs down. */
static inline void add_method(Trace *trace, const char *provider, uint32_t id, int64_t time_ns,
                              uint64_t start, const char *type, const char *method)
{
    uint64_t fields[] = {1, MODULE_ID, start, METHOD_BYTES};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        put(trace, fields[i], 8);
    put(trace, 0, 4);
    put_utf16(trace, type);
    put_utf16(trace, method);
    put_utf16(trace, "void  ()");
    add_event(trace, provider, id, "", 1, time_ns);
}

enum { MAIN = 0x1000, SPIN = 0x2000, CALL = 0x3000, SLEEP = 0x4000, POLL = 0x5000 };

static inline void add_rundown(Trace *trace, int64_t time_ns)
{
    add_method(trace, RUNDOWN, 144, time_ns, MAIN, "P", "Main");
    add_method(trace, RUNDOWN, 144, time_ns, SPIN, "P", "Spin");
    add_method(trace, RUNDOWN, 144, time_ns, CALL, "P", "Call");
    add_method(trace, RUNDOWN, 144, time_ns, SLEEP, "System.Threading.Thread", "Sleep");
    add_method(trace, RUNDOWN, 144, time_ns, POLL, "System.Threading.Thread", "PollGC");
    put(trace, MODULE_ID, 8);
    put(trace, 0, 8);
    put(trace, 0, 8);
    put_utf16(trace, "/srv/shop/App.dll");
    add_event(trace, RUNDOWN, 154, "", 1, time_ns);
}

static inline Error *read_bytes(const GByteArray *file, size_t size, Profile *profile)
{
    g_autoptr(Input) input = input_from_memory(file->data, size);
    return nettrace_read(input, profile);
}

static inline Profile *read_trace(const Trace *trace, ReadOptions options)
{
    Profile *profile = profile_new(NULL, &options);
    assert_ok(read_bytes(trace->file, trace->file->len, profile));
    return profile;
}

/* The default metric of the running, or of the waiting, rows that end in the frame. */
static inline int64_t cost(const Profile *profile, const char *name, bool waiting)
{
    double sum = 0;
    for (uint32_t i = 0; i < profile->row_count; i++)
        if (profile->rows[i].waiting == waiting &&
            strcmp(profile_leaf(profile, profile->rows[i].stack)->name, name) == 0)
            sum += profile_values(profile, i)[profile->default_metric];
    return (int64_t)sum;
}

#define assert_json_has(value, part)                                                               \
    do {                                                                                           \
        g_autofree char *json_ = json_to_text(value);                                              \
        assert_contains(json_, part);                                                              \
    } while (0)
