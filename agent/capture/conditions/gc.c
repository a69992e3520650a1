/* Long pauses for garbage collection, and collections of generation 2. */
#include <math.h>

#include "agent/capture/conditions/watch.h"
#include "lib/base/units.h"
#include "lib/dotnet/gc_log.h"
#include "lib/dotnet/known_events.h"

enum { MAX_SUSPENSIONS = 8 }; /* asked for at once: by the GC, the sampler, the JIT, a debugger */

typedef struct {
    uint32_t number, generation, reason, type;
} GcStart;

typedef struct {
    uint64_t thread; /* which asked, and later which restarts; 0 for an empty row */
    int64_t asked_ns;
    GcStart gc; /* the last that began within it; its number is 0 for none */
} Suspension;

/* Only those for the GC are kept. */
typedef struct {
    Suspension rows[MAX_SUSPENSIONS];
    Suspension *in_force;
} Pauses;

static GcStart read_gc_start(Cursor in)
{
    GcStart gc;
    gc.number = cursor_u32(&in);
    gc.generation = cursor_u32(&in);
    gc.reason = cursor_u32(&in);
    gc.type = cursor_u32(&in);
    return gc;
}

static char *describe(const GcStart *gc)
{
    bool is_known = gc->reason < g_strv_length((char **)gc_reasons);
    return g_strdup_printf("%s collection %u, of generation %u (%s)",
                           gc->type == GC_TYPE_BACKGROUND ? "background" : "blocking", gc->number,
                           gc->generation, is_known ? gc_reasons[gc->reason] : "unknown reason");
}

static Suspension *suspension_of(Pauses *pauses, uint64_t thread)
{
    for (Suspension *row = pauses->rows; row < pauses->rows + MAX_SUSPENSIONS; row++)
        if (row->thread == thread)
            return row;
    return NULL;
}

static void forget(Watch *watch)
{
    *(Pauses *)watch->state = (Pauses){0};
}

static void ask(Watch *watch, const LiveEvent *event)
{
    Pauses *pauses = watch->state;
    Cursor in = event->payload;
    uint32_t reason = cursor_u32(&in);
    Suspension *row = suspension_of(pauses, event->thread) ?: suspension_of(pauses, 0);
    if (!row) {
        forget(watch);
        row = pauses->rows;
    }
    bool for_gc = gc_suspends_for(reason);
    *row = for_gc ? (Suspension){event->thread, event->at_ns} : (Suspension){0};
}

static void restart(Watch *watch, const LiveEvent *event)
{
    Suspension *row = suspension_of(watch->state, event->thread);
    if (!row || !row->thread)
        return;
    double pause_ms = (double)(event->at_ns - row->asked_ns) / NS_PER_MS;
    if (condition_holds(watch->condition, pause_ms)) {
        g_autofree char *length = duration_format(event->at_ns - row->asked_ns);
        g_autofree char *gc = row->gc.number ? describe(&row->gc) : NULL;
        g_autofree char *message =
            g_strdup_printf("paused for %s by %s", length, gc ?: "a background collection");
        watch_fire(watch, (Sighting){event->at_ns, message, .value = round(pause_ms * 1e3) / 1e3,
                                     .unit = "ms"});
    }
    *row = (Suspension){0};
}

/* A background collection is suspended by one thread, and restarted by another. */
static void follow_pause(Watch *watch, const LiveEvent *event)
{
    Pauses *pauses = watch->state;
    Meaning meaning = event_meaning(event->type);
    if (meaning == MEANS_SUSPEND_BEGIN) {
        ask(watch, event);
    } else if (meaning == MEANS_SUSPEND_END) {
        pauses->in_force = suspension_of(pauses, event->thread);
    } else if (meaning == MEANS_RESTART_END) {
        restart(watch, event);
    } else if (pauses->in_force && meaning == MEANS_GC_START) {
        pauses->in_force->gc = read_gc_start(event->payload);
    } else if (pauses->in_force) {
        pauses->in_force->thread = pauses->in_force->thread ? event->thread : 0;
        pauses->in_force = NULL;
    }
}

static Error *start_pauses(Watch *watch, Needs *needs)
{
    static const char *const names[] = {"GC/Start", "GC/SuspendEEStart", "GC/SuspendEEStop",
                                        "GC/RestartEEStart", "GC/RestartEEStop"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        TRY(needs_add_runtime_event(needs, names[i]));
    return NULL;
}

static bool is_about_pauses(Watch *watch, EventType *type)
{
    return MEANING(event_meaning(type)) &
           (MEANING(MEANS_GC_START) | MEANINGS_FROM(MEANS_SUSPEND_BEGIN, MEANS_RESTART_END));
}

const Watcher gc_pause_watcher = {sizeof(Pauses),        start_pauses,     .wants = is_about_pauses,
                                  .event = follow_pause, .in_order = true, .missed = forget};

static Error *start_gen2(Watch *watch, Needs *needs)
{
    return needs_add_runtime_event(needs, "GC/Start");
}

static bool is_gc_start(Watch *watch, EventType *type)
{
    return event_meaning(type) == MEANS_GC_START;
}

static void judge_generation(Watch *watch, const LiveEvent *event)
{
    GcStart gc = read_gc_start(event->payload);
    if (gc.generation != 2 || (watch->condition->blocking_only && gc.type == GC_TYPE_BACKGROUND))
        return;
    g_autofree char *message = describe(&gc);
    watch_fire(watch, (Sighting){event->at_ns, message});
}

const Watcher gen2_watcher = {.start = start_gen2, .wants = is_gc_start, .event = judge_generation};
