/* The recorder of an EventPipe session with a ring. One session lasts through all its files. */
#include "agent/capture/claims.h"
#include "agent/capture/log_loss.h"
#include "agent/capture/recorder.h"
#include "agent/capture/ring_names.h"
#include "agent/capture/session.h"
#include "agent/target/cpu_times.h"
#include "agent/target/proc_counters.h"
#include "lib/base/units.h"

enum { UNHURRIED_TICK_MS = 100 };

typedef struct {
    Capture *capture;
    EventRing *ring;
    RuntimeRing *stream;
    Claim *claim;
    Session *session;
    RingNames *names; /* NULL when the events have no stacks */
    CpuTimes *cpu_times;
    LogLoss log_loss;
    char *command_line;
    int64_t next_poll_ms, next_counters_ms;

    RuntimeCut *cut; /* while a file is open */
    int64_t end_ns;  /* of its window; INT64_MAX until that is over */
    bool has_names, lags;
    uint64_t bytes;
} RingTrace;

static void add_thread_time(void *context, pid_t thread_id, uint64_t cpu_ns, const char *name)
{
    runtime_ring_add_thread_cpu(context, thread_id, cpu_ns, name);
}

static void skip_thread_time(void *context, pid_t thread_id, uint64_t cpu_ns, const char *name)
{
}

static void poll_cpu(RingTrace *trace, int64_t time_ns)
{
    uint64_t process_ns;
    if (cpu_times_poll(trace->cpu_times, skip_thread_time, NULL, &process_ns)) {
        cpu_times_list(trace->cpu_times, add_thread_time, trace->stream);
        runtime_ring_end_poll(trace->stream, time_ns, process_ns);
    }
    trace->next_poll_ms = monotonic_ms() + cpu_times_interval_ms(trace->cpu_times);
}

static void add_debug_line(void *context, int64_t time_ns, const char *text)
{
    RingTrace *trace = context;
    runtime_ring_add_debug_output(trace->stream, time_ns, text);
}

/* Takes the readings that are due, or with `all` every one. */
static void poll_proc(RingTrace *trace, int64_t time_ns, bool all)
{
    const Capture *capture = trace->capture;
    int64_t interval_ms = capture->spec->interval_ms;
    uint64_t values[AGENT_PROC_COUNTER_COUNT];
    if (capture->debug_output)
        debug_output_take(capture->debug_output, all && !target_is_alive(capture->target),
                          add_debug_line, trace);
    if (trace->cpu_times && (all || monotonic_ms() >= trace->next_poll_ms))
        poll_cpu(trace, time_ns);
    if ((proc_counters_due(interval_ms, &trace->next_counters_ms) || (all && interval_ms)) &&
        proc_counters_read(capture->target->proc, values))
        runtime_ring_add_proc_counters(trace->stream, time_ns, values);
}

static void take_trigger(RingTrace *trace)
{
    int64_t at_ns;
    const json_t *trigger = capture_take_trigger(trace->capture, &at_ns);
    if (trigger)
        trace_writer_add_trigger(runtime_cut_writer(trace->cut), at_ns, trigger);
}

static Error *advance_cut(RingTrace *trace)
{
    take_trigger(trace);
    TRY(runtime_cut_advance(trace->cut));
    /* Should the agent be killed from here on, the window's first part has its names. */
    if (trace->names && !trace->has_names && trace->end_ns == INT64_MAX &&
        !event_ring_is_behind(trace->ring)) {
        trace->has_names = true;
        ring_names_write(trace->names, trace->cut, monotonic_ns());
    }
    return NULL;
}

static Error *tick(void *context)
{
    RingTrace *trace = context;
    TRY(capture_tick(trace->capture));
    if (!trace->session || !runtime_ring_header(trace->stream))
        return NULL;
    log_loss_look(&trace->log_loss, trace->session);
    poll_proc(trace, monotonic_ns(), false);
    runtime_ring_catch_up(trace->stream, session_silent_until_ns(trace->session));
    if (trace->names)
        ring_names_tend(trace->names, false);
    return trace->cut ? advance_cut(trace) : NULL;
}

static Error *consume(void *context, const void *data, size_t size, bool *ret_ended)
{
    RingTrace *trace = context;
    return runtime_ring_feed(trace->stream, data, size, ret_ended);
}

static int64_t clock_offset(void *context, const TraceHeader *header)
{
    RingTrace *trace = context;
    return session_clock_offset(trace->session, header);
}

static void see_stack(void *context, const uint64_t *addresses, uint32_t depth, int64_t time_ns)
{
    RingTrace *trace = context;
    if (trace->names)
        ring_names_see(trace->names, addresses, depth, time_ns);
}

static Error *attach(Capture *capture, void **ret_self)
{
    RingTrace *trace = *ret_self = g_memdup2(&(RingTrace){capture}, sizeof(RingTrace));
    const Proc *proc = capture->target->proc;
    trace->command_line = proc_command_line(proc) ?: g_strdup(proc->stat.name);
    if (!capture->spec->needs_rundown)
        return NULL;
    TRY(ring_names_new(proc, capture->spec->launched, &trace->names));
    while (ring_names_are_pending(trace->names))
        TRY(capture_nap(capture));
    return NULL;
}

