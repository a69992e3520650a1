#include "agent/capture/conditions/dispatch.h"

#include <string.h>

#include "lib/base/units.h"
#include "lib/dotnet/payload.h"
#include "lib/dotnet/splitter.h"

enum {
    MAX_TYPE_BYTES = 4 * MIB,
    MAX_HELD_BYTES = 16 * MIB,
    MAX_THREADS = 65536,
    /* The runtime flushes every 100 ms, so after this much silence it had nothing to say. */
    SETTLED_MS = 500,
};

G_STATIC_ASSERT(MAX_CONDITIONS <= 32);

typedef struct {
    EventType type;
    uint32_t at_once, in_order; /* a bit for each watch that wants it so */
} Route;

typedef struct {
    Route *route;
    int64_t at_ns;
    uint64_t thread;
    uint8_t activity[GUID_BYTES];
    uint32_t size;
    uint8_t payload[];
} Held;

struct Dispatch {
    const GPtrArray *watches;
    Splitter *splitter;
    GHashTable *routes;    /* by metadata id */
    GHashTable *sequences; /* the latest number, by capturing thread */
    size_t type_bytes;
    int64_t started_ns, now_ns;
    uint64_t clock_offset;
    bool has_clock, forgot_threads;

    GPtrArray *held;
    size_t held_bytes;
    int64_t newest_ns;   /* of any event */
    int64_t complete_ns; /* every event up to here has been read */
    int64_t released_ns; /* of the last that was handed over in order */
    int64_t doubtful_ns; /* events up to here may have been lost */
    int64_t silent_since_ns;
    int silent_ms;
};

#define FOR_EACH_WATCH(watch, dispatch)                                                            \
    for (Watch * watch, **at_ = (Watch **)(dispatch)->watches->pdata, /* NOLINT: it is a name */   \
                            **end_ = at_ + (dispatch)->watches->len;                               \
         at_ < end_ && ((watch) = *at_); at_++)

static void route_free(void *data)
{
    event_type_clear(&((Route *)data)->type);
    g_free(data);
}

Dispatch *dispatch_new(const GPtrArray *watches, int64_t started_ns)
{
    Dispatch dispatch = {
        watches,
        splitter_new(),
        g_hash_table_new_full(NULL, NULL, NULL, route_free),
        g_hash_table_new(NULL, NULL),
        .started_ns = started_ns,
        .held = g_ptr_array_new_with_free_func(g_free),
    };
    return g_memdup2(&dispatch, sizeof(dispatch));
}

void dispatch_free(Dispatch *dispatch)
{
    if (!dispatch)
        return;
    splitter_free(dispatch->splitter);
    g_ptr_array_unref(dispatch->held);
    g_hash_table_unref(dispatch->routes);
    g_hash_table_unref(dispatch->sequences);
    g_free(dispatch);
}

/* A target may have a time namespace, or lie. */
static int64_t our_time(Dispatch *dispatch, int64_t ticks)
{
    int64_t sync_ticks = dispatch->splitter->header.sync_ticks;
    if (!dispatch->has_clock &&
        (sync_ticks < dispatch->started_ns || sync_ticks > dispatch->now_ns))
        dispatch->clock_offset = (uint64_t)dispatch->started_ns - (uint64_t)sync_ticks;
    dispatch->has_clock = true;
    return CLAMP((int64_t)((uint64_t)ticks + dispatch->clock_offset), dispatch->started_ns,
                 dispatch->now_ns);
}

static void deliver(const Dispatch *dispatch, uint32_t wanted_by, const LiveEvent *event)
{
    for (; wanted_by; wanted_by &= wanted_by - 1) {
        Watch *watch = dispatch->watches->pdata[__builtin_ctz(wanted_by)];
        watch->watcher->event(watch, event);
    }
}

/* What is held, or comes later from before now, may be one half of a pair. */
static void report_loss(Dispatch *dispatch)
{
    g_ptr_array_set_size(dispatch->held, 0);
    dispatch->held_bytes = 0;
    dispatch->doubtful_ns = dispatch->newest_ns;
    FOR_EACH_WATCH (watch, dispatch) {
        mailbox_warn(watch->mailbox, "events came faster than they could be read, so a condition "
                                     "may have been met unseen");
        if (watch->watcher->missed)
            watch->watcher->missed(watch);
    }
}

static int by_time(const void *first, const void *second)
{
    int64_t first_ns = (*(Held **)first)->at_ns, second_ns = (*(Held **)second)->at_ns;
    return (first_ns > second_ns) - (first_ns < second_ns);
}

static void release(Dispatch *dispatch, int64_t until_ns)
{
    if (until_ns <= dispatch->complete_ns)
        return;
    dispatch->complete_ns = until_ns;
    g_ptr_array_sort(dispatch->held, by_time); /* stable */
    unsigned count = 0;
    for (; count < dispatch->held->len; count++) {
        const Held *held = dispatch->held->pdata[count];
        if (held->at_ns > until_ns)
            break;
        deliver(dispatch, held->route->in_order,
                &(LiveEvent){&held->route->type, held->at_ns, held->thread, held->activity,
                             dispatch->splitter->header.pointer_size,
                             cursor_over(held->payload, held->size, 0)});
        dispatch->held_bytes -= sizeof(Held) + held->size;
        dispatch->released_ns = held->at_ns;
    }
    if (count > 0)
        g_ptr_array_remove_range(dispatch->held, 0, count);
    FOR_EACH_WATCH (watch, dispatch)
        if (watch->watcher->caught_up)
            watch->watcher->caught_up(watch, until_ns);
}

