#include "lib/dotnet/ordered.h"

typedef struct {
    int64_t time_ns;
    uint64_t file_offset;
    EventType *type;
    TraceThread *thread, *capture_thread;
    uint32_t stack_id;
    uint32_t start, size; /* of the payload in `bytes`, which any activities follow */
    bool has_activity, has_related_activity;
} Held;

typedef struct {
    Meanings wanted;
    EventHandler handler;
    void *context;
    GArray *held;
    GByteArray *bytes;
} Sorter;

static int compare_times(const void *a, const void *b)
{
    int64_t left = ((const Held *)a)->time_ns, right = ((const Held *)b)->time_ns;
    return (left > right) - (left < right);
}

static Error *deliver(void *context)
{
    Sorter *sorter = context;
    g_array_sort(sorter->held, compare_times); /* it is stable */
    for (unsigned i = 0; i < sorter->held->len; i++) {
        const Held *held = &g_array_index(sorter->held, Held, i);
        const uint8_t *payload = sorter->bytes->data + held->start, *after = payload + held->size;
        Event event = {
            .type = held->type,
            .thread = held->thread,
            .capture_thread = held->capture_thread,
            .stack_id = held->stack_id,
            .time_ns = held->time_ns,
            .payload = cursor_over(payload, held->size, held->file_offset),
            .activity = held->has_activity ? after : NULL,
            .related_activity =
                held->has_related_activity ? after + (held->has_activity ? GUID_BYTES : 0) : NULL,
        };
        TRY(sorter->handler(&event, sorter->context));
    }
    g_array_set_size(sorter->held, 0);
    g_byte_array_set_size(sorter->bytes, 0);
    return NULL;
}

static Error *hold(const Event *event, void *context)
{
    Sorter *sorter = context;
    if (!(sorter->wanted & MEANING(event_meaning(event->type))))
        return NULL;
    Held held = {
        .time_ns = event->time_ns,
        .file_offset = cursor_offset(&event->payload),
        .type = event->type,
        .thread = event->thread,
        .capture_thread = event->capture_thread,
        .stack_id = event->stack_id,
        .start = sorter->bytes->len,
        .size = cursor_left(&event->payload),
        .has_activity = activity_is_set(event->activity),
        .has_related_activity = activity_is_set(event->related_activity),
    };
    g_array_append_val(sorter->held, held);
    g_byte_array_append(sorter->bytes, event->payload.at, held.size);
    if (held.has_activity)
        g_byte_array_append(sorter->bytes, event->activity, GUID_BYTES);
    if (held.has_related_activity)
        g_byte_array_append(sorter->bytes, event->related_activity, GUID_BYTES);
    bool full = sorter->held->len * sizeof(Held) + sorter->bytes->len > MAX_UNORDERED_BYTES;
    return full ? deliver(sorter) : NULL;
}

Error *events_run_ordered(EventStream *stream, bool with_stacks, Meanings wanted,
                          EventHandler handler, void *context)
{
    g_autoptr(GArray) held = g_array_new(false, false, sizeof(Held));
    g_autoptr(GByteArray) bytes = g_byte_array_sized_new(KIB);
    Sorter sorter = {wanted, handler, context, held, bytes};
    stream->at_sequence_point = deliver;
    Error *error = events_run(stream, with_stacks, hold, &sorter) ?: deliver(&sorter);
    stream->at_sequence_point = NULL;
    return error;
}
