#include "lib/dotnet/gc_log.h"

#include <math.h>

#include "lib/dotnet/known_events.h"
#include "lib/profile/idmap.h"

enum { MAX_SUSPENSIONS = 8, MAX_GC_PROCESSES = 65536 };

/* Objects are born in generation 0, the large object heap and the pinned one. */
enum { AREAS = 5, LARGE_AREA = 3, SIZES_PER_AREA = 10 };

typedef struct {
    Collection collection;
    bool open, has_history;
    double objects_before[AREAS], objects_after[AREAS], size_before;
} Underway;

/* A thread asks for one before it has the lock, so several can be open while one is in force. */
typedef struct {
    bool open, for_gc, has_collection;
    uint64_t restarter; /* the thread that asked, except when a background collection begins */
    int64_t asked_ns, stopped_ns;
    int64_t counted_ns; /* up to here its time is some collection's already */
    Underway blocking;
} Suspension;

typedef struct {
    Suspension suspensions[MAX_SUSPENSIONS];
    Suspension *in_force;
    Underway background, *ended;
    int64_t restarted_ns; /* the end of the latest pause */
    bool has_baseline;
    int64_t baseline_ns;
    double baseline[AREAS]; /* the objects that the latest collection left */
} Process;

struct GcLog {
    CollectionHandler *handler;
    void *context;
    IdMap index;
    GPtrArray *processes;
};

GcLog *gc_log_new(CollectionHandler *handler, void *context)
{
    GcLog log = {handler, context, .processes = g_ptr_array_new_with_free_func(g_free)};
    return g_memdup2(&log, sizeof(log));
}

void gc_log_free(GcLog *log)
{
    if (!log)
        return;
    idmap_clear(&log->index);
    g_ptr_array_unref(log->processes);
    g_free(log);
}

const char *gc_reason_name(const Collection *collection)
{
    return collection->reason < g_strv_length((char **)gc_reasons) ? gc_reasons[collection->reason]
                                                                   : "Unknown";
}

bool gc_is_induced(const Collection *collection)
{
    const char *reason = gc_reason_name(collection);
    return g_str_has_prefix(reason, "Induced") && strcmp(reason, "InducedLowMemory") != 0;
}

/* What is allocated and freed again while a background collection runs shows in no size. */
static void estimate_allocation(Process *process, Underway *gc)
{
    Collection *collection = &gc->collection;
    bool usable = gc->has_history && collection->complete && collection->type != GC_TYPE_BACKGROUND;
    double allocated = 0;
    for (int area = 0; area < AREAS; area++) {
        if (area == 0 || area >= LARGE_AREA)
            allocated += fmax(gc->objects_before[area] - process->baseline[area], 0);
        process->baseline[area] = gc->objects_after[area];
    }
    if (usable && process->has_baseline) {
        collection->allocated = allocated;
        collection->allocating_ns = MAX(collection->start_ns - process->baseline_ns, 0);
    }
    collection->heap_before = gc->size_before > 0 ? gc->size_before : NAN;
    process->has_baseline = usable;
    process->baseline_ns = collection->start_ns;
}

static void hand_over(GcLog *log, Process *process, Underway *gc)
{
    if (!gc->open)
        return;
    estimate_allocation(process, gc);
    log->handler(&gc->collection, log->context);
    gc->open = false;
}

static void charge(Process *process, Suspension *suspension, Underway *gc, int64_t end_ns)
{
    Collection *collection = &gc->collection;
    int64_t start_ns = MIN(MAX(suspension->counted_ns, process->restarted_ns), end_ns);
    collection->pause_ns += end_ns - start_ns;
    collection->suspension_ns += CLAMP(suspension->stopped_ns - start_ns, 0, end_ns - start_ns);
    collection->pauses[collection->pause_count > 0] = (Pause){start_ns, end_ns};
    collection->pause_count = MIN(collection->pause_count + 1, 2);
    process->restarted_ns = suspension->counted_ns = MAX(end_ns, process->restarted_ns);
}

static void abandon(GcLog *log, Process *process, Suspension *suspension)
{
    suspension->blocking.collection.complete = false;
    hand_over(log, process, &suspension->blocking);
    suspension->open = false;
    if (process->in_force == suspension)
        process->in_force = NULL;
}

