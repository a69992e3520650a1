/* The recorder of EventPipe sessions. Each file is a session of its own. */
#include "agent/capture/claims.h"
#include "agent/capture/log_loss.h"
#include "agent/capture/recorder.h"
#include "agent/capture/session.h"
#include "agent/target/cpu_times.h"
#include "agent/target/proc_counters.h"
#include "agent/target/tracing_cost.h"
#include "lib/base/units.h"

enum {
    CATCH_UP_MS = 1000,
    /* A launched process has no code to list at first. */
    LAUNCH_SPARE_DELAY_MS = 2000,
    UNHURRIED_TICK_MS = 100,
    MIN_SPARE_BUFFER_MIB = 16,
};

typedef struct {
    Capture *capture;
    TraceWriter *writer;
    Claim *claim;
    Session *session;
    SpareRundown *spare; /* while it is being taken */
    CpuTimes *cpu_times;
    LogLoss log_loss;
    bool aligned, polling;
    bool failed; /* the file or the capture did, and not only a session beside it */
    int64_t next_poll_ms, next_counters_ms, next_catch_up_ms, spare_due_ms;
    int64_t answered_ns; /* when the session was known to run */
    int64_t clock_offset_ns;
    int64_t poll_ticks; /* of the poll under way */
    TracingCost *cost;  /* of the open file, if it samples */
    int64_t cost_ns;    /* of the closed ones */
} Trace;

static const Provider sampler_providers[] = {{PROVIDER_SAMPLER, 0, LEVEL_INFORMATIONAL}, {0}};
static const Provider silent_providers[] = {{"FleetProf-Rundown", 0, LEVEL_CRITICAL}, {0}};

static int64_t ticks_at(const Trace *trace, int64_t ns)
{
    return (int64_t)((uint64_t)ns - (uint64_t)trace->clock_offset_ns);
}

static void add_thread_time(void *context, pid_t thread_id, uint64_t cpu_ns, const char *name)
{
    Trace *trace = context;
    trace_writer_add_thread_cpu(trace->writer, trace->poll_ticks, thread_id, cpu_ns, name);
}

static void poll_cpu(Trace *trace)
{
    trace->poll_ticks = ticks_at(trace, monotonic_ns());
    uint64_t process_ns;
    if (cpu_times_poll(trace->cpu_times, add_thread_time, trace, &process_ns))
        trace_writer_add_process_cpu(trace->writer, trace->poll_ticks, process_ns);
    trace->next_poll_ms = monotonic_ms() + cpu_times_interval_ms(trace->cpu_times);
}

static void poll_counters(Trace *trace)
{
    uint64_t values[AGENT_PROC_COUNTER_COUNT];
    if (proc_counters_read(trace->capture->target->proc, values))
        trace_writer_add_proc_counters(trace->writer, ticks_at(trace, monotonic_ns()), values);
}

/* Takes the readings that are due; the `last` ones are due whatever the time. */
static void poll_proc(Trace *trace, bool last)
{
    int64_t interval_ms = trace->capture->spec->interval_ms;
    if (!trace->polling)
        return;
    if (trace->cpu_times && (last || monotonic_ms() >= trace->next_poll_ms))
        poll_cpu(trace);
    if (proc_counters_due(interval_ms, &trace->next_counters_ms) || (last && interval_ms))
        poll_counters(trace);
    trace->polling = !last;
}

static void add_debug_line(void *context, int64_t time_ns, const char *text)
{
    Trace *trace = context;
    trace_writer_add_debug_output(trace->writer, ticks_at(trace, time_ns), text);
}

static void take_debug_output(Trace *trace, bool last)
{
    if (trace->capture->debug_output && trace->aligned)
        debug_output_take(trace->capture->debug_output, last, add_debug_line, trace);
}

static void take_trigger(Trace *trace)
{
    int64_t at_ns;
    const json_t *trigger = trace->aligned ? capture_take_trigger(trace->capture, &at_ns) : NULL;
    if (trigger)
        trace_writer_add_trigger(trace->writer, ticks_at(trace, at_ns), trigger);
}

/* The trace counts nanoseconds on our own clock, unless the target has a time namespace. */
static Error *align_clocks(Trace *trace, const TraceHeader *header)
{
    if (header->ticks_per_second != NS_PER_S)
        return error_new(ERROR_BAD_DATA, "the runtime's clock does not count nanoseconds");
    trace->clock_offset_ns = session_clock_offset(trace->session, header);
    trace->aligned = trace->polling = true;
    return NULL;
}