static Error *await_header(RingTrace *trace)
{
    int64_t deadline_ms = monotonic_ms() + TARGET_SILENCE_MS;
    while (!runtime_ring_header(trace->stream)) {
        if (!session_is_open(trace->session))
            return session_check(trace->session) ?: capture_target_exited();
        if (monotonic_ms() > deadline_ms)
            return target_silence(trace->capture->target);
        TRY(session_pump(trace->session));
    }
    return NULL;
}

static Error *arm(void *self)
{
    RingTrace *trace = self;
    const CaptureSpec *spec = trace->capture->spec;
    const Target *target = trace->capture->target;
    g_autoptr(ProviderList) providers = provider_list_new();
    TRY(trace_list_providers(spec, providers));
    TRY(claim_take(target->proc, spec->providers->rows, &trace->claim));
    TRY(session_start(target, providers->rows, spec->buffer_mib, WITHOUT_RUNDOWN,
                      (SessionHandler){consume, tick, trace}, &trace->session));
    trace->ring =
        event_ring_new(spec->ring_bytes, spec->before_ms * NS_PER_MS, trace->session->asked_ns);
    trace->stream = runtime_ring_new(trace->ring, (StreamOwner){clock_offset, see_stack, trace});
    if (spec->samples_stacks)
        trace->cpu_times = cpu_times_new(target->proc);
    else
        trace->session->tick_ms = UNHURRIED_TICK_MS;
    /* A runtime that is held at its start sends nothing until it is let go. */
    return spec->launched ? NULL : await_header(trace);
}

static Error *begin(void *self, TraceSink sink)
{
    RingTrace *trace = self;
    Capture *capture = trace->capture;
    TRY(await_header(trace));
    TraceHeader header = *runtime_ring_header(trace->stream);
    header.sync_ticks = monotonic_ns();
    header.sync_unix_us = g_get_real_time();
    g_autoptr(json_t) start =
        capture_describe(capture, capture->spec->samples_stacks ? "runtime" : NULL);
    trace->cut = runtime_cut_new(trace->ring, capture->moment_ns, header, sink, start);
    capture->window_ns = runtime_cut_start_ns(trace->cut);
    trace->end_ns = INT64_MAX;
    trace->has_names = trace->lags = false;
    take_trigger(trace);
    return NULL;
}

/* A runtime ends a trace in order by itself only when its process exits. */
static Error *pump(void *self)
{
    RingTrace *trace = self;
    if (!trace->session) {
        g_usleep(trace->capture->patience_ms * 1000UL);
        return tick(trace);
    }
    TRY(session_pump(trace->session) ?: session_check(trace->session));
    return session_is_open(trace->session) ? NULL : capture_target_ended(trace->capture);
}

static void end_time(RingTrace *trace)
{
    if (trace->end_ns != INT64_MAX)
        return;
    trace->end_ns = monotonic_ns();
    poll_proc(trace, trace->end_ns, true);
    event_ring_end_window(trace->ring, trace->end_ns);
}

static Error *await_stream(RingTrace *trace)
{
    while (session_is_open(trace->session) &&
           runtime_ring_reached_ns(trace->stream) <= trace->end_ns && !trace->lags) {
        TRY(session_pump(trace->session));
        trace->lags = monotonic_ns() > trace->end_ns + MAX_STREAM_LAG_NS;
    }
    event_ring_complete(trace->ring);
    return NULL;
}

static Error *await_names(RingTrace *trace)
{
    while (ring_names_are_pending(trace->names))
        TRY(session_pump(trace->session));
    return NULL;
}

static Error *stop(void *self)
{
    RingTrace *trace = self;
    end_time(trace);
    capture_finishing(trace->capture);
    TRY(await_stream(trace));
    if (trace->names) {
        TRY(await_names(trace));
        ring_names_tend(trace->names, true);
        TRY(await_names(trace));
    }
    while (event_ring_is_behind(trace->ring))
        TRY(session_pump(trace->session));
    return session_check(trace->session);
}

static Error *close_file(void *self, const char *reason)
{
    RingTrace *trace = self;
    if (!trace->cut)
        return error_new(ERROR_NOT_FOUND, "nothing was recorded");
    end_time(trace);
    take_trigger(trace);
    g_autoptr(RuntimeCut) cut = g_steal_pointer(&trace->cut);
    runtime_cut_finish(cut, trace->end_ns, !reason);
    if (trace->names) {
        ring_names_write(trace->names, cut, trace->end_ns);
        ring_names_warn(trace->names, cut);
    }
    if (trace->log_loss.happened)
        runtime_cut_warn(cut, LOG_LOSS_WARNING);
    if (trace->lags)
        runtime_cut_warn(cut, STREAM_LAG_WARNING);
    Error *error = runtime_cut_close(cut, trace->command_line, reason);
    trace->bytes = trace_writer_bytes(runtime_cut_writer(cut));
    return error;
}

static uint64_t count_bytes(const void *self)
{
    const RingTrace *trace = self;
    return trace->cut ? trace_writer_bytes(runtime_cut_writer(trace->cut)) : trace->bytes;
}

static void free_trace(void *self)
{
    RingTrace *trace = self;
    session_abandon(trace->session);
    g_clear_pointer(&trace->claim, claim_free);
    ring_names_free(trace->names);
    cpu_times_free(trace->cpu_times);
    runtime_cut_free(trace->cut);
    runtime_ring_free(trace->stream);
    event_ring_free(trace->ring);
    g_free(trace->command_line);
    g_free(trace);
}

const RecorderType ring_trace_recorder = {
    attach, begin, pump, stop, close_file, count_bytes, free_trace, .arm = arm,
};
