#include "agent/capture/kernel/engine.h"

#include <unistd.h>

#include "agent/sampler/clock.h"
#include "agent/sampler/image_helper.h"
#include "agent/sampler/image_server.h"
#include "lib/base/units.h"
#include "lib/dotnet/kernel_events.h"

/* Records wait this long, so that the runtime's events about new code get here first. */
#define LAG_NS (300 * NS_PER_MS)

/* A probe may add an event up to this long after its time. */
#define PROBE_DELAY_NS (2 * NS_PER_S)

enum { CLOCK_CHANNEL = UINT8_MAX, LIFE_CHECK_MS = 200 };

static const EventShape cpu_shape = {UNIVERSAL_EVENTS, "cpu", 1, FIELDS({FIELD_VARUINT, "Value"})};

static void rest(const KernelEngine *engine)
{
    g_usleep((gulong)engine->capture->patience_ms * 1000);
}

static Error *fetch_debug_files(Capture *capture)
{
    enum { PATIENCE_MS = 5000 };
    if (!image_server_is_configured())
        return NULL;
    g_autoptr(Mappings) mappings = mappings_new(capture->target->proc);
    int64_t until_ms = monotonic_ms() + PATIENCE_MS;
    for (const Mapping *mapping = NULL;
         (mapping = mappings_next(mappings, mapping)) && monotonic_ms() < until_ms;) {
        if (mapping->kind == MAPPING_NATIVE)
            images_prepare(capture->target->proc, &mapping->file, until_ms - monotonic_ms());
        TRY(capture_tick(capture));
    }
    return NULL;
}

static bool is_overdue(void *capture)
{
    return capture_is_overdue(capture);
}

/*
 * A file's symbols are read at its first sample, which can take a second. Meanwhile the feed would
 * overflow at a high rate, and new threads' waits would go unwatched.
 */
bool engine_cannot_stall(const CaptureSpec *spec)
{
    enum { MOST_SAMPLES_HELD = 800 };
    return spec->kernel.waits || spec->rate_hz * sysconf(_SC_NPROCESSORS_ONLN) > MOST_SAMPLES_HELD;
}

Error *engine_attach(KernelEngine *engine)
{
    Capture *capture = engine->capture;
    image_helper_set_deadline(is_overdue, capture);
    engine->warnings = json_array();
    engine->one_sample = g_byte_array_new();
    append_varint(engine->one_sample, 1);

    g_autoptr(Error) limit = NULL;
    engine->access = perf_access_probe(&limit);
    g_autoptr(Error) hidden = limit ? NULL : images_find_kernel(&engine->symbols);
    if (limit)
        json_append_once(engine->warnings,
                         "time in the kernel is missing, and sampling thread by thread slowed each "
                         "context switch: %s; %s",
                         limit->message, limit->hint);
    if (hidden)
        json_append_once(engine->warnings, "kernel frames have no names: %s", hidden->message);

    const CaptureSpec *spec = capture->spec;
    WatchSpan span = {.names_only = capture->names_only,
                      .is_standing = capture->names_only || spec->ring_bytes};
    engine->tracees = tracees_new(engine->symbols, spec->kernel.only, capture->family, span);
    if (spec->kernel.host_wide)
        return NULL;
    TRY(fetch_debug_files(capture));
    span.from_start = spec->launched;
    span.to_exit = spec->ring_bytes;
    engine->target = tracees_add(engine->tracees, capture->target->proc->pid, span);
    if (engine_cannot_stall(spec))
        tracee_load_images(engine->target);
    while (tracee_is_busy(engine->target))
        TRY(capture_nap(capture));
    return NULL;
}

static void stop_clock(KernelEngine *engine)
{
    if (engine->clock) {
        sampler_unsubscribe(engine->clock, engine->feed);
        clock_release(g_steal_pointer(&engine->clock));
    }
    g_clear_pointer(&engine->feed, feed_free);
}

