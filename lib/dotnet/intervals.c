#include "lib/dotnet/intervals.h"

#include <math.h>
#include <xxhash.h>

#include "lib/dotnet/gc_log.h"
#include "lib/dotnet/payload.h"

enum { METHOD_IS_JITTED = 0x8, TIER_SHIFT = 7, TIER_MASK = 7, WAIT_IS_SYNCHRONOUS = 1 };
enum { TIER_1 = 4, TIER_0_INSTRUMENTED = 6 };

const char *const interval_kind_names[] = {
    "gc", "jit", "lock", "task-wait", "wait", "request", "exception", "log", "debug-output",
};

static const Meanings meanings_of[] = {
    [INTERVAL_GC] = GC_MEANINGS,
    [INTERVAL_JIT] = MEANINGS_FROM(MEANS_JIT_START, MEANS_METHOD_LOAD),
    [INTERVAL_LOCK] = MEANINGS_FROM(MEANS_LOCK_START, MEANS_LOCK_STOP),
    [INTERVAL_TASK_WAIT] = MEANINGS_FROM(MEANS_AWAIT_BEGIN, MEANS_AWAIT_END),
    [INTERVAL_HANDLE_WAIT] = MEANINGS_FROM(MEANS_HANDLE_WAIT_START, MEANS_HANDLE_WAIT_STOP),
    [INTERVAL_REQUEST] = MEANINGS_FROM(MEANS_REQUEST_START, MEANS_REQUEST_STOP),
    [INTERVAL_EXCEPTION] = MEANING(MEANS_EXCEPTION),
    [INTERVAL_LOG] = MEANING(MEANS_LOG),
    [INTERVAL_DEBUG_OUTPUT] = MEANING(MEANS_DEBUG_OUTPUT),
};

static const char *const tier_names[] = {
    "Unknown",
    "MinOptJitted",
    "Optimized",
    "QuickJitted",
    "OptimizedTier1",
    "OptimizedTier1OSR",
    "QuickJittedInstrumented",
    "OptimizedTier1Instrumented",
};

/* How a thread comes to wait or to throw, below the method that wanted to. */
static const char *const waiting_frames[] = {
    "System.Diagnostics.Tracing.", "System.Runtime.CompilerServices.", "System.Threading.", NULL};
static const char *const throwing_frames[] = {"System.Runtime.EH.",
                                              "System.Runtime.ExceptionServices.",
                                              "System.Runtime.CompilerServices.TaskAwaiter", NULL};

typedef struct {
    uint64_t key;
    Interval interval;
    char *name;
} Open;

typedef struct {
    EventPass pass;
    Profile *profile;
    IntervalHandler *handler;
    void *context;
    GHashTable *open;
    GcLog *gc_log;
    Error *gc_error;
} Pairing;

static void open_free(void *data)
{
    g_free(((Open *)data)->name);
    g_free(data);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Open, open_free)

TaskEvent task_event_read(const Event *event)
{
    Cursor in = event->payload;
    Meaning meaning = event_meaning(event->type);
    if (meaning != MEANS_YIELD_END && meaning != MEANS_CONTINUATION_END)
        cursor_bytes(&in, 8); /* the scheduler and the task that were current */
    uint32_t id = cursor_u32(&in);
    return (TaskEvent){id, meaning == MEANS_AWAIT_BEGIN && cursor_u32(&in) == WAIT_IS_SYNCHRONOUS};
}

static Error *emit(Pairing *pairing, const Interval *interval)
{
    return window_holds(pairing->profile, interval->start_ns)
               ? pairing->handler(interval, pairing->context)
               : NULL;
}

static Interval instant(IntervalKind kind, const Event *event)
{
    return (Interval){kind,           event->thread->pid, event->thread->tid,
                      event->time_ns, event->time_ns,     .name = ""};
}

static Error *find_stack(Pairing *pairing, const Event *event, const char *const *dropped,
                         Interval *interval)
{
    TRY(event_pass_stack(&pairing->pass, event, &interval->stack));
    if (!pairing->profile->options.raw)
        interval->stack = stack_without_leaves(pairing->profile, interval->stack, dropped);
    return NULL;
}

static const char *shown(const Pairing *pairing, const char *text)
{
    return pairing->profile->options.hides_payloads ? HIDDEN_TEXT : text;
}

/* A request may end on another thread, so its activity tells which one it is. */
static uint64_t key_of(IntervalKind kind, const Event *event, uint64_t id)
{
    uint64_t parts[] = {kind, event->thread->pid, event->thread->tid, id};
    if (kind == INTERVAL_REQUEST && event->activity)
        memcpy(&parts[2], event->activity, GUID_BYTES);
    return XXH3_64bits_withSeed(parts, sizeof(parts), idmap_seed());
}

