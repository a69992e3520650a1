/* The recorder of EventPipe sessions. Each file is a session of its own. */
#include "agent/capture/recorder.h"
#include "agent/capture/session.h"
#include "agent/target/cpu_times.h"
#include "lib/base/units.h"

typedef struct {
    Capture *capture;
    SpareRundown *spare; /* until the writer takes it */
    TraceWriter *writer;
    Session *session;
    CpuTimes *cpu_times;
    bool polling;
    int64_t next_poll_ms;
    int64_t sync_ns;    /* the trace's sync time on our monotonic clock */
    int64_t poll_ticks; /* of the poll under way */
} Trace;

static const Provider sampler_providers[] = {{PROVIDER_SAMPLER, 0, LEVEL_INFORMATIONAL}, {0}};

static int64_t monotonic_ns(void)
{
    return g_get_monotonic_time() * NS_PER_US;
}

static void add_thread_time(void *context, pid_t thread_id, uint64_t cpu_ns, const char *name)
{
    Trace *trace = context;
    trace_writer_add_thread_cpu(trace->writer, trace->poll_ticks, thread_id, cpu_ns, name);
}

static void poll_cpu(Trace *trace)
{
    int64_t sync_ticks = trace_writer_header(trace->writer)->sync_ticks;
    if (__builtin_add_overflow(sync_ticks, monotonic_ns() - trace->sync_ns, &trace->poll_ticks))
        return;
    uint64_t process_ns;
    if (cpu_times_poll(trace->cpu_times, add_thread_time, trace, &process_ns))
        trace_writer_add_process_cpu(trace->writer, trace->poll_ticks, process_ns);
    trace->next_poll_ms = monotonic_ms() + cpu_times_interval_ms(trace->cpu_times);
}

static Error *tick(void *context)
{
    Trace *trace = context;
    TRY(capture_tick(trace->capture));
    if (trace->polling && monotonic_ms() >= trace->next_poll_ms)
        poll_cpu(trace);
    return NULL;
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
    TRY(trace_writer_feed(trace->writer, data, size));
    *ret_ended = trace_writer_stream_ended(trace->writer);
    return NULL;
}

/* Any session ends with a rundown. This one samples so that it cannot outlive a killed agent. */
static Error *take_spare_rundown(Trace *trace)
{
    trace->spare = spare_rundown_new();
    g_autoptr(Session) session = NULL;
    TRY(session_start(trace->capture->target, sampler_providers, trace->capture->spec->buffer_mib,
                      WITH_RUNDOWN, (SessionHandler){consume_spare, tick, trace}, &session));
    g_autoptr(Turn) turn = NULL;
    TRY(session_await_turn(session, &turn));
    return session_stop(session, turn);
}

static Error *broken_stream(void)
{
    return error_new(ERROR_FAILED, "the runtime broke off the trace");
}

/* A runtime ends a trace in order by itself only when its process exits. */
static Error *check_open(const Trace *trace)
{
    if (session_is_open(trace->session))
        return NULL;
    return trace_writer_stream_ended(trace->writer)
               ? error_new(ERROR_NOT_FOUND, "the process exited during the capture")
               : broken_stream();
}

/* The trace counts nanoseconds on our own clock, unless the target has a time namespace. */
static Error *align_clocks(Trace *trace)
{
    int64_t answered_ns = monotonic_ns();
    const TraceHeader *header;
    while (!(header = trace_writer_header(trace->writer))) {
        if (!session_is_open(trace->session))
            return broken_stream();
        if (monotonic_ms() > answered_ns / NS_PER_MS + TARGET_SILENCE_MS)
            return target_silence(trace->capture->target);
        TRY(session_pump(trace->session));
    }
    if (header->ticks_per_second != NS_PER_S)
        return error_new(ERROR_BAD_DATA, "the runtime's clock does not count nanoseconds");
    bool same_clock =
        header->sync_ticks >= trace->session->asked_ns && header->sync_ticks <= monotonic_ns();
    trace->sync_ns = same_clock ? header->sync_ticks : answered_ns;
    return NULL;
}

static Error *attach(Capture *capture, void **ret_self)
{
    *ret_self = g_memdup2(&(Trace){capture}, sizeof(Trace));
    return NULL;
}

static Error *begin(void *self, TraceSink sink)
{
    Trace *trace = self;
    const Capture *capture = trace->capture;
    g_clear_pointer(&trace->writer, trace_writer_free);
    TRY(take_spare_rundown(trace));
    g_autoptr(json_t) start = capture_describe(capture, "runtime");
    trace->writer = trace_writer_new(sink, start, g_steal_pointer(&trace->spare));
    g_autoptr(ProviderList) providers = provider_list_new();
    TRY(provider_list_add_all(providers, capture->spec->providers->rows));
    if (capture->spec->samples_stacks)
        TRY(provider_list_add_all(providers, sampler_providers));
    TRY(session_start(capture->target, providers->rows, capture->spec->buffer_mib, WITH_RUNDOWN,
                      (SessionHandler){consume_trace, tick, trace}, &trace->session));
    TRY(align_clocks(trace));
    trace->cpu_times = cpu_times_new(capture->target->proc);
    trace->polling = true;
    poll_cpu(trace);
    return NULL;
}

static Error *pump(void *self)
{
    Trace *trace = self;
    if (trace->session)
        return session_pump(trace->session) ?: check_open(trace);
    g_usleep(SESSION_TICK_MS * 1000);
    return tick(trace);
}

static Error *stop(void *self)
{
    Trace *trace = self;
    g_autoptr(Turn) turn = NULL;
    TRY(session_await_turn(trace->session, &turn));
    TRY(check_open(trace));
    poll_cpu(trace);
    trace->polling = false;
    capture_finishing(trace->capture);
    TRY(error_wrap(session_stop(trace->session, turn), "stopping the trace"));
    return trace_writer_stream_ended(trace->writer) ? NULL : broken_stream();
}

static void end_session(Trace *trace)
{
    trace->polling = false;
    g_clear_pointer(&trace->session, session_free);
    g_clear_pointer(&trace->cpu_times, cpu_times_free);
}

static Error *close_file(void *self, const char *reason)
{
    Trace *trace = self;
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
    spare_rundown_free(trace->spare);
    trace_writer_free(trace->writer);
    g_free(trace);
}

static const char *needs_bursts(const void *self)
{
    return "the runtime's sampler stops the process on every tick";
}

const RecorderType trace_recorder = {
    attach, begin, pump, stop, close_file, count_bytes, free_trace, .needs_bursts = needs_bursts,
};