static Error *start_clock(KernelEngine *engine, uint32_t rate_hz)
{
    const Capture *capture = engine->capture;
    stop_clock(engine);
    engine->feed = feed_new(engine->target && !capture->family ? capture->target->proc->pid : 0);
    if (capture->family)
        feed_keep_to_family(engine->feed, capture->target->proc->pid);
    engine->rate_hz = rate_hz;
    TRY(clock_acquire(engine->access, rate_hz, capture->target->proc, &engine->clock));
    engine->clock_cost_ns = sampler_cost_ns(engine->clock);
    sampler_subscribe(engine->clock, engine->feed, CLOCK_CHANNEL);
    if (engine->target)
        tracee_reload(engine->target);
    return NULL;
}

static bool notice(void *context, const Record *record)
{
    KernelEngine *engine = context;
    if (record->kind == RECORD_SAMPLE)
        engine->sampling_cost_ns += SAMPLE_COST_NS;
    probes_notice(&engine->probes, record);
    return tracees_notice(engine->tracees, record);
}

static void take(KernelEngine *engine, const Record *record)
{
    probes_take(&engine->probes, record);
    Tracee *tracee = tracees_follow(engine->tracees, record);
    if (tracee && record->channel == CLOCK_CHANNEL && record->kind == RECORD_SAMPLE &&
        record->time_ns > engine->start_ns)
        probe_add(tracee, universal_type(engine->file, &cpu_shape), record, engine->one_sample);
}

static void collect(KernelEngine *engine)
{
    sampler_drain(engine->clock);
    probes_drain(&engine->probes);
    feed_collect(engine->feed, notice, engine);
    universal_lose(engine->file, feed_take_lost(engine->feed));
    int64_t total_ns = sampler_cost_ns(engine->clock);
    engine->sampling_cost_ns += total_ns - engine->clock_cost_ns;
    engine->clock_cost_ns = total_ns;
}

static void take_until(KernelEngine *engine, int64_t until_ns)
{
    for (;;) {
        g_autofree Record *record =
            feed_take(engine->feed, feed_is_crowded(engine->feed) ? engine->end_ns : until_ns);
        if (!record)
            return;
        take(engine, record);
    }
}

static Error *advance(void *self)
{
    KernelEngine *engine = self;
    TRY(capture_tick(engine->capture));
    int64_t now_ns = monotonic_ns(), until_ns = MIN(now_ns - LAG_NS, engine->end_ns);
    if (engine->end_ns == INT64_MAX)
        gauges_read(&engine->gauges, now_ns, false);
    collect(engine);
    probes_tick(&engine->probes);
    take_until(engine, until_ns);
    tracees_tend(engine->tracees, until_ns, engine->tolerance, false);
    engine->tend(engine, now_ns);

    int64_t floor_ns = until_ns - (engine->probes.count ? PROBE_DELAY_NS : 0);
    return universal_flush(engine->file,
                           engine->relay ? MIN(floor_ns, relay_floor_ns(engine->relay)) : floor_ns);
}

json_t *engine_describe(const KernelEngine *engine)
{
    json_t *start = capture_describe(engine->capture, "kernel");
    if (engine->rate_hz) {
        g_autofree char *rate = g_strdup_printf("%u", engine->rate_hz);
        json_object_set_new(json_object_get(start, "settings"), "rate", json_text(rate));
    }
    json_array_extend(json_object_get(start, "warnings"), engine->warnings);
    return start;
}

TraceHeader engine_header(const KernelEngine *engine, int64_t start_ns)
{
    return (TraceHeader){
        .sync_unix_us = g_get_real_time() - (monotonic_ns() - start_ns) / NS_PER_US,
        .sync_ticks = start_ns,
        .pid = engine->target ? engine->capture->target->proc->pid : 0,
        .processors = sysconf(_SC_NPROCESSORS_CONF),
        .sample_interval_ns = engine->rate_hz ? NS_PER_S / engine->rate_hz : 0,
    };
}