static Error *begin(Pairing *pairing, const Event *event, uint64_t id, const Interval *interval)
{
    if (g_hash_table_size(pairing->open) == MAX_OPEN_INTERVALS)
        return error_new(ERROR_LIMIT, "the nettrace is past the limit of %d unfinished intervals",
                         MAX_OPEN_INTERVALS);
    Open *open = g_new(Open, 1);
    *open = (Open){key_of(interval->kind, event, id), *interval, g_strdup(interval->name)};
    open->interval.name = open->name;
    g_hash_table_replace(pairing->open, &open->key, open);
    return NULL;
}

/* NULL when its beginning is not in the trace. */
static Open *take(Pairing *pairing, IntervalKind kind, const Event *event, uint64_t id)
{
    uint64_t key = key_of(kind, event, id);
    void *open = NULL;
    if (!g_hash_table_steal_extended(pairing->open, &key, NULL, &open))
        return NULL;
    Interval *interval = &((Open *)open)->interval;
    interval->end_ns = MAX(event->time_ns, interval->start_ns);
    return open;
}

static Error *end(Pairing *pairing, IntervalKind kind, const Event *event, uint64_t id)
{
    g_autoptr(Open) open = take(pairing, kind, event, id);
    return open ? emit(pairing, &open->interval) : NULL;
}

static Error *begin_wait(Pairing *pairing, IntervalKind kind, const Event *event, uint64_t id)
{
    Interval interval = instant(kind, event);
    TRY(find_stack(pairing, event, waiting_frames, &interval));
    return begin(pairing, event, id, &interval);
}

/* The runtime's own measure holds even where lost events would pair the wrong two. */
static Error *end_lock(Pairing *pairing, const Event *event)
{
    g_autoptr(Open) open = take(pairing, INTERVAL_LOCK, event, 0);
    Interval interval = open ? open->interval : instant(INTERVAL_LOCK, event);
    if (!open)
        TRY(find_stack(pairing, event, waiting_frames, &interval));
    Cursor in = event->payload;
    cursor_bytes(&in, 3);
    double measured_ns = cursor_f64(&in);
    if (measured_ns > 0 && measured_ns < (double)MAX_EVENT_TIME_NS)
        interval.start_ns = interval.end_ns - (int64_t)measured_ns;
    return emit(pairing, &interval);
}

static Error *begin_compiling(Pairing *pairing, const Event *event)
{
    Cursor in = event->payload;
    uint64_t method = cursor_u64(&in);
    cursor_bytes(&in, 12); /* module and token */
    Interval interval = instant(INTERVAL_JIT, event);
    interval.il_bytes = cursor_u32(&in);
    return begin(pairing, event, method, &interval);
}

static Error *end_compiling(Pairing *pairing, const Event *event)
{
    Cursor in = event->payload;
    uint64_t method = cursor_u64(&in);
    cursor_bytes(&in, 8);
    uint64_t address = cursor_u64(&in);
    uint32_t size = cursor_u32(&in);
    cursor_bytes(&in, 4);
    uint32_t flags = cursor_u32(&in), tier = flags >> TIER_SHIFT & TIER_MASK;
    if (!(flags & METHOD_IS_JITTED))
        return NULL;

    g_autoptr(Open) open = take(pairing, INTERVAL_JIT, event, method);
    Interval interval = open ? open->interval : instant(INTERVAL_JIT, event);
    FrameId frame =
        code_map_find(pairing->pass.survey->code, interval.pid, address, event->time_ns, &ALL_TIME);
    interval.name = frame ? pairing->profile->frames->frames[frame].name : "[GC poll]";
    interval.detail = tier_names[tier];
    interval.untimed = !open;
    interval.in_background = tier == TIER_1 || tier >= TIER_0_INSTRUMENTED;
    interval.native_bytes = size;
    return emit(pairing, &interval);
}

static Error *begin_request(Pairing *pairing, const Event *event)
{
    Cursor in = event->payload;
    g_autofree char *method = payload_text(&in);
    g_autofree char *path = payload_text(&in);
    g_autofree char *name = g_strconcat(method, " ", path, NULL);
    Interval interval = instant(INTERVAL_REQUEST, event);
    interval.name = shown(pairing, name);
    return begin(pairing, event, 0, &interval);
}

static Error *read_exception(Pairing *pairing, const Event *event)
{
    Cursor in = event->payload;
    g_autofree char *type = payload_text(&in);
    g_autofree char *message = payload_text(&in);
    Interval interval = instant(INTERVAL_EXCEPTION, event);
    TRY(find_stack(pairing, event, throwing_frames, &interval));
    interval.name = *type ? type : UNNAMED;
    interval.detail = shown(pairing, message);
    return emit(pairing, &interval);
}

