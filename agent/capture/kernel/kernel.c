#include "agent/capture/kernel/kernel.h"

#include <fcntl.h>
#include <unistd.h>

#include "agent/capture/kernel/gauges.h"
#include "agent/capture/kernel/probes.h"
#include "agent/capture/kernel/relay.h"
#include "agent/capture/kernel/tracees.h"
#include "agent/sampler/clock.h"
#include "agent/sampler/image_helper.h"
#include "agent/sampler/image_server.h"
#include "lib/base/files.h"
#include "lib/base/units.h"
#include "lib/dotnet/kernel_events.h"
#include "lib/dotnet/universal_ring.h"

/* Records wait this long, so that the runtime's events about new code get here first. */
#define LAG_NS (300 * NS_PER_MS)

/* A probe may add an event up to this long after its time. */
#define PROBE_DELAY_NS (2 * NS_PER_S)

/* Shares of the frames that may stay without a name before a rundown is worth its cost. */
#define TOLERANCE_MIDWAY 0.01
#define TOLERANCE_LATER_FILES 0.002

enum { CLOCK_CHANNEL = UINT8_MAX, LIFE_CHECK_MS = 200, AGE_MS = 5000, ARMED_PATIENCE_MS = 100 };

static const EventShape cpu_shape = {UNIVERSAL_EVENTS, "cpu", 1, FIELDS({FIELD_VARUINT, "Value"})};

typedef struct {
    Capture *capture;
    PerfAccess access;
    Image *symbols;
    json_t *warnings; /* for every file */
    Tracees *tracees;
    Tracee *target; /* NULL when host-wide */

    /* They go on from one file into the next, when no pause lies between. */
    Feed *feed;
    Sampler *clock;
    uint32_t rate_hz;

    UniversalWriter *file;
    bool file_is_open, began;
    int64_t start_ns, end_ns; /* INT64_MAX until the file's time is over */
    Probes probes;
    bool had_probes; /* whose records may be left in the feed */
    Relay *relay;
    Gauges gauges;
    GByteArray *one_sample;

    /* With a ring, `file` leads into it and stays open, and `end_ns` is that of a cut. */
    EventRing *ring;
    UniversalRing *cuts;
    bool is_cutting, is_settled;
    int64_t cut_end_ns, next_age_ms;

    unsigned files;
    int64_t next_life_check_ms, sampling_cost_ns, clock_cost_ns;
} Kernel;

static Error *check_own_process(const Capture *capture, Error *limit)
{
    const KernelSpec *spec = &capture->spec->kernel;
    g_autoptr(Error) owned = limit;
    if (spec->host_wide || spec->waits || spec->malloc)
        return g_steal_pointer(&owned);
    if (capture->target->proc->uid != geteuid())
        return error_wrap(g_steal_pointer(&owned), "the process runs as uid %u",
                          capture->target->proc->uid);
    return NULL;
}

Error *kernel_check(const Capture *capture)
{
    Error *limit = NULL;
    PerfAccess access = perf_access_probe(&limit);
    TRY(access == PERF_ACCESS_OWN ? check_own_process(capture, limit) : limit);
    AUTO_FD maps = openat(capture->target->proc->fd, "maps", O_RDONLY | O_CLOEXEC);
    if (maps < 0)
        return error_hint(error_errno("reading the process's mappings"),
                          "run as its user, or as root with CAP_SYS_PTRACE");
    if (!capture->spec->kernel.waits)
        return NULL;
    /* One event for a thread's switches, and one for its stacks. */
    return sampler_make_room((size_t)2 * capture->target->proc->stat.threads);
}

