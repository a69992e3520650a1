#include "agent/capture/runner.h"

#include <stdatomic.h>

#include "agent/capture/session.h"
#include "agent/target/cpu_times.h"
#include "lib/base/units.h"
#include "lib/dotnet/writer.h"

enum { PROGRESS_INTERVAL_MS = 100 };

struct CaptureControl {
    atomic_bool stop, abort;
};

CaptureControl *capture_control_new(void)
{
    return g_new0(CaptureControl, 1);
}

void capture_control_free(CaptureControl *control)
{
    g_free(control);
}

void capture_control_stop(CaptureControl *control)
{
    control->stop = true;
}

void capture_control_abort(CaptureControl *control)
{
    control->abort = true;
}

typedef struct {
    const CaptureRequest *request;
    const Target *target;
    CapturePhase phase;
    SpareRundown *spare; /* until the writer takes it */
    TraceWriter *writer;
    CpuTimes *cpu_times;
    int64_t started_at_us, started_ms, recorded_ms;
    int64_t next_progress_ms, next_poll_ms;
    int64_t sync_ns;    /* the trace's sync time on our monotonic clock */
    int64_t poll_ticks; /* of the poll under way */
} Run;

static void run_clear(Run *run)
{
    spare_rundown_free(run->spare);
    trace_writer_free(run->writer);
    cpu_times_free(run->cpu_times);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

static int64_t monotonic_ns(void)
{
    return g_get_monotonic_time() * NS_PER_US;
}

static void report_progress(Run *run)
{
    run->next_progress_ms = monotonic_ms() + PROGRESS_INTERVAL_MS;
    if (run->request->progress)
        run->request->progress(run->request->context, run->phase, run->recorded_ms,
                               run->writer ? trace_writer_bytes(run->writer) : 0);
}

static void enter_phase(Run *run, CapturePhase phase)
{
    run->phase = phase;
    report_progress(run);
}

static void add_thread_time(void *context, pid_t thread_id, uint64_t cpu_ns, const char *name)
{
    Run *run = context;
    trace_writer_add_thread_cpu(run->writer, run->poll_ticks, thread_id, cpu_ns, name);
}

static void poll_cpu(Run *run)
{
    int64_t sync_ticks = trace_writer_header(run->writer)->sync_ticks;
    if (__builtin_add_overflow(sync_ticks, monotonic_ns() - run->sync_ns, &run->poll_ticks))
        return;
    uint64_t process_ns;
    if (cpu_times_poll(run->cpu_times, add_thread_time, run, &process_ns))
        trace_writer_add_process_cpu(run->writer, run->poll_ticks, process_ns);
    run->next_poll_ms = monotonic_ms() + cpu_times_interval_ms(run->cpu_times);
}

static Error *tick(void *context)
{
    Run *run = context;
    if (run->request->control->abort)
        return error_new(ERROR_FAILED, "the capture was aborted");
    if (run->request->control->stop && run->phase == CAPTURE_STARTING)
        return error_new(ERROR_FAILED, "the capture was stopped before it had begun");

    int64_t now_ms = monotonic_ms();
    if (run->phase == CAPTURE_RECORDING) {
        run->recorded_ms = now_ms - run->started_ms;
        if (now_ms >= run->next_poll_ms)
            poll_cpu(run);
    }
    if (now_ms >= run->next_progress_ms)
        report_progress(run);
    return NULL;
}

static Error *consume_spare(void *context, const void *data, size_t size, bool *ret_ended)
{
    Run *run = context;
    TRY(spare_rundown_feed(run->spare, data, size));
    *ret_ended = spare_rundown_stream_ended(run->spare);
    return NULL;
}

static Error *consume_trace(void *context, const void *data, size_t size, bool *ret_ended)
{
    Run *run = context;
    TRY(trace_writer_feed(run->writer, data, size));
    *ret_ended = trace_writer_stream_ended(run->writer);
    return NULL;
}

/* Any session ends with a rundown. This one samples so that it cannot outlive a killed agent. */
static Error *take_spare_rundown(Run *run)
{
    run->spare = spare_rundown_new();
    g_autoptr(Session) session = NULL;
    TRY(session_start(run->target, sampler_providers, run->request->spec->buffer_mib,
                      (SessionHandler){consume_spare, tick, run}, &session));
    g_autoptr(Turn) turn = NULL;
    TRY(session_await_turn(session, &turn));
    return session_stop(session, turn);
}

static void open_writer(Run *run)
{
    const CaptureRequest *request = run->request;
    /* A copy, because Jansson marks the values that it is encoding, and these may be shared. */
    g_autoptr(json_t) start =
        json_pack("{ss so* so}", "kind", request->spec->kind->name, "labels",
                  json_deep_copy(request->labels), "settings", spec_settings(request->spec));
    TraceSink sink = {request->sink.fd, request->sink.reserve, request->sink.context};
    run->writer = trace_writer_new(sink, start, g_steal_pointer(&run->spare));
}

static Error *broken_stream(void)
{
    return error_new(ERROR_FAILED, "the runtime broke off the trace");
}

/* The trace counts nanoseconds on our own clock, unless the target has a time namespace. */
static Error *align_clocks(Run *run, Session *session)
{
    int64_t answered_ns = monotonic_ns();
    const TraceHeader *header;
    while (!(header = trace_writer_header(run->writer))) {
        if (!session_is_open(session))
            return broken_stream();
        if (monotonic_ms() > answered_ns / NS_PER_MS + TARGET_SILENCE_MS)
            return target_silence(run->target);
        TRY(session_pump(session));
    }
    if (header->ticks_per_second != NS_PER_S)
        return error_new(ERROR_BAD_DATA, "the runtime's clock does not count nanoseconds");
    bool same_clock =
        header->sync_ticks >= session->asked_ns && header->sync_ticks <= monotonic_ns();
    run->sync_ns = same_clock ? header->sync_ticks : answered_ns;
    return NULL;
}

static Error *record(Run *run)
{
    const CaptureSpec *spec = run->request->spec;
    g_autoptr(Session) session = NULL;
    TRY(session_start(run->target, spec->kind->providers, spec->buffer_mib,
                      (SessionHandler){consume_trace, tick, run}, &session));
    run->started_at_us = g_get_real_time();
    run->started_ms = monotonic_ms();
    TRY(align_clocks(run, session));
    enter_phase(run, CAPTURE_RECORDING);
    poll_cpu(run);

    while (session_is_open(session) && run->recorded_ms < spec->duration_ms &&
           !run->request->control->stop)
        TRY(session_pump(session));
    g_autoptr(Turn) turn = NULL;
    if (session_is_open(session))
        TRY(session_await_turn(session, &turn));
    /* A runtime ends a trace in order by itself only when its process exits. */
    if (!session_is_open(session))
        return trace_writer_stream_ended(run->writer)
                   ? error_new(ERROR_NOT_FOUND, "the process exited during the capture")
                   : broken_stream();

    poll_cpu(run);
    enter_phase(run, CAPTURE_FINISHING);
    TRY(error_wrap(session_stop(session, turn), "stopping the trace"));
    return trace_writer_stream_ended(run->writer) ? NULL : broken_stream();
}

/* A process that dies shows as any of many failures, none of which is the cause. */
static Error *name_cause(const Run *run, Error *error)
{
    if (!error || target_is_alive(run->target))
        return error;
    error_free(error);
    return error_new(ERROR_NOT_FOUND, "the process exited during the capture");
}

static Error *run_capture(Run *run, CaptureOutcome *ret)
{
    enter_phase(run, CAPTURE_STARTING);
    TRY(tick(run));
    TRY(name_cause(run, take_spare_rundown(run)));
    open_writer(run);
    g_autoptr(Error) cut = name_cause(run, record(run));
    if (cut && run->request->control->abort)
        return g_steal_pointer(&cut);

    CaptureOutcome outcome = {run->started_at_us, run->recorded_ms, .complete = !cut};
    if (cut) {
        g_strlcpy(outcome.reason, cut->message, sizeof(outcome.reason));
        const char *valid_end;
        g_utf8_validate(outcome.reason, -1, &valid_end);
        outcome.reason[valid_end - outcome.reason] = '\0';
    }
    g_autoptr(Error) unusable = trace_writer_close(run->writer, cut ? outcome.reason : NULL);
    if (unusable)
        return cut ? g_steal_pointer(&cut) : g_steal_pointer(&unusable);
    outcome.bytes = trace_writer_bytes(run->writer);
    *ret = outcome;
    return NULL;
}

Error *capture_run(const CaptureRequest *request, CaptureOutcome *ret)
{
    g_autoptr(Target) target = NULL;
    TRY(target_open(request->pid, request->start_ticks, &target));
    g_auto(Run) run = {request, target, .cpu_times = cpu_times_new(target->proc)};
    return error_wrap(run_capture(&run, ret), "capturing pid %d", request->pid);
}

Error *capture_salvage(int fd)
{
    return trace_salvage(fd, "the agent was killed during the capture");
}