Error *engine_open_sources(KernelEngine *engine)
{
    const Capture *capture = engine->capture;
    const CaptureSpec *spec = capture->spec;
    g_clear_pointer(&engine->file, universal_free);
    uint32_t rate_hz = spec->kind->samples_stacks ? capture->rate_hz : 0;
    bool goes_on = engine->clock && engine->rate_hz == rate_hz && !engine->had_probes;
    if (!goes_on)
        TRY(start_clock(engine, rate_hz));
    TRY(probes_open(&engine->probes, (Stage){spec, capture->target->proc, engine->access,
                                             engine->target, .feed = engine->feed}));
    engine->had_probes = engine->probes.count > 0;
    engine->start_ns = goes_on ? engine->end_ns : monotonic_ns();
    engine->end_ns = INT64_MAX;
    return NULL;
}

Error *engine_start_sources(KernelEngine *engine, UniversalWriter *file)
{
    const Capture *capture = engine->capture;
    bool relays = capture->spec->kernel.relays;
    engine->file = file;
    engine->is_started = true;
    tracees_begin(engine->tracees, file, engine->start_ns);
    if (engine->target && (!relays || capture->spec->ring_bytes))
        tracee_add_command_line(engine->target, engine->start_ns);
    engine->gauges = (Gauges){capture, file};
    gauges_read(&engine->gauges, monotonic_ns(), true);
    TRY(probes_start(&engine->probes, file));
    if (relays && capture->target->socket)
        TRY(relay_start(capture, engine->target, file, advance, engine, &engine->relay));
    return NULL;
}

void engine_close_sources(KernelEngine *engine)
{
    probes_clear(&engine->probes); /* first, since the relay may have to wait */
    g_clear_pointer(&engine->relay, relay_free);
    engine->is_started = false;
}

Error *engine_pump(void *self)
{
    KernelEngine *engine = self;
    if (!engine->is_started) {
        stop_clock(engine);
        rest(engine);
        return capture_tick(engine->capture);
    }
    if (!engine->relay)
        rest(engine);
    TRY(engine->relay ? relay_pump(engine->relay) : advance(engine));
    if (monotonic_ms() < engine->next_life_check_ms)
        return NULL;
    engine->next_life_check_ms = monotonic_ms() + LIFE_CHECK_MS;
    return target_is_alive(engine->capture->target) ? NULL : capture_target_ended(engine->capture);
}

bool engine_end_time(KernelEngine *engine)
{
    if (engine->end_ns != INT64_MAX)
        return false;
    engine->end_ns = monotonic_ns();
    gauges_read(&engine->gauges, engine->end_ns, true);
    probes_check_losses(&engine->probes);
    return true;
}

Error *engine_wait_briefly(KernelEngine *engine)
{
    if (engine->relay && relay_is_open(engine->relay))
        return relay_pump(engine->relay);
    g_usleep((gulong)SESSION_TICK_MS * 1000);
    return advance(engine);
}

static Error *await_names(KernelEngine *engine, int64_t until_ns)
{
    while (monotonic_ns() < until_ns || tracees_any(engine->tracees, tracee_is_busy))
        TRY(engine_wait_briefly(engine));
    return NULL;
}

void engine_take_rest(KernelEngine *engine)
{
    collect(engine);
    take_until(engine, engine->end_ns);
}

Error *engine_name_rest(KernelEngine *engine, double tolerance)
{
    if (tracees_any(engine->tracees, tracee_is_managed))
        TRY(await_names(engine, engine->end_ns + LAG_NS));
    engine_take_rest(engine);
    tracees_tend(engine->tracees, engine->end_ns, tolerance, true);
    return await_names(engine, 0);
}

void engine_clear(KernelEngine *engine)
{
    image_helper_set_deadline(NULL, NULL);
    engine_close_sources(engine);
    stop_clock(engine);
    tracees_free(engine->tracees);
    universal_free(engine->file);
    if (engine->symbols)
        image_unref(engine->symbols);
    images_trim();
    json_decref(engine->warnings);
    g_byte_array_unref(engine->one_sample);
}

int64_t engine_cost_ns(const void *self)
{
    const KernelEngine *engine = self;
    return engine->sampling_cost_ns + (engine->target ? tracee_cost_ns(engine->target) : 0);
}

const char *engine_needs_bursts(const void *self)
{
    const KernelEngine *engine = self;
    if (engine->access == PERF_ACCESS_HOST && !engine->capture->spec->kernel.waits)
        return NULL;
    return "following each thread slows every context switch";
}
