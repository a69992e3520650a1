#include "agent/capture/runner.h"

#include <sys/stat.h>

#include "agent/capture/manual.h"
#include "agent/capture/pause.h"
#include "agent/capture/ring_pilot.h"
#include "agent/capture/source_lines.h"
#include "lib/base/units.h"
#include "lib/dotnet/universal.h"

enum { PROGRESS_INTERVAL_MS = 100, LIFE_CHECK_MS = 1000, PATIENCE_MS = 20, GRACE_MS = 10000 };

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

void capture_control_command(CaptureControl *control, ManualCommands commands)
{
    control->commands = commands;
}

unsigned capture_control_obeyed(const CaptureControl *control)
{
    return control->obeyed;
}

const char *capture_phase_name(CapturePhase phase)
{
    static const char *const names[] = {"starting", "recording", "finishing", "waiting"};
    return names[phase];
}

static void flight_clear(Flight *flight)
{
    if (flight->recorder)
        flight->type->free(flight->recorder);
    json_decref(flight->capture.notes);
    json_decref(flight->trigger);
    error_free(flight->failure);
    g_free(flight->capture.fallback);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Flight, flight_clear)

static void report_progress(Flight *flight)
{
    const CaptureRequest *request = flight->request;
    flight->next_progress_ms = monotonic_ms() + PROGRESS_INTERVAL_MS;
    if (request->progress)
        request->progress(request->context, flight->phase, flight->recorded_ms,
                          flight->recorder ? flight->type->bytes(flight->recorder) : 0);
}

static void enter_phase(Flight *flight, CapturePhase phase)
{
    flight->phase = phase;
    report_progress(flight);
}

Error *capture_tick(Capture *capture)
{
    Flight *flight = (Flight *)capture;
    if (flight->request->control->abort)
        return error_new(ERROR_FAILED, "the capture was aborted");
    if (flight->request->control->stop && flight->phase == CAPTURE_STARTING)
        return error_new(ERROR_FAILED, "the capture was stopped before it had begun");

    int64_t now_ms = monotonic_ms();
    if (flight->phase == CAPTURE_RECORDING)
        flight->recorded_ms = now_ms - flight->started_ms;
    if (now_ms >= flight->next_progress_ms)
        report_progress(flight);
    return NULL;
}

Error *capture_nap(Capture *capture)
{
    g_usleep(PATIENCE_MS * 1000UL);
    return capture_tick(capture);
}

static void allow_time(Flight *flight, int64_t limit_ms)
{
    flight->overdue_ms = monotonic_ms() + MIN(limit_ms, INT64_MAX / 2) + GRACE_MS;
}

bool capture_is_overdue(Capture *capture)
{
    Flight *flight = (Flight *)capture;
    if (flight->request->control->stop)
        flight->overdue_ms = MIN(flight->overdue_ms, monotonic_ms() + GRACE_MS);
    return flight->request->control->abort || monotonic_ms() > flight->overdue_ms;
}

void capture_finishing(Capture *capture)
{
    Flight *flight = (Flight *)capture;
    if (flight->phase == CAPTURE_RECORDING) /* the last tick can be long ago */
        flight->recorded_ms = monotonic_ms() - flight->started_ms;
    enter_phase(flight, CAPTURE_FINISHING);
}

const json_t *capture_take_trigger(Capture *capture, int64_t *ret_at_ns)
{
    Flight *flight = (Flight *)capture;
    if (!flight->trigger || flight->trigger_taken)
        return NULL;
    flight->trigger_taken = true;
    *ret_at_ns = flight->trigger_ns;
    return flight->trigger;
}

Error *capture_target_exited(void)
{
    return error_new(ERROR_NOT_FOUND, "the process exited during the capture");
}

Error *capture_target_ended(Capture *capture)
{
    capture->done = capture->spec->launched;
    return capture->done ? NULL : capture_target_exited();
}

/* A process that dies shows as any of many failures, none of which is the cause. */
static Error *name_cause(const Flight *flight, Error *error)
{
    if (!error || target_is_alive(flight->capture.target))
        return error;
    error_free(error);
    return capture_target_exited();
}