static void hold(Dispatch *dispatch, Route *route, const LiveEvent *event)
{
    size_t size = cursor_left(&event->payload);
    if (event->at_ns <= dispatch->doubtful_ns)
        return;
    if (event->at_ns < dispatch->released_ns || dispatch->held_bytes + size > MAX_HELD_BYTES) {
        report_loss(dispatch);
        return;
    }
    Held *held = g_malloc(sizeof(Held) + size);
    *held = (Held){route, event->at_ns, event->thread, .size = size};
    if (event->activity)
        memcpy(held->activity, event->activity, GUID_BYTES);
    memcpy(held->payload, event->payload.at, size);
    g_ptr_array_add(dispatch->held, held);
    dispatch->held_bytes += sizeof(Held) + size;
}

static Error *define_type(void *context, const EventHeader *header, Cursor in)
{
    Dispatch *dispatch = context;
    dispatch->type_bytes += sizeof(Route) + cursor_left(&in);
    if (dispatch->type_bytes > MAX_TYPE_BYTES)
        return error_new(ERROR_LIMIT, "the process defined too many types of event");
    void *id = GUINT_TO_POINTER(cursor_u32(&in));
    if (g_hash_table_contains(dispatch->routes, id))
        return NULL;
    Route *route = g_new0(Route, 1);
    g_hash_table_insert(dispatch->routes, id, route);
    route->type.provider = payload_text(&in);
    route->type.id = cursor_u32(&in);
    route->type.name = payload_text(&in);
    if (cursor_failed(&in))
        return cursor_error(&in, "event type");
    route->type.description = g_bytes_new(in.at, cursor_left(&in));
    for (unsigned i = 0; i < dispatch->watches->len; i++) {
        Watch *watch = dispatch->watches->pdata[i];
        if (watch->watcher->wants && watch->watcher->wants(watch, &route->type))
            *(watch->watcher->in_order ? &route->in_order : &route->at_once) |= 1U << i;
    }
    return NULL;
}

/* `written` of the thread's events are accounted for; a thread id that is used again starts at 1.
 */
static void check_sequence(Dispatch *dispatch, uint64_t thread, uint32_t written, uint32_t latest)
{
    void *known = NULL, *key = GSIZE_TO_POINTER(thread);
    bool is_known = g_hash_table_lookup_extended(dispatch->sequences, key, NULL, &known);
    if (!is_known && g_hash_table_size(dispatch->sequences) == MAX_THREADS) {
        g_hash_table_remove_all(dispatch->sequences);
        dispatch->forgot_threads = true;
    }
    if (written > GPOINTER_TO_UINT(known) && (is_known || !dispatch->forgot_threads))
        report_loss(dispatch);
    g_hash_table_insert(dispatch->sequences, key, GUINT_TO_POINTER(latest));
}

typedef struct {
    Dispatch *dispatch;
    int64_t sorted_ns;
} BlockReading;

static Error *read_event(void *context, const EventHeader *header, Cursor payload)
{
    BlockReading *reading = context;
    Dispatch *dispatch = reading->dispatch;
    int64_t at_ns = our_time(dispatch, header->ticks);
    dispatch->newest_ns = MAX(dispatch->newest_ns, at_ns);
    check_sequence(dispatch, header->capture_thread_id, header->sequence - 1, header->sequence);
    if (header->sorted)
        reading->sorted_ns = at_ns;
    Route *route = g_hash_table_lookup(dispatch->routes, GUINT_TO_POINTER(header->metadata_id));
    if (!route)
        return NULL;
    LiveEvent event = {&route->type,
                       at_ns,
                       header->thread_id,
                       header->activity,
                       dispatch->splitter->header.pointer_size,
                       payload};
    deliver(dispatch, route->at_once, &event);
    if (route->in_order)
        hold(dispatch, route, &event);
    return NULL;
}

static void read_sequence_point(Dispatch *dispatch, Cursor in)
{
    int64_t at_ns = our_time(dispatch, (int64_t)cursor_u64(&in));
    for (uint32_t count = cursor_u32(&in); count > 0 && cursor_more(&in); count--) {
        uint64_t thread = cursor_u64(&in);
        uint32_t written = cursor_u32(&in);
        if (written >
            GPOINTER_TO_UINT(g_hash_table_lookup(dispatch->sequences, GSIZE_TO_POINTER(thread))))
            check_sequence(dispatch, thread, written, written);
    }
    release(dispatch, at_ns);
}

static Error *read_block(void *context, const Block *block)
{
    BlockReading reading = {context};
    if (block->kind == BLOCK_METADATA)
        return block_for_each_event(block, define_type, context);
    if (block->kind == BLOCK_SEQUENCE_POINT)
        read_sequence_point(context, block->payload);
    if (block->kind == BLOCK_EVENTS)
        TRY(block_for_each_event(block, read_event, &reading));
    release(context, reading.sorted_ns);
    return NULL;
}

Error *dispatch_feed(Dispatch *dispatch, const void *data, size_t size, int64_t now_ns,
                     bool *ret_ended)
{
    dispatch->now_ns = now_ns;
    dispatch->silent_since_ns = 0;
    dispatch->silent_ms = 0;
    TRY(splitter_feed(dispatch->splitter, data, size, read_block, dispatch));
    *ret_ended = dispatch->splitter->ended;
    return NULL;
}

/* Silence is counted in waits and not by the clock, which also runs while the machine does not. */
void dispatch_idle(Dispatch *dispatch, int waited_ms, int64_t now_ns)
{
    dispatch->silent_since_ns = dispatch->silent_since_ns ?: now_ns;
    dispatch->silent_ms += waited_ms;
    if (dispatch->silent_ms < SETTLED_MS)
        return;
    release(dispatch, dispatch->silent_since_ns);
    dispatch->silent_since_ns = now_ns;
    dispatch->silent_ms = 0;
}

void dispatch_finish(Dispatch *dispatch)
{
    release(dispatch, dispatch->newest_ns);
}
