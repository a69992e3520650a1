/* The kernel engine without a ring. Each file has probes and a relay of its own. */
#include "agent/capture/kernel/engine.h"
#include "agent/capture/kernel/kernel.h"

typedef struct {
    KernelEngine engine;
    bool began; /* the open file's sources have all started */
    unsigned files;
} Files;

static void take_trigger(KernelEngine *engine, int64_t now_ns)
{
    int64_t at_ns;
    const json_t *trigger = capture_take_trigger(engine->capture, &at_ns);
    if (trigger)
        universal_add_trigger(engine->file, at_ns, trigger);
}

static Error *attach(Capture *capture, void **ret_self)
{
    *ret_self = g_memdup2(&(Files){{capture, TOLERANCE_MIDWAY, take_trigger}}, sizeof(Files));
    return engine_attach(*ret_self);
}

static Error *begin(void *context, TraceSink sink)
{
    Files *self = context;
    KernelEngine *engine = &self->engine;
    self->began = false;
    TRY(engine_open_sources(engine));
    g_autoptr(json_t) start = engine_describe(engine);
    TraceHeader header = engine_header(engine, engine->start_ns);
    TRY(engine_start_sources(engine, universal_new(sink, &header, start)));
    self->began = true;
    return NULL;
}

static void end_time(KernelEngine *engine)
{
    if (engine_end_time(engine))
        probes_stop(&engine->probes);
}

static Error *stop(void *context)
{
    Files *self = context;
    KernelEngine *engine = &self->engine;
    if (engine->relay)
        TRY(relay_await_reading(engine->relay));
    end_time(engine);
    capture_finishing(engine->capture);
    if (engine->relay)
        TRY(relay_stop(engine->relay));
    return engine_name_rest(engine, self->files ? TOLERANCE_LATER_FILES : 0);
}

static Error *close_file(void *context, const char *reason)
{
    Files *self = context;
    KernelEngine *engine = &self->engine;
    if (!engine->is_started)
        return error_new(ERROR_NOT_FOUND, "nothing was recorded");
    end_time(engine);
    if (!self->began) {
        engine_close_sources(engine);
        return error_new(ERROR_NOT_FOUND, "nothing was recorded");
    }
    engine_take_rest(engine);
    probes_finish(&engine->probes, engine->end_ns);
    take_trigger(engine, engine->end_ns);
    engine_close_sources(engine);
    gauges_take_debug_output(&engine->gauges, engine->end_ns, true);
    tracees_finish(engine->tracees, engine->end_ns);
    images_trim();
    self->files++;
    return universal_close(engine->file, engine->end_ns, reason);
}

static uint64_t count_bytes(const void *self)
{
    const KernelEngine *engine = self;
    return engine->file ? universal_bytes(engine->file) : 0;
}

static void free_files(void *self)
{
    engine_clear(self);
    g_free(self);
}

const RecorderType kernel_recorder = {
    attach,     begin,          engine_pump,         stop, close_file, count_bytes,
    free_files, engine_cost_ns, engine_needs_bursts,
};