static Error *pump_until_due(Flight *flight, int64_t limit_ms, FileIsDue is_due, void *context)
{
    bool due = false;
    while (!due && !flight->capture.done && flight->recorded_ms < limit_ms &&
           !flight_is_over(flight)) {
        TRY(flight->type->pump(flight->recorder));
        if (is_due)
            TRY(is_due(flight, context, &due));
    }
    return NULL;
}

/* Takes `failure`. The last seconds of a process that has died are worth the wait for their names.
 */
static Error *stop_cut(Flight *flight, Error *failure)
{
    allow_time(flight, INT64_MAX);
    g_autoptr(Error) unstopped = flight->type->stop(flight->recorder);
    if (failure || unstopped)
        return failure ?: g_steal_pointer(&unstopped);
    bool lives = flight->capture.spec->launched || target_is_alive(flight->capture.target);
    return lives ? NULL : capture_target_exited();
}

static Error *record(Flight *flight, TraceSink file, int64_t limit_ms, FileIsDue is_due,
                     void *context)
{
    flight->capture.done = false;
    flight->recorded_ms = 0;
    flight->capture.moment_ns =
        MIN(flight->trigger ? flight->trigger_ns : INT64_MAX, monotonic_ns());
    if (flight->phase != CAPTURE_STARTING && !flight->armed)
        enter_phase(flight, CAPTURE_STARTING);
    allow_time(flight, limit_ms);
    TRY(flight->type->begin(flight->recorder, file));
    allow_time(flight, limit_ms);
    flight->started_at_us = g_get_real_time();
    flight->started_ms = monotonic_ms();
    enter_phase(flight, CAPTURE_RECORDING);
    Error *failure =
        error_copy(flight->failure) ?: pump_until_due(flight, limit_ms, is_due, context);
    if (flight->armed)
        return stop_cut(flight, failure);
    return failure ?: flight->type->stop(flight->recorder);
}

/* Takes `why`, which is what cut the file short, or NULL. */
static Error *close_file(Flight *flight, Error *why, CaptureOutcome *ret)
{
    g_autoptr(Error) cut = why;
    if (cut && flight->request->control->abort)
        return g_steal_pointer(&cut);

    int64_t earlier_ms =
        flight->armed ? flight->started_ms - flight->capture.window_ns / NS_PER_MS : 0;
    CaptureOutcome outcome = {flight->started_at_us - earlier_ms * 1000,
                              flight->recorded_ms + earlier_ms, .complete = !cut};
    if (cut) {
        g_strlcpy(outcome.reason, cut->message, sizeof(outcome.reason));
        const char *valid_end;
        g_utf8_validate(outcome.reason, -1, &valid_end);
        outcome.reason[valid_end - outcome.reason] = '\0';
    }
    g_autoptr(Error) unusable = flight->type->close(flight->recorder, cut ? outcome.reason : NULL);
    if (unusable)
        return cut ? g_steal_pointer(&cut) : g_steal_pointer(&unusable);
    outcome.bytes = flight->type->bytes(flight->recorder);
    outcome.pause_ms = flight->capture.pause_ms;
    outcome.trigger = flight->trigger;
    if (flight->trigger)
        outcome.trigger_offset_ms =
            MAX(flight->trigger_ns / NS_PER_MS - flight->started_ms + earlier_ms, 0);
    *ret = outcome;
    return NULL;
}

/* A ring goes on being filled. */
static bool wait_for_lines(void *context)
{
    enum { POLL_US = 2000 };
    Flight *flight = context;
    if (flight->armed && !flight->failure && !flight->cut && !flight->capture.done)
        flight->failure = name_cause(flight, flight->type->pump(flight->recorder));
    else
        g_usleep(POLL_US);
    return !flight->request->control->abort;
}

static void add_source_lines(Flight *flight, TraceSink file, CaptureOutcome *outcome)
{
    source_lines_add(&flight->capture, file, wait_for_lines, flight);
    struct stat grown;
    if (fstat(file.fd, &grown) == 0)
        outcome->bytes = grown.st_size;
}