static Error *read_line(Pairing *pairing, IntervalKind kind, const Event *event)
{
    g_autoptr(json_t) fields = event_fields(pairing->pass.stream, event);
    Interval interval = instant(kind, event);
    interval.tid = kind == INTERVAL_LOG ? interval.tid : 0;
    interval.name = json_get_text_or(fields, "LoggerName", "debug output");
    interval.detail =
        shown(pairing, json_get_text(fields, kind == INTERVAL_LOG ? "FormattedMessage" : "Text"));
    return emit(pairing, &interval);
}

static void read_collection(const Collection *gc, void *context)
{
    Pairing *pairing = context;
    g_autofree char *name = g_strdup_printf(
        "GC %u, generation %u%s, %s", gc->number, gc->generation,
        gc->type == GC_TYPE_BACKGROUND ? " in the background" : "", gc_reason_name(gc));
    for (uint32_t i = 0; i < gc->pause_count && !pairing->gc_error; i++)
        pairing->gc_error =
            emit(pairing, &(Interval){INTERVAL_GC, gc->pid, 0, gc->pauses[i].start_ns,
                                      gc->pauses[i].end_ns, .name = name});
}

static Error *read_event(const Event *event, void *context)
{
    Pairing *pairing = context;
    switch (event_meaning(event->type)) {
    case MEANS_JIT_START:
        return begin_compiling(pairing, event);
    case MEANS_METHOD_LOAD:
        return end_compiling(pairing, event);
    case MEANS_LOCK_START:
        return begin_wait(pairing, INTERVAL_LOCK, event, 0);
    case MEANS_LOCK_STOP:
        return end_lock(pairing, event);
    case MEANS_HANDLE_WAIT_START:
        return begin_wait(pairing, INTERVAL_HANDLE_WAIT, event, 0);
    case MEANS_HANDLE_WAIT_STOP:
        return end(pairing, INTERVAL_HANDLE_WAIT, event, 0);
    case MEANS_AWAIT_BEGIN: {
        TaskEvent task = task_event_read(event);
        return task.blocks ? begin_wait(pairing, INTERVAL_TASK_WAIT, event, task.id) : NULL;
    }
    case MEANS_AWAIT_END:
        return end(pairing, INTERVAL_TASK_WAIT, event, task_event_read(event).id);
    case MEANS_REQUEST_START:
        return begin_request(pairing, event);
    case MEANS_REQUEST_STOP:
        return end(pairing, INTERVAL_REQUEST, event, 0);
    case MEANS_EXCEPTION:
        return read_exception(pairing, event);
    case MEANS_LOG:
        return read_line(pairing, INTERVAL_LOG, event);
    case MEANS_DEBUG_OUTPUT:
        return read_line(pairing, INTERVAL_DEBUG_OUTPUT, event);
    default:
        gc_log_add(pairing->gc_log, event, pairing->pass.stream->file.header.pointer_size);
        return g_steal_pointer(&pairing->gc_error);
    }
}

static int compare_starts(const void *a, const void *b)
{
    const Interval *left = &((const Open *)a)->interval, *right = &((const Open *)b)->interval;
    return (left->start_ns > right->start_ns) - (left->start_ns < right->start_ns);
}

/* A deadlock has no event that ends it. But after a loss, neither may a wait that is long over. */
static Error *emit_unfinished(Pairing *pairing)
{
    const Origin *origin = &pairing->profile->origin;
    if (origin->quality.lost_events > 0)
        return NULL;
    g_autoptr(GList) all = g_list_sort(g_hash_table_get_values(pairing->open), compare_starts);
    for (const GList *each = all; each; each = each->next) {
        Interval interval = ((const Open *)each->data)->interval;
        interval.end_ns = origin->duration_ns;
        interval.unfinished = true;
        if (interval.kind != INTERVAL_JIT && interval.end_ns > interval.start_ns)
            TRY(emit(pairing, &interval));
    }
    return NULL;
}

Error *intervals_read(const Survey *survey, unsigned kinds, bool with_stacks,
                      IntervalHandler *handler, void *context)
{
    g_autoptr(GHashTable) open =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, open_free);
    Pairing pairing = {{survey, 0, with_stacks}, survey->profile, handler, context, open};
    g_autoptr(GcLog) gc_log = pairing.gc_log = gc_log_new(read_collection, &pairing);
    for (IntervalKind kind = 0; kind < INTERVAL_KIND_COUNT; kind++)
        pairing.pass.wanted |= kinds & INTERVALS_OF(kind) ? meanings_of[kind] : 0;
    TRY(event_pass_run(&pairing.pass, read_event, &pairing));
    gc_log_finish(gc_log);
    return pairing.gc_error ?: emit_unfinished(&pairing);
}
