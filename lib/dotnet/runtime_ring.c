#include "lib/dotnet/runtime_ring.h"

#include "lib/base/units.h"
#include "lib/dotnet/code_events.h"
#include "lib/dotnet/encoder.h"
#include "lib/dotnet/payload.h"
#include "lib/dotnet/transcoder.h"
#include "lib/spec/catalogue.h"

struct RuntimeRing {
    EventRing *ring;
    StreamOwner owner;
    Transcoder *transcoder;
    uint32_t types[KEPT_COUNT];
    GByteArray *poll; /* the one under way */
    bool aligned;
    int64_t clock_offset_ns, latest_ns, reached_ns; /* of the stream */
    int64_t reading_ns, silence_ns;                 /* of the latest of each */
};

static int64_t time_of(RuntimeRing *self, int64_t ticks)
{
    if (!self->aligned)
        self->clock_offset_ns =
            self->owner.clock_offset(self->owner.context, runtime_ring_header(self));
    self->aligned = true;
    int64_t time_ns = (int64_t)((uint64_t)ticks + (uint64_t)self->clock_offset_ns);
    return CLAMP(time_ns, 0, INT64_MAX / 2);
}

static void note(RuntimeRing *self, KeptTag tag, int64_t time_ns, const void *data, size_t size)
{
    event_ring_note(self->ring, self->types[tag], time_ns, cursor_over(data, size, 0));
}

static Error *define(void *context, Cursor record, uint32_t *ret_type)
{
    RuntimeRing *self = context;
    Cursor in = record;
    g_autofree char *provider = payload_text(&in);
    uint32_t event_id = cursor_u32(&in);
    if (cursor_failed(&in))
        return cursor_error(&in, "metadata record");
    /* The runtime names each type of object only once. */
    bool stands = event_id == EVENT_TYPE_NAMES && strcmp(provider, PROVIDER_RUNTIME) == 0;
    *ret_type =
        event_ring_define(self->ring, stands ? RING_STANDING : RING_EVENT, KEPT_EVENT, record);
    return NULL;
}

static void lose(void *context, uint64_t count)
{
    RuntimeRing *self = context;
    note(self, KEPT_LOSS, self->latest_ns, &count, sizeof(count));
}

static void warn(void *context, const char *text)
{
    RuntimeRing *self = context;
    note(self, KEPT_WARNING, self->latest_ns, text, strlen(text) + 1);
}

static void settle(void *context, int64_t ticks)
{
    RuntimeRing *self = context;
    int64_t time_ns = time_of(self, ticks);
    self->reached_ns = MAX(self->reached_ns, time_ns);
    note(self, KEPT_SEQUENCE_POINT, time_ns, NULL, 0);
}

static void keep_event(void *context, const TranscodedEvent *from)
{
    RuntimeRing *self = context;
    RingEvent kept = {
        from->event, {.tid = from->tid, .writer = from->writer_tid}, from->sorted, from->payload};
    UniversalEvent *event = &kept.event;
    event->time_ns = time_of(self, event->time_ns);
    self->latest_ns = MAX(self->latest_ns, event->time_ns);
    if (from->sorted)
        self->reached_ns = MAX(self->reached_ns, event->time_ns);
    if (event_ring_add(self->ring, &kept) && self->owner.see_stack)
        self->owner.see_stack(self->owner.context, event->addresses, event->depth, event->time_ns);
}

RuntimeRing *runtime_ring_new(EventRing *ring, StreamOwner owner)
{
    RuntimeRing *self = g_new(RuntimeRing, 1);
    TranscoderOutput output = {define, lose, warn, settle, self};
    *self = (RuntimeRing){ring, owner, transcoder_new_into(output, keep_event, self),
                          .poll = g_byte_array_new(), .latest_ns = event_ring_oldest_ns(ring)};
    for (KeptTag tag = KEPT_SEQUENCE_POINT; tag < KEPT_COUNT; tag++) {
        RingRole role = tag == KEPT_LOSS || tag == KEPT_WARNING ? RING_LATE : RING_READING;
        self->types[tag] = event_ring_define(ring, role, tag, cursor_over(NULL, 0, 0));
    }
    return self;
}

void runtime_ring_free(RuntimeRing *self)
{
    if (!self)
        return;
    transcoder_free(self->transcoder);
    g_byte_array_unref(self->poll);
    g_free(self);
}

Error *runtime_ring_feed(RuntimeRing *self, const void *data, size_t size, bool *ret_ended)
{
    TRY(transcoder_feed(self->transcoder, data, size));
    const TraceHeader *header = runtime_ring_header(self);
    if (header && header->ticks_per_second != NS_PER_S)
        return error_new(ERROR_BAD_DATA, "the runtime's clock does not count nanoseconds");
    *ret_ended = transcoder_stream_ended(self->transcoder);
    return NULL;
}

const TraceHeader *runtime_ring_header(const RuntimeRing *self)
{
    return transcoder_header(self->transcoder);
}

int64_t runtime_ring_reached_ns(const RuntimeRing *self)
{
    return self->reached_ns;
}

void runtime_ring_catch_up(RuntimeRing *self, int64_t time_ns)
{
    if (self->reading_ns > self->silence_ns && time_ns >= self->silence_ns + NS_PER_S)
        note(self, KEPT_SILENCE, self->silence_ns = time_ns, NULL, 0);
    self->reached_ns = MAX(self->reached_ns, time_ns);
}

static void add_reading(RuntimeRing *self, KeptTag tag, int64_t time_ns, const void *data,
                        size_t size)
{
    self->reading_ns = MAX(self->reading_ns, time_ns);
    note(self, tag, time_ns, data, size);
}

void runtime_ring_add_thread_cpu(RuntimeRing *self, uint32_t thread_id, uint64_t cpu_ns,
                                 const char *name)
{
    KeptThread thread = {thread_id, cpu_ns};
    g_strlcpy(thread.name, name, sizeof(thread.name));
    g_byte_array_append(self->poll, (const uint8_t *)&thread, sizeof(thread));
}

void runtime_ring_end_poll(RuntimeRing *self, int64_t time_ns, uint64_t process_cpu_ns)
{
    append_little_endian(self->poll, process_cpu_ns, sizeof(process_cpu_ns));
    add_reading(self, KEPT_POLL, time_ns, self->poll->data, self->poll->len);
    g_byte_array_set_size(self->poll, 0);
}

void runtime_ring_add_proc_counters(RuntimeRing *self, int64_t time_ns, const uint64_t *values)
{
    add_reading(self, KEPT_COUNTERS, time_ns, values, AGENT_PROC_COUNTER_COUNT * sizeof(*values));
}

void runtime_ring_add_debug_output(RuntimeRing *self, int64_t time_ns, const char *text)
{
    add_reading(self, KEPT_DEBUG_OUTPUT, time_ns, text, strlen(text) + 1);
}