static void ask(GcLog *log, Process *process, const Event *event, uint32_t reason)
{
    Suspension *chosen = process->suspensions;
    for (Suspension *each = chosen; each < process->suspensions + MAX_SUSPENSIONS; each++) {
        if (each->open && each->restarter == event->thread->tid)
            abandon(log, process, each);
        if (chosen->open && (!each->open || each->asked_ns < chosen->asked_ns))
            chosen = each;
    }
    abandon(log, process, chosen);
    *chosen = (Suspension){
        .open = true,
        .for_gc = gc_suspends_for(reason),
        .restarter = event->thread->tid,
        .asked_ns = event->time_ns,
        .counted_ns = event->time_ns,
    };
}

static Suspension *suspension_of(Process *process, const Event *event)
{
    Suspension *found = NULL;
    for (Suspension *each = process->suspensions; each < process->suspensions + MAX_SUSPENSIONS;
         each++)
        if (each->open && each->restarter == event->thread->tid &&
            (!found || each->asked_ns > found->asked_ns))
            found = each;
    return found;
}

static void stop(Process *process, const Event *event)
{
    process->in_force = suspension_of(process, event);
    if (process->in_force)
        process->in_force->stopped_ns = event->time_ns;
}

static void restart(GcLog *log, Process *process, const Event *event)
{
    Suspension *suspension = suspension_of(process, event);
    if (!suspension)
        return;
    Underway *gc = suspension->blocking.open ? &suspension->blocking : &process->background;
    if (gc->open && (suspension->for_gc || suspension->blocking.open))
        charge(process, suspension, gc, event->time_ns);
    hand_over(log, process, &suspension->blocking);
    abandon(log, process, suspension);
}

static void start(GcLog *log, Process *process, const Event *event)
{
    Cursor in = event->payload;
    Collection collection = {
        .pid = event->thread->pid,
        .start_ns = event->time_ns,
        .end_ns = event->time_ns,
        .heap_before = NAN,
        .heap_after = NAN,
        .large_after = NAN,
        .promoted = NAN,
        .allocated = NAN,
    };
    collection.number = cursor_u32(&in);
    collection.generation = cursor_u32(&in);
    collection.reason = cursor_u32(&in);
    collection.type = cursor_u32(&in);
    if (cursor_failed(&in) || collection.generation >= GENERATIONS)
        return;
    Suspension *suspension = process->in_force;
    if (!suspension) { /* the trace began in it */
        log->handler(&collection, log->context);
        return;
    }

    /* One suspension can hold two collections. Of a background one GCStats counts the stopping. */
    Underway *background = &process->background;
    if (suspension->blocking.open)
        charge(process, suspension, &suspension->blocking, event->time_ns);
    else if (background->open && background->collection.start_ns >= suspension->asked_ns)
        charge(process, suspension, background, suspension->stopped_ns);
    if (suspension->has_collection)
        suspension->counted_ns = event->time_ns;
    suspension->has_collection = true;
    hand_over(log, process, &suspension->blocking);

    Underway *gc = collection.type == GC_TYPE_BACKGROUND ? background : &suspension->blocking;
    hand_over(log, process, gc);
    *gc = (Underway){collection, .open = true};
}

static Underway *current(Process *process)
{
    Underway *blocking = process->in_force ? &process->in_force->blocking : NULL;
    if (blocking && blocking->open && !blocking->collection.complete)
        return blocking;
    return process->background.open ? &process->background : NULL;
}

/* When its thread is slow to start, the runtime does a background collection there and then. */
static Underway *unmask(Process *process)
{
    Suspension *suspension = process->in_force;
    Underway *gc = &process->background;
    if (!suspension || suspension->blocking.open || gc->collection.pause_count > 0 ||
        gc->collection.start_ns < suspension->asked_ns)
        return gc;
    suspension->blocking = *gc;
    suspension->blocking.collection.type = GC_TYPE_BLOCKING;
    gc->open = false;
    return &suspension->blocking;
}

