#include "agent/capture/runner.h"

#include <stdatomic.h>

#include "agent/capture/recorder.h"
#include "lib/base/units.h"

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
    Capture capture; /* first, so that a recorder's calls lead back here */
    const CaptureRequest *request;
    const RecorderType *type;
    void *recorder;
    CapturePhase phase;
    int64_t started_at_us, started_ms, recorded_ms, next_progress_ms;
} Run;

static void run_clear(Run *run)
{
    if (run->recorder)
        run->type->free(run->recorder);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

static void report_progress(Run *run)
{
    run->next_progress_ms = monotonic_ms() + PROGRESS_INTERVAL_MS;
    if (run->request->progress)
        run->request->progress(run->request->context, run->phase, run->recorded_ms,
                               run->recorder ? run->type->bytes(run->recorder) : 0);
}

static void enter_phase(Run *run, CapturePhase phase)
{
    run->phase = phase;
    report_progress(run);
}

Error *capture_tick(Capture *capture)
{
    Run *run = (Run *)capture;
    if (run->request->control->abort)
        return error_new(ERROR_FAILED, "the capture was aborted");
    if (run->request->control->stop && run->phase == CAPTURE_STARTING)
        return error_new(ERROR_FAILED, "the capture was stopped before it had begun");

    int64_t now_ms = monotonic_ms();
    if (run->phase == CAPTURE_RECORDING)
        run->recorded_ms = now_ms - run->started_ms;
    if (now_ms >= run->next_progress_ms)
        report_progress(run);
    return NULL;
}

void capture_finishing(Capture *capture)
{
    enter_phase((Run *)capture, CAPTURE_FINISHING);
}

static Error *record(Run *run)
{
    const CaptureSink *sink = &run->request->sink;
    TRY(run->type->begin(run->recorder, (TraceSink){sink->fd, sink->reserve, sink->context}));
    run->started_at_us = g_get_real_time();
    run->started_ms = monotonic_ms();
    enter_phase(run, CAPTURE_RECORDING);
    while (!run->capture.done && run->recorded_ms < run->capture.spec->duration_ms &&
           !run->request->control->stop)
        TRY(run->type->pump(run->recorder));
    return run->type->stop(run->recorder);
}

/* A process that dies shows as any of many failures, none of which is the cause. */
static Error *name_cause(const Run *run, Error *error)
{
    if (!error || target_is_alive(run->capture.target))
        return error;
    error_free(error);
    return error_new(ERROR_NOT_FOUND, "the process exited during the capture");
}

static Error *run_capture(Run *run, CaptureOutcome *ret)
{
    enter_phase(run, CAPTURE_STARTING);
    TRY(capture_tick(&run->capture));
    TRY(recorder_choose(&run->capture, &run->type));
    TRY(name_cause(run, run->type->attach(&run->capture, &run->recorder)));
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
    g_autoptr(Error) unusable = run->type->close(run->recorder, cut ? outcome.reason : NULL);
    if (unusable)
        return cut ? g_steal_pointer(&cut) : g_steal_pointer(&unusable);
    outcome.bytes = run->type->bytes(run->recorder);
    *ret = outcome;
    return NULL;
}

Error *capture_run(const CaptureRequest *request, CaptureOutcome *ret)
{
    g_autoptr(Target) target = NULL;
    TRY(target_open(request->pid, request->start_ticks, &target));
    g_auto(Run) run = {{request->spec, target, request->labels, request->spec->rate_hz}, request};
    return error_wrap(run_capture(&run, ret), "capturing pid %d", request->pid);
}

Error *capture_salvage(int fd)
{
    return trace_salvage(fd, "the agent was killed during the capture");
}