static void rest(const Kernel *kernel)
{
    g_usleep((gulong)kernel->capture->patience_ms * 1000);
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
static bool cannot_stall(const CaptureSpec *spec)
{
    enum { MOST_SAMPLES_HELD = 800 };
    return spec->kernel.waits || spec->rate_hz * sysconf(_SC_NPROCESSORS_ONLN) > MOST_SAMPLES_HELD;
}

static Error *attach(Capture *capture, void **ret_self)
{
    Kernel *kernel = *ret_self = g_new0(Kernel, 1);
    kernel->capture = capture;
    image_helper_set_deadline(is_overdue, capture);
    kernel->warnings = json_array();
    kernel->one_sample = g_byte_array_new();
    append_varint(kernel->one_sample, 1);

    g_autoptr(Error) limit = NULL;
    kernel->access = perf_access_probe(&limit);
    g_autoptr(Error) hidden = limit ? NULL : images_find_kernel(&kernel->symbols);
    if (limit)
        json_append_once(kernel->warnings,
                         "time in the kernel is missing, and sampling thread by thread slowed each "
                         "context switch: %s; %s",
                         limit->message, limit->hint);
    if (hidden)
        json_append_once(kernel->warnings, "kernel frames have no names: %s", hidden->message);

    const CaptureSpec *spec = capture->spec;
    WatchSpan span = {.names_only = capture->names_only,
                      .is_standing = capture->names_only || spec->ring_bytes};
    kernel->tracees = tracees_new(kernel->symbols, spec->kernel.only, capture->family, span);
    if (spec->kernel.host_wide)
        return NULL;
    TRY(fetch_debug_files(capture));
    span.from_start = spec->launched;
    span.to_exit = spec->ring_bytes;
    kernel->target = tracees_add(kernel->tracees, capture->target->proc->pid, span);
    if (cannot_stall(spec))
        tracee_load_images(kernel->target);
    while (tracee_is_busy(kernel->target)) {
        g_usleep((gulong)SESSION_TICK_MS * 1000);
        TRY(capture_tick(capture));
    }
    return NULL;
}

static void stop_clock(Kernel *kernel)
{
    if (kernel->clock) {
        sampler_unsubscribe(kernel->clock, kernel->feed);
        clock_release(g_steal_pointer(&kernel->clock));
    }
    g_clear_pointer(&kernel->feed, feed_free);
}

static Error *start_clock(Kernel *kernel, uint32_t rate_hz)
{
    const Capture *capture = kernel->capture;
    stop_clock(kernel);
    kernel->feed = feed_new(kernel->target && !capture->family ? capture->target->proc->pid : 0);
    if (capture->family)
        feed_keep_to_family(kernel->feed, capture->target->proc->pid);
    kernel->rate_hz = rate_hz;
    TRY(clock_acquire(kernel->access, rate_hz, capture->target->proc, &kernel->clock));
    kernel->clock_cost_ns = sampler_cost_ns(kernel->clock);
    sampler_subscribe(kernel->clock, kernel->feed, CLOCK_CHANNEL);
    if (kernel->target)
        tracee_reload(kernel->target);
    return NULL;
}

static bool notice(void *context, const Record *record)
{
    Kernel *kernel = context;
    if (record->kind == RECORD_SAMPLE)
        kernel->sampling_cost_ns += SAMPLE_COST_NS;
    probes_notice(&kernel->probes, record);
    return tracees_notice(kernel->tracees, record);
}

static void take(Kernel *kernel, const Record *record)
{
    probes_take(&kernel->probes, record);
    Tracee *tracee = tracees_follow(kernel->tracees, record);
    if (tracee && record->channel == CLOCK_CHANNEL && record->kind == RECORD_SAMPLE &&
        record->time_ns > kernel->start_ns)
        probe_add(tracee, universal_type(kernel->file, &cpu_shape), record, kernel->one_sample);
}

static void collect(Kernel *kernel)
{
    sampler_drain(kernel->clock);
    probes_drain(&kernel->probes);
    feed_collect(kernel->feed, notice, kernel);
    universal_lose(kernel->file, feed_take_lost(kernel->feed));
    int64_t total_ns = sampler_cost_ns(kernel->clock);
    kernel->sampling_cost_ns += total_ns - kernel->clock_cost_ns;
    kernel->clock_cost_ns = total_ns;
}

static void take_until(Kernel *kernel, int64_t until_ns)
{
    for (;;) {
        g_autofree Record *record =
            feed_take(kernel->feed, feed_is_crowded(kernel->feed) ? kernel->end_ns : until_ns);
        if (!record)
            return;
        take(kernel, record);
    }
}

static void take_trigger(Kernel *kernel)
{
    int64_t at_ns;
    const json_t *trigger =
        kernel->ring && !kernel->is_cutting ? NULL : capture_take_trigger(kernel->capture, &at_ns);
    if (trigger)
        universal_add_trigger(kernel->ring ? universal_ring_file(kernel->cuts) : kernel->file,
                              at_ns, trigger);
}

static void tend_ring(Kernel *kernel, int64_t now_ns)
{
    if (kernel->is_cutting || monotonic_ms() < kernel->next_age_ms)
        return;
    kernel->next_age_ms = monotonic_ms() + AGE_MS;
    tracees_call(kernel->tracees, tracee_age, event_ring_oldest_ns(kernel->ring));
    if (!event_ring_wants_renewal(kernel->ring))
        return;
    images_trim();
    event_ring_renew(kernel->ring);
    tracees_call(kernel->tracees, tracee_renew, now_ns);
    if (kernel->target)
        tracee_add_command_line(kernel->target, now_ns);
}

static Error *advance(void *self)
{
    Kernel *kernel = self;
    TRY(capture_tick(kernel->capture));
    int64_t now_ns = monotonic_ns(), until_ns = MIN(now_ns - LAG_NS, kernel->end_ns);
    if (kernel->end_ns == INT64_MAX)
        gauges_read(&kernel->gauges, now_ns, false);
    collect(kernel);
    probes_tick(&kernel->probes);
    take_until(kernel, until_ns);
    tracees_tend(kernel->tracees, until_ns, kernel->ring ? TOLERANCE_LATER_FILES : TOLERANCE_MIDWAY,
                 false);
    take_trigger(kernel);
    if (kernel->ring)
        tend_ring(kernel, now_ns);

    int64_t floor_ns = until_ns - (kernel->probes.count ? PROBE_DELAY_NS : 0);
    return universal_flush(kernel->file,
                           kernel->relay ? MIN(floor_ns, relay_floor_ns(kernel->relay)) : floor_ns);
}

static json_t *describe(const Kernel *kernel)
{
    json_t *start = capture_describe(kernel->capture, "kernel");
    if (kernel->rate_hz) {
        g_autofree char *rate = g_strdup_printf("%u", kernel->rate_hz);
        json_object_set_new(json_object_get(start, "settings"), "rate", json_text(rate));
    }
    json_array_extend(json_object_get(start, "warnings"), kernel->warnings);
    return start;
}

static TraceHeader header_at(const Kernel *kernel, int64_t start_ns)
{
    return (TraceHeader){
        .sync_unix_us = g_get_real_time() - (monotonic_ns() - start_ns) / NS_PER_US,
        .sync_ticks = start_ns,
        .pid = kernel->target ? kernel->capture->target->proc->pid : 0,
        .processors = sysconf(_SC_NPROCESSORS_CONF),
        .sample_interval_ns = kernel->rate_hz ? NS_PER_S / kernel->rate_hz : 0,
    };
}

/* Does what is slow, and sets the time at which the file or the ring begins. */
static Error *open_sources(Kernel *kernel)
{
    const Capture *capture = kernel->capture;
    const CaptureSpec *spec = capture->spec;
    g_clear_pointer(&kernel->file, universal_free);
    uint32_t rate_hz = spec->kind->samples_stacks ? capture->rate_hz : 0;
    bool goes_on = kernel->clock && kernel->rate_hz == rate_hz && !kernel->had_probes;
    kernel->began = false;
    if (!goes_on)
        TRY(start_clock(kernel, rate_hz));
    TRY(probes_open(&kernel->probes, (Stage){spec, capture->target->proc, kernel->access,
                                             kernel->target, .feed = kernel->feed}));
    kernel->had_probes = kernel->probes.count > 0;
    kernel->start_ns = goes_on ? kernel->end_ns : monotonic_ns();
    kernel->end_ns = INT64_MAX;
    return NULL;
}

/* Takes `file`. */
static Error *start_sources(Kernel *kernel, UniversalWriter *file)
{
    const Capture *capture = kernel->capture;
    bool relays = capture->spec->kernel.relays;
    kernel->file = file;
    kernel->file_is_open = true;
    tracees_begin(kernel->tracees, file, kernel->start_ns);
    if (kernel->target && (!relays || kernel->ring))
        tracee_add_command_line(kernel->target, kernel->start_ns);
    kernel->gauges = (Gauges){capture, file};
    gauges_read(&kernel->gauges, monotonic_ns(), true);
    TRY(probes_start(&kernel->probes, file));
    if (relays && capture->target->socket)
        TRY(relay_start(capture, kernel->target, file, advance, kernel, &kernel->relay));
    kernel->began = true;
    return NULL;
}

static Error *arm(void *self)
{
    Kernel *kernel = self;
    const CaptureSpec *spec = kernel->capture->spec;
    TRY(open_sources(kernel));
    if (!cannot_stall(spec))
        kernel->capture->patience_ms = ARMED_PATIENCE_MS;
    kernel->ring = event_ring_new(spec->ring_bytes, spec->before_ms * NS_PER_MS, kernel->start_ns);
    kernel->cuts = universal_ring_new(kernel->ring, header_at(kernel, kernel->start_ns).pid);
    return start_sources(kernel, universal_ring_tap(kernel->cuts));
}

static void begin_cut(Kernel *kernel, TraceSink sink)
{
    Capture *capture = kernel->capture;
    g_autoptr(json_t) start = describe(kernel);
    capture->window_ns = universal_ring_open(kernel->cuts, capture->moment_ns,
                                             header_at(kernel, monotonic_ns()), sink, start);
    kernel->is_cutting = true;
    kernel->is_settled = false;
    take_trigger(kernel);
    /* Should the agent be killed from here on, the window's first part has its names. */
    tracees_call(kernel->tracees, tracee_restate, 0);
}

static Error *begin(void *self, TraceSink sink)
{
    Kernel *kernel = self;
    if (kernel->ring) {
        begin_cut(kernel, sink);
        return NULL;
    }
    TRY(open_sources(kernel));
    g_autoptr(json_t) start = describe(kernel);
    TraceHeader header = header_at(kernel, kernel->start_ns);
    return start_sources(kernel, universal_new(sink, &header, start));
}

static Error *pump(void *self)
{
    Kernel *kernel = self;
    if (!kernel->file_is_open) {
        stop_clock(kernel);
        rest(kernel);
        return capture_tick(kernel->capture);
    }
    if (!kernel->relay)
        rest(kernel);
    TRY(kernel->relay ? relay_pump(kernel->relay) : advance(kernel));
    if (monotonic_ms() < kernel->next_life_check_ms)
        return NULL;
    kernel->next_life_check_ms = monotonic_ms() + LIFE_CHECK_MS;
    if (target_is_alive(kernel->capture->target))
        return NULL;
    kernel->capture->done = kernel->capture->spec->launched;
    return kernel->capture->done ? NULL : capture_target_exited();
}

static void end_time(Kernel *kernel)
{
    if (kernel->end_ns != INT64_MAX)
        return;
    kernel->end_ns = monotonic_ns();
    gauges_read(&kernel->gauges, kernel->end_ns, true);
    probes_check_losses(&kernel->probes);
    if (kernel->ring)
        event_ring_end_window(kernel->ring, kernel->end_ns);
    else
        probes_stop(&kernel->probes);
}

static Error *wait_briefly(Kernel *kernel)
{
    if (kernel->relay && relay_is_open(kernel->relay))
        return relay_pump(kernel->relay);
    g_usleep((gulong)SESSION_TICK_MS * 1000);
    return advance(kernel);
}

static Error *await_names(Kernel *kernel, int64_t until_ns)
{
    while (monotonic_ns() < until_ns || tracees_any(kernel->tracees, tracee_is_busy))
        TRY(wait_briefly(kernel));
    return NULL;
}

static Error *await_relay(Kernel *kernel)
{
    while (!relay_has_reached(kernel->relay, kernel->end_ns)) {
        if (monotonic_ns() > kernel->end_ns + MAX_STREAM_LAG_NS) {
            universal_warn(kernel->file, STREAM_LAG_WARNING);
            break;
        }
        TRY(relay_pump(kernel->relay));
    }
    return NULL;
}

/* Adds the last events of the cut, and lets the ring go on. */
static void settle_cut(Kernel *kernel)
{
    if (kernel->is_settled)
        return;
    end_time(kernel);
    collect(kernel);
    take_until(kernel, kernel->end_ns);
    probes_finish(&kernel->probes, kernel->end_ns);
    gauges_take_debug_output(&kernel->gauges, kernel->end_ns,
                             !target_is_alive(kernel->capture->target));
    tracees_call(kernel->tracees, tracee_settle, kernel->end_ns);
    event_ring_complete(kernel->ring);
    kernel->is_settled = true;
    kernel->cut_end_ns = kernel->end_ns;
    kernel->end_ns = INT64_MAX;
}

static Error *stop(void *self)
{
    Kernel *kernel = self;
    end_time(kernel);
    capture_finishing(kernel->capture);
    if (kernel->relay)
        TRY(kernel->ring ? await_relay(kernel) : relay_stop(kernel->relay));
    if (tracees_any(kernel->tracees, tracee_is_managed))
        TRY(await_names(kernel, kernel->end_ns + LAG_NS));
    collect(kernel);
    take_until(kernel, kernel->end_ns);
    tracees_tend(kernel->tracees, kernel->end_ns, kernel->files ? TOLERANCE_LATER_FILES : 0, true);
    TRY(await_names(kernel, 0));
    if (!kernel->ring)
        return NULL;
    settle_cut(kernel);
    while (event_ring_is_behind(kernel->ring))
        TRY(wait_briefly(kernel));
    return NULL;
}

static Error *close_cut(Kernel *kernel, const char *reason)
{
    settle_cut(kernel);
    take_trigger(kernel);
    kernel->is_cutting = false;
    return universal_ring_close(kernel->cuts, kernel->cut_end_ns, reason);
}

static void free_sources(Kernel *kernel)
{
    g_clear_pointer(&kernel->relay, relay_free);
    probes_clear(&kernel->probes);
    kernel->file_is_open = false;
}

static Error *close_file(void *self, const char *reason)
{
    Kernel *kernel = self;
    if (kernel->ring)
        return close_cut(kernel, reason);
    if (!kernel->file_is_open)
        return error_new(ERROR_NOT_FOUND, "nothing was recorded");
    end_time(kernel);
    if (!kernel->began) {
        free_sources(kernel);
        return error_new(ERROR_NOT_FOUND, "nothing was recorded");
    }
    collect(kernel);
    take_until(kernel, kernel->end_ns);
    probes_finish(&kernel->probes, kernel->end_ns);
    take_trigger(kernel);
    free_sources(kernel);
    gauges_take_debug_output(&kernel->gauges, kernel->end_ns, true);
    tracees_finish(kernel->tracees, kernel->end_ns);
    images_trim();
    kernel->files++;
    return universal_close(kernel->file, kernel->end_ns, reason);
}

static uint64_t count_bytes(const void *self)
{
    const Kernel *kernel = self;
    const UniversalWriter *file = kernel->ring ? universal_ring_file(kernel->cuts) : kernel->file;
    return file ? universal_bytes(file) : 0;
}

static void free_kernel(void *self)
{
    Kernel *kernel = self;
    image_helper_set_deadline(NULL, NULL);
    free_sources(kernel);
    stop_clock(kernel);
    tracees_free(kernel->tracees);
    universal_free(kernel->file);
    universal_ring_free(kernel->cuts);
    event_ring_free(kernel->ring);
    if (kernel->symbols)
        image_unref(kernel->symbols);
    images_trim();
    json_decref(kernel->warnings);
    g_byte_array_unref(kernel->one_sample);
    g_free(kernel);
}

static int64_t count_cost(const void *self)
{
    const Kernel *kernel = self;
    return kernel->sampling_cost_ns + (kernel->target ? tracee_cost_ns(kernel->target) : 0);
}

static const char *needs_bursts(const void *self)
{
    const Kernel *kernel = self;
    if (kernel->access == PERF_ACCESS_HOST && !kernel->capture->spec->kernel.waits)
        return NULL;
    return "following each thread slows every context switch";
}

const RecorderType kernel_recorder = {
    attach, begin, pump, stop, close_file, count_bytes, free_kernel, count_cost, needs_bursts, arm,
};