static void end(Process *process, const Event *event)
{
    Cursor in = event->payload;
    uint32_t number = cursor_u32(&in);
    Underway *gc = current(process);
    if (gc && gc->collection.number != number)
        gc = &process->background;
    process->ended = NULL;
    if (!gc || !gc->open || gc->collection.number != number)
        return;
    process->ended = gc == &process->background ? unmask(process) : gc;
    process->ended->collection.end_ns = event->time_ns;
    process->ended->collection.complete = true;
}

static void read_sizes(GcLog *log, Process *process, const Event *event)
{
    Underway *gc = g_steal_pointer(&process->ended);
    if (!gc || !gc->open)
        return;
    Cursor in = event->payload;
    double size[AREAS], promoted = 0, total = 0;
    for (int area = 0; area < AREAS; area++) {
        if (area == AREAS - 1 && cursor_failed(&in))
            return;
        if (area == AREAS - 1) /* since .NET 5, after counts of finalizers and handles */
            cursor_bytes(&in, 30);
        total += size[area] = (double)cursor_u64(&in);
        promoted += (double)cursor_u64(&in);
    }
    gc->collection.heap_after = total;
    gc->collection.large_after = size[LARGE_AREA];
    gc->collection.promoted = promoted;
    if (gc == &process->background)
        hand_over(log, process, gc);
}

/* The size, and then two kinds of free space in it. */
static double read_objects(Cursor *in, uint32_t pointer_size, double *size)
{
    double whole = (double)cursor_little_endian(in, pointer_size);
    double free_space = (double)cursor_little_endian(in, pointer_size);
    free_space += (double)cursor_little_endian(in, pointer_size);
    *size += whole;
    return whole - free_space;
}

/* There is one for each heap. */
static void read_history(Process *process, const Event *event, uint32_t pointer_size)
{
    Underway *gc = current(process);
    Cursor in = event->payload;
    cursor_bytes(&in, 26 + 7 * pointer_size); /* how it allocated, and why it collected */
    uint32_t areas = cursor_u32(&in);
    for (uint32_t area = 0; gc && area < MIN(areas, AREAS); area++) {
        Cursor sizes = cursor_sub(&in, (uint64_t)SIZES_PER_AREA * pointer_size);
        double size_after = 0;
        gc->objects_before[area] += read_objects(&sizes, pointer_size, &gc->size_before);
        gc->objects_after[area] += read_objects(&sizes, pointer_size, &size_after);
        gc->has_history = !cursor_failed(&sizes);
    }
}

static Process *process_of(GcLog *log, uint64_t pid)
{
    uint32_t position = idmap_get(&log->index, pid);
    if (!position && log->processes->len < MAX_GC_PROCESSES) {
        g_ptr_array_add(log->processes, g_new0(Process, 1));
        position = idmap_intern(&log->index, pid, log->processes->len);
        ((Process *)log->processes->pdata[position - 1])->restarted_ns = -MAX_EVENT_TIME_NS;
    }
    return position ? log->processes->pdata[position - 1] : NULL;
}

void gc_log_add(GcLog *log, const Event *event, uint32_t pointer_size)
{
    Process *process = process_of(log, event->thread->pid);
    Cursor in = event->payload;
    switch (process ? event_meaning(event->type) : MEANS_NOTHING) {
    case MEANS_SUSPEND_BEGIN:
        ask(log, process, event, cursor_u32(&in));
        break;
    case MEANS_SUSPEND_END:
        stop(process, event);
        break;
    case MEANS_RESTART_BEGIN:
        if (process->in_force)
            process->in_force->restarter = event->thread->tid;
        process->in_force = NULL;
        break;
    case MEANS_RESTART_END:
        restart(log, process, event);
        break;
    case MEANS_GC_START:
        start(log, process, event);
        break;
    case MEANS_GC_END:
        end(process, event);
        break;
    case MEANS_GC_HEAP_SIZES:
        read_sizes(log, process, event);
        break;
    case MEANS_GC_HEAP_HISTORY:
        read_history(process, event, pointer_size);
        break;
    default:
        break;
    }
}

void gc_log_finish(GcLog *log)
{
    for (unsigned i = 0; i < log->processes->len; i++) {
        Process *process = log->processes->pdata[i];
        for (int at = 0; at < MAX_SUSPENSIONS; at++)
            abandon(log, process, &process->suspensions[at]);
        hand_over(log, process, &process->background);
    }
}