/* Our events wait for the stream to reach their time, and a quiet stream may not for days. */
static Error *catch_up(Trace *trace)
{
    int64_t now_ms = monotonic_ms();
    if (!trace->polling || now_ms < trace->next_catch_up_ms)
        return NULL;
    int64_t silent_ns = session_silent_until_ns(trace->session);
    if (silent_ns == INT64_MIN)
        return NULL;
    trace->next_catch_up_ms = now_ms + CATCH_UP_MS;
    return trace_writer_catch_up(trace->writer, ticks_at(trace, silent_ns));
}

static Error *keep_up(Trace *trace)
{
    TRY(capture_tick(trace->capture));
    const TraceHeader *header = trace->session ? trace_writer_header(trace->writer) : NULL;
    if (header && !trace->aligned)
        TRY(align_clocks(trace, header));
    if (trace->session) {
        take_trigger(trace);
        take_debug_output(trace, false);
    }
    if (trace->aligned && !trace->log_loss.happened &&
        log_loss_look(&trace->log_loss, trace->session))
        TRY(trace_writer_warn(trace->writer, LOG_LOSS_WARNING));
    poll_proc(trace, false);
    return catch_up(trace);
}

static Error *note_failure(Trace *trace, Error *error)
{
    trace->failed |= error != NULL;
    return error;
}

static Error *tick(void *context)
{
    return note_failure(context, keep_up(context));
}

static Error *consume_spare(void *context, const void *data, size_t size, bool *ret_ended)
{
    Trace *trace = context;
    TRY(spare_rundown_feed(trace->spare, data, size));
    *ret_ended = spare_rundown_stream_ended(trace->spare);
    return NULL;
}

static Error *consume_trace(void *context, const void *data, size_t size, bool *ret_ended)
{
    Trace *trace = context;
    TRY(note_failure(trace, trace_writer_feed(trace->writer, data, size)));
    *ret_ended = trace_writer_stream_ended(trace->writer);
    return NULL;
}

/*
 * Any session ends with a rundown. A runtime ends one whose reader has died at its next write, so
 * this one samples, where the capture does anyway.
 */
static Error *fetch_spare_rundown(Trace *trace)
{
    const CaptureSpec *spec = trace->capture->spec;
    g_autoptr(Turn) turn = NULL;
    g_autoptr(Session) session = NULL;
    TRY(session_await_turn(trace->session, &turn));
    TRY(session_start(trace->capture->target,
                      spec->samples_stacks ? sampler_providers : silent_providers,
                      MAX(spec->buffer_mib, MIN_SPARE_BUFFER_MIB), WITH_RUNDOWN,
                      (SessionHandler){consume_spare, tick, trace, trace->session}, &session));
    return session_stop(session, turn);
}

/* After the start, so that all code is either in this list or announced by the stream. */
static Error *take_spare_rundown(Trace *trace)
{
    g_autoptr(SpareRundown) spare = trace->spare = spare_rundown_new();
    g_autoptr(Error) error = fetch_spare_rundown(trace);
    trace->spare = NULL;
    trace->spare_due_ms = INT64_MAX;
    if (error && (trace->failed || error->code == ERROR_TIMEOUT))
        return g_steal_pointer(&error);
    /* Otherwise the capture goes on with whatever has come. */
    if (trace_writer_stream_ended(trace->writer))
        return NULL;
    return trace_writer_add_spare(trace->writer, spare);
}

/* A runtime ends a trace in order by itself only when its process exits. */
static Error *check_open(const Trace *trace)
{
    if (session_is_open(trace->session))
        return NULL;
    return session_check(trace->session) ?: capture_target_ended(trace->capture);
}

static Error *await_header(Trace *trace)
{
    while (!trace->aligned) {
        if (!session_is_open(trace->session))
            return session_check(trace->session) ?: capture_target_exited();
        if (monotonic_ms() > trace->answered_ns / NS_PER_MS + TARGET_SILENCE_MS)
            return target_silence(trace->capture->target);
        TRY(session_pump(trace->session));
    }
    return NULL;
}

static Error *attach(Capture *capture, void **ret_self)
{
    *ret_self = g_memdup2(&(Trace){capture}, sizeof(Trace));
    return NULL;
}

Error *trace_list_providers(const CaptureSpec *spec, ProviderList *providers)
{
    TRY(provider_list_add_all(providers, spec->providers->rows));
    return spec->samples_stacks ? provider_list_add_all(providers, sampler_providers) : NULL;
}

