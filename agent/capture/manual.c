#include "agent/capture/manual.h"

#include <poll.h>
#include <signal.h>

#include "agent/capture/cues.h"
#include "agent/capture/session.h"
#include "lib/base/units.h"

enum { CUE_BUFFER_MIB = 16 };

static const Provider cue_providers[] = {{CUE_PROVIDER, UINT64_MAX, LEVEL_VERBOSE}, {0}};

/* With the cues too: should we be killed, the runtime ends the session at its next write. */
static const Provider recording_providers[] = {
    {RECORDING_PROVIDER, UINT64_MAX, LEVEL_VERBOSE},
    {CUE_PROVIDER, UINT64_MAX, LEVEL_VERBOSE},
    {0},
};

/* A session whose events are only read for cues. */
typedef struct {
    Flight *flight;
    CueReader *reader;
    Session *session;
} Line;

typedef struct {
    Flight *flight;
    Line cues, recording_sign;
    ManualCommands taken, signals_taken;
    bool recording, must_end, must_begin;
    bool must_begin_and_end; /* a snapshot came before its start could be obeyed */
    bool must_stop;          /* once all earlier commands have been obeyed */
} Manual;

static void take_cue(void *context, Cue cue)
{
    Manual *manual = context;
    if (manual->must_stop)
        return;
    if (cue == CUE_START && (!manual->recording || manual->must_end)) {
        manual->must_begin = true;
        manual->must_begin_and_end = false;
    } else if (cue != CUE_START) {
        /* A ring has something to cut without a start, also while an earlier cut is closed. */
        manual->must_begin |= cue == CUE_SNAPSHOT && manual->flight->armed &&
                              (!manual->recording || manual->must_end);
        manual->must_end = manual->recording;
        manual->must_begin_and_end = manual->must_begin;
        manual->must_stop = cue == CUE_STOP;
    }
}

static void ignore_cue(void *context, Cue cue)
{
}

static Error *consume(void *line, const void *data, size_t size, bool *ret_ended)
{
    return cue_reader_feed(((Line *)line)->reader, data, size, ret_ended);
}

/* The recorder's own stream must not back up while a line waits for the runtime. */
static Error *tick(void *line)
{
    Flight *flight = ((Line *)line)->flight;
    return flight->phase == CAPTURE_RECORDING || flight->armed
               ? flight->type->pump(flight->recorder)
               : capture_tick(&flight->capture);
}

static Error *line_open(Line *line, const Provider *providers, CueHandler *handle, Manual *manual)
{
    const Target *target = manual->flight->capture.target;
    if (!target->socket || line->reader)
        return NULL;
    *line = (Line){manual->flight, cue_reader_new(handle, manual)};
    return session_start(target, providers, CUE_BUFFER_MIB, WITHOUT_RUNDOWN,
                         (SessionHandler){consume, tick, line}, &line->session);
}

static Error *line_drain(Line *line)
{
    bool readable = line->session && session_is_open(line->session) &&
                    poll(&(struct pollfd){line->session->stream, POLLIN}, 1, 0) == 1;
    return readable ? session_pump(line->session) : NULL;
}

static Error *ignore_tick(void *line)
{
    return NULL;
}

/* Also after an abort, since a runtime with nothing to write does not notice that we hang up. */
static void line_close(Line *line)
{
    if (line->session && session_is_open(line->session)) {
        line->session->handler.tick = ignore_tick;
        error_free(session_end(line->session));
    }
    g_clear_pointer(&line->session, session_free);
    g_clear_pointer(&line->reader, cue_reader_free);
}

static _Atomic ManualCommands signalled;
static atomic_bool obeys_signals;

static void on_signal(int number)
{
    if (!obeys_signals)
        return;
    ManualCommands given = signalled;
    given.start_was_last = number == SIGUSR1;
    given.starts += number == SIGUSR1;
    given.snapshots += number == SIGUSR2;
    signalled = given;
}

void manual_catch_signals(bool obey)
{
    obeys_signals = obey;
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGUSR2, &action, NULL);
}

bool manual_obeys_signals(void)
{
    return obeys_signals;
}

ManualCommands manual_signalled(void)
{
    return signalled;
}

static void take_new(Manual *manual, ManualCommands given, ManualCommands *taken)
{
    bool start = given.starts != taken->starts;
    if (start && !given.start_was_last)
        take_cue(manual, CUE_START);
    if (given.snapshots != taken->snapshots)
        take_cue(manual, CUE_SNAPSHOT);
    if (start && given.start_was_last)
        take_cue(manual, CUE_START);
    *taken = given;
}

static Error *take_commands(Manual *manual)
{
    take_new(manual, manual->flight->request->control->commands, &manual->taken);
    take_new(manual, signalled, &manual->signals_taken);
    return line_drain(&manual->cues) ?: line_drain(&manual->recording_sign);
}

static void confirm_commands(const Manual *manual)
{
    if (!manual->must_begin && !manual->must_end)
        manual->flight->request->control->obeyed = manual->taken.starts + manual->taken.snapshots;
}

static Error *snapshot_is_due(Flight *flight, void *context, bool *ret_due)
{
    Manual *manual = context;
    TRY(line_open(&manual->recording_sign, recording_providers, ignore_cue, manual));
    TRY(take_commands(manual));
    confirm_commands(manual);
    *ret_due = manual->must_end;
    return NULL;
}

static Error *record_snapshot(Manual *manual, int64_t left_ms)
{
    manual->recording = true;
    manual->must_end = manual->must_begin_and_end;
    manual->must_begin = manual->must_begin_and_end = false;
    int64_t limit_ms = MIN(left_ms, manual->flight->capture.spec->snapshot_limit_ms);
    Error *error = flight_record(manual->flight, limit_ms, snapshot_is_due, manual);
    manual->recording = manual->must_end = false;
    line_close(&manual->recording_sign);
    return error;
}

static Error *obey(Manual *manual)
{
    Flight *flight = manual->flight;
    TRY(line_open(&manual->cues, cue_providers, take_cue, manual));
    TRY(flight_arm(flight));
    int64_t attached_ms = monotonic_ms();
    while (!flight_is_over(flight) && flight->files < MAX_SNAPSHOTS) {
        int64_t left_ms = flight->capture.spec->duration_ms - (monotonic_ms() - attached_ms);
        if (left_ms <= 0 || (manual->must_stop && !manual->must_begin))
            break;
        if (manual->must_begin) {
            TRY(record_snapshot(manual, left_ms));
            continue;
        }
        g_autoptr(Error) error = flight_wait(flight) ?: take_commands(manual);
        if (error && flight->armed && !flight->request->control->abort)
            TRY(flight_record(flight, 0, NULL, NULL));
        if (error)
            return flight->cut || flight->capture.done ? NULL : g_steal_pointer(&error);
        confirm_commands(manual);
    }
    return NULL;
}

static Error *fly(Flight *flight, void *context)
{
    Manual manual = {flight};
    g_autoptr(Error) error = obey(&manual);
    line_close(&manual.cues);
    bool exited = !target_is_alive(flight->capture.target);
    if (error && exited && flight->phase == CAPTURE_WAITING)
        return flight->files ? NULL
                             : error_new(ERROR_NOT_FOUND, "the process exited before any start");
    return g_steal_pointer(&error);
}

const Pilot manual_pilot = {fly};