Error *flight_arm(Flight *flight)
{
    const CaptureSpec *spec = flight->capture.spec;
    if (!spec->ring_bytes || flight->armed)
        return NULL;
    allow_time(flight, INT64_MAX);
    TRY(name_cause(flight, flight->type->arm(flight->recorder)));
    flight->armed = true;
    return NULL;
}

void flight_mark(Flight *flight, json_t *trigger, int64_t at_monotonic_ns)
{
    if (flight->trigger)
        return;
    flight->trigger = json_deep_copy(trigger);
    flight->trigger_ns = at_monotonic_ns;
    flight->trigger_taken = false;
}

Error *flight_record(Flight *flight, int64_t limit_ms, FileIsDue is_due, void *context)
{
    const CaptureSink *sink = &flight->request->sink;
    TraceSink file;
    TRY(flight_arm(flight));
    TRY(sink->open(sink->context, &file));
    CaptureOutcome outcome = {0};
    /* Any full collection walks the heap again, so the process stays drained for the whole file. */
    const CaptureSpec *spec = flight->capture.spec;
    g_autoptr(Pause) walk = NULL;
    Error *error = spec->walks_heap && spec_pauses(spec)
                       ? pause_begin_trace(&flight->capture, file, &walk)
                       : NULL;
    if (!error) {
        Error *cut = name_cause(flight, record(flight, file, limit_ms, is_due, context));
        /* After a failure the session is still open, and only closing the file ends it. */
        error = close_file(flight, walk && !cut ? pause_end(walk, NULL) : cut, &outcome);
    }
    if (walk)
        error = pause_end(walk, error);
    if (error) {
        sink->discard(sink->context);
        return error;
    }
    flight->cut = !outcome.complete;
    if (source_lines_are_wanted(&flight->capture))
        add_source_lines(flight, file, &outcome);
    TRY(sink->commit(sink->context, &outcome));
    g_clear_pointer(&flight->trigger, json_decref);
    flight->files++;
    return NULL;
}

Error *flight_wait(Flight *flight)
{
    if (flight->phase != CAPTURE_WAITING)
        enter_phase(flight, CAPTURE_WAITING);
    Error *error = name_cause(flight, flight->type->pump(flight->recorder));
    if (flight->armed && !flight->failure)
        flight->failure = error_copy(error);
    TRY(error);
    if (flight->armed && flight->capture.done) /* a launched command has run to its end */
        return capture_target_exited();
    if (monotonic_ms() < flight->next_check_ms)
        return NULL;
    flight->next_check_ms = monotonic_ms() + LIFE_CHECK_MS;
    return target_is_alive(flight->capture.target) ? NULL : capture_target_exited();
}

static const Pilot *choose_pilot(const CaptureRequest *request)
{
    if (request->spec->manual)
        return &manual_pilot;
    return request->pilot ?: request->spec->ring_bytes ? &ring_pilot : NULL;
}

static Error *fly(Flight *flight)
{
    const Pilot *pilot = choose_pilot(flight->request);
    flight->capture.names_only = pilot && pilot->drops_files;
    enter_phase(flight, CAPTURE_STARTING);
    TRY(capture_tick(&flight->capture));
    allow_time(flight, flight->capture.spec->duration_ms);
    TRY(recorder_choose(&flight->capture, &flight->type));
    TRY(name_cause(flight, flight->type->attach(&flight->capture, &flight->recorder)));
    if (pilot)
        return pilot->fly(flight, pilot->context);
    return flight_record(flight, flight->capture.spec->duration_ms, NULL, NULL);
}

Error *capture_run(const CaptureRequest *request)
{
    g_autoptr(Target) target = NULL;
    TRY(target_open_any(request->pid, request->start_ticks, &target));
    g_auto(Flight) flight = {
        .capture = {request->spec, target, request->labels, request->spec->rate_hz,
                    .patience_ms = PATIENCE_MS, .notes = json_object(),
                    .debug_output = request->debug_output, .family = request->family},
        .request = request,
    };
    return error_wrap(fly(&flight), "capturing pid %d", request->pid);
}

Error *capture_salvage(int fd)
{
    const char *reason = "the agent was killed during the capture";
    return universal_sniff(fd) ? universal_salvage(fd, reason) : trace_salvage(fd, reason);
}