static Error *start_session(Trace *trace)
{
    const CaptureSpec *spec = trace->capture->spec;
    const Target *target = trace->capture->target;
    g_autoptr(ProviderList) providers = provider_list_new();
    TRY(trace_list_providers(spec, providers));
    TRY(claim_take(target->proc, spec->providers->rows, &trace->claim));
    TRY(session_start(target, providers->rows, spec->buffer_mib,
                      spec->needs_rundown ? WITH_RUNDOWN : WITHOUT_RUNDOWN,
                      (SessionHandler){consume_trace, tick, trace}, &trace->session));
    trace->answered_ns = monotonic_ns();
    if (!spec->samples_stacks)
        trace->session->tick_ms = UNHURRIED_TICK_MS;
    return NULL;
}

static Error *begin(void *self, TraceSink sink)
{
    Trace *trace = self;
    const CaptureSpec *spec = trace->capture->spec;
    trace_writer_free(trace->writer);
    g_autoptr(json_t) start =
        capture_describe(trace->capture, spec->samples_stacks ? "runtime" : NULL);
    *trace = (Trace){trace->capture, trace_writer_new(sink, start, NULL), .spare_due_ms = INT64_MAX,
                     .cost_ns = trace->cost_ns};
    if (spec->samples_stacks) {
        trace->cpu_times = cpu_times_new(trace->capture->target->proc);
        trace->cost = tracing_cost_new(trace->capture->target->proc);
    }
    TRY(start_session(trace));
    if (spec->needs_rundown)
        trace->spare_due_ms = monotonic_ms() + (spec->launched ? LAUNCH_SPARE_DELAY_MS : 0);
    /* A runtime that is held at its start sends nothing until it is let go. */
    return spec->launched ? NULL : await_header(trace);
}

static Error *pump(void *self)
{
    Trace *trace = self;
    if (!trace->session) {
        g_usleep(trace->capture->patience_ms * 1000UL);
        return tick(trace);
    }
    bool spare_due = trace->aligned && monotonic_ms() >= trace->spare_due_ms;
    TRY(spare_due ? take_spare_rundown(trace) : session_pump(trace->session));
    return check_open(trace);
}

static Error *stop_session(Trace *trace)
{
    g_autoptr(Turn) turn = NULL;
    TRY(session_await_stop(trace->session, &turn));
    TRY(check_open(trace));
    poll_proc(trace, true);
    if (trace->cost)
        tracing_cost_update(trace->cost);
    capture_finishing(trace->capture);
    return error_wrap(session_stop(trace->session, turn), "stopping the trace");
}

static Error *stop(void *self)
{
    Trace *trace = self;
    return trace->capture->done ? NULL : stop_session(trace);
}

static void end_session(Trace *trace)
{
    if (trace->cost) {
        tracing_cost_update(trace->cost);
        trace->cost_ns += tracing_cost_ns(trace->cost);
    }
    g_clear_pointer(&trace->cost, tracing_cost_free);
    trace->polling = false;
    g_clear_pointer(&trace->session, session_abandon);
    g_clear_pointer(&trace->claim, claim_free);
    g_clear_pointer(&trace->cpu_times, cpu_times_free);
}

static Error *close_file(void *self, const char *reason)
{
    Trace *trace = self;
    take_trigger(trace);
    take_debug_output(trace, true);
    /* Readings of CPU time that no sample has reached are left out. A failure only loses these. */
    if (trace->aligned && !trace->failed && (!reason || !trace->cpu_times))
        error_free(trace_writer_catch_up(trace->writer, INT64_MAX));
    end_session(trace);
    if (!trace->writer)
        return error_new(ERROR_NOT_FOUND, "nothing was recorded");
    return trace_writer_close(trace->writer, reason);
}

static uint64_t count_bytes(const void *self)
{
    const Trace *trace = self;
    return trace->writer ? trace_writer_bytes(trace->writer) : 0;
}

static void free_trace(void *self)
{
    Trace *trace = self;
    end_session(trace);
    trace_writer_free(trace->writer);
    g_free(trace);
}

static int64_t count_cost_ns(const void *self)
{
    return ((const Trace *)self)->cost_ns;
}

static const char *needs_bursts(const void *self)
{
    const Trace *trace = self;
    return trace->capture->spec->samples_stacks
               ? "the runtime's sampler stops the process on every tick"
               : NULL;
}

const RecorderType trace_recorder = {
    attach,
    begin,
    pump,
    stop,
    close_file,
    count_bytes,
    free_trace,
    .cost_ns = count_cost_ns,
    .needs_bursts = needs_bursts,
};
