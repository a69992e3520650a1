/* The kernel engine with a ring. Its one writer leads into the ring, and each file is a cut. */
#include "agent/capture/kernel/engine.h"
#include "agent/capture/kernel/kernel.h"
#include "lib/base/units.h"
#include "lib/dotnet/universal_ring.h"

enum { AGE_MS = 5000, ARMED_PATIENCE_MS = 100 };

typedef struct {
    KernelEngine engine; /* its `end_ns` is that of a cut, until the cut is settled */
    EventRing *ring;
    UniversalRing *cuts;
    bool is_cutting, is_settled;
    int64_t cut_end_ns, next_age_ms;
} Cutter;

static void take_trigger(Cutter *self)
{
    int64_t at_ns;
    const json_t *trigger = capture_take_trigger(self->engine.capture, &at_ns);
    if (trigger)
        universal_add_trigger(universal_ring_file(self->cuts), at_ns, trigger);
}

static void age_names(Cutter *self, int64_t now_ns)
{
    KernelEngine *engine = &self->engine;
    self->next_age_ms = monotonic_ms() + AGE_MS;
    tracees_call(engine->tracees, tracee_age, event_ring_oldest_ns(self->ring));
    if (!event_ring_wants_renewal(self->ring))
        return;
    images_trim();
    event_ring_renew(self->ring);
    tracees_call(engine->tracees, tracee_renew, now_ns);
    if (engine->target)
        tracee_add_command_line(engine->target, now_ns);
}

static void tend(KernelEngine *engine, int64_t now_ns)
{
    Cutter *self = (Cutter *)engine;
    if (self->is_cutting)
        take_trigger(self);
    else if (monotonic_ms() >= self->next_age_ms)
        age_names(self, now_ns);
}

static Error *attach(Capture *capture, void **ret_self)
{
    *ret_self = g_memdup2(&(Cutter){{capture, TOLERANCE_LATER_FILES, tend}}, sizeof(Cutter));
    return engine_attach(*ret_self);
}

static Error *arm(void *context)
{
    Cutter *self = context;
    KernelEngine *engine = &self->engine;
    const CaptureSpec *spec = engine->capture->spec;
    TRY(engine_open_sources(engine));
    if (!engine_cannot_stall(spec))
        engine->capture->patience_ms = ARMED_PATIENCE_MS;
    self->ring = event_ring_new(spec->ring_bytes, spec->before_ms * NS_PER_MS, engine->start_ns);
    self->cuts = universal_ring_new(self->ring, engine_header(engine, engine->start_ns).pid);
    return engine_start_sources(engine, universal_ring_tap(self->cuts));
}

static Error *begin(void *context, TraceSink sink)
{
    Cutter *self = context;
    KernelEngine *engine = &self->engine;
    g_autoptr(json_t) start = engine_describe(engine);
    engine->capture->window_ns = universal_ring_open(
        self->cuts, engine->capture->moment_ns, engine_header(engine, monotonic_ns()), sink, start);
    self->is_cutting = true;
    self->is_settled = false;
    take_trigger(self);
    /* Should the agent be killed from here on, the window's first part has its names. */
    tracees_call(engine->tracees, tracee_restate, 0);
    return NULL;
}

static void end_time(Cutter *self)
{
    if (engine_end_time(&self->engine))
        event_ring_end_window(self->ring, self->engine.end_ns);
}

static Error *await_relay(KernelEngine *engine)
{
    while (!relay_has_reached(engine->relay, engine->end_ns)) {
        if (monotonic_ns() > engine->end_ns + MAX_STREAM_LAG_NS) {
            universal_warn(engine->file, STREAM_LAG_WARNING);
            break;
        }
        TRY(relay_pump(engine->relay));
    }
    return NULL;
}

/* Adds the last events of the cut, and lets the ring go on. */
static void settle_cut(Cutter *self)
{
    KernelEngine *engine = &self->engine;
    if (self->is_settled)
        return;
    end_time(self);
    engine_take_rest(engine);
    probes_finish(&engine->probes, engine->end_ns);
    gauges_take_debug_output(&engine->gauges, engine->end_ns,
                             !target_is_alive(engine->capture->target));
    tracees_call(engine->tracees, tracee_settle, engine->end_ns);
    event_ring_complete(self->ring);
    self->is_settled = true;
    self->cut_end_ns = engine->end_ns;
    engine->end_ns = INT64_MAX;
}

static Error *stop(void *context)
{
    Cutter *self = context;
    KernelEngine *engine = &self->engine;
    end_time(self);
    capture_finishing(engine->capture);
    if (engine->relay)
        TRY(await_relay(engine));
    TRY(engine_name_rest(engine, 0));
    settle_cut(self);
    while (event_ring_is_behind(self->ring))
        TRY(engine_wait_briefly(engine));
    return NULL;
}

static Error *close_cut(void *context, const char *reason)
{
    Cutter *self = context;
    settle_cut(self);
    take_trigger(self);
    self->is_cutting = false;
    return universal_ring_close(self->cuts, self->cut_end_ns, reason);
}

static uint64_t count_bytes(const void *context)
{
    const Cutter *self = context;
    const UniversalWriter *file = self->cuts ? universal_ring_file(self->cuts) : NULL;
    return file ? universal_bytes(file) : 0;
}

static void free_cutter(void *context)
{
    Cutter *self = context;
    engine_clear(&self->engine);
    universal_ring_free(self->cuts);
    event_ring_free(self->ring);
    g_free(self);
}

const RecorderType ring_kernel_recorder = {
    attach,      begin,          engine_pump,         stop, close_cut, count_bytes,
    free_cutter, engine_cost_ns, engine_needs_bursts, arm,
};
