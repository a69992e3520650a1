#include "agent/daemon/runs.h"

#include <string.h>

#include "agent/capture/plan.h"
#include "agent/capture/triggered.h"
#include "lib/base/log.h"
#include "lib/base/units.h"
#include "lib/wire/messages.h"

enum { MAX_REPORTED_RUNS = 1000 };

typedef enum {
    RUN_STARTING = CAPTURE_STARTING,
    RUN_RECORDING = CAPTURE_RECORDING,
    RUN_FINISHING = CAPTURE_FINISHING,
    RUN_WAITING = CAPTURE_WAITING,
    RUN_UPLOADING,
    RUN_UPLOADED, /* this and the rest are over */
    RUN_FAILED,
    RUN_CANCELLED,
    RUN_ABORTED,
    RUN_PLANNED,
    RUN_UNFIRED,
} RunState;

static const char *const state_names[] = {"starting",  "recording", "finishing", "waiting",
                                          "uploading", "uploaded",  "failed",    "cancelled",
                                          "aborted",   "planned",   "unfired"};

typedef struct {
    Runs *runs;
    char *id;
    RunState state;
    char *error;
    int64_t elapsed_ms;
    uint64_t bytes;
    bool stopped, aborted;

    bool dry;
    PausePlan plan; /* of a dry run */

    TriggerHooks hooks;
    Pilot pilot;
    Error *warning;                         /* the latest about its conditions */
    unsigned turns, turn_asked, turn_given; /* asked so far; and as control.proto has them */
    json_t *cause;                          /* of the firing that it answers; or NULL */

    CaptureSpec *spec;
    CaptureRequest request;
    OutboxSink sink;
    unsigned files, unsent; /* committed, and those of them that are in the outbox */
    Error *failure;         /* of the recording, or of a file that will never arrive */
} Run;

struct Runs {
    Outbox *outbox;
    Starts *starts;
    RunsChanged changed;
    void *context;
    GThreadPool *captures, *manual; /* apart, so that those which wait hold up no others */

    GMutex lock;
    GHashTable *by_id;
    bool winding_down;
};

#define LOCK(runs) g_autoptr(GMutexLocker) locked_ G_GNUC_UNUSED = g_mutex_locker_new(&(runs)->lock)

static void run_free(void *data)
{
    Run *run = data;
    g_free(run->id);
    g_free(run->error);
    spec_free(run->spec);
    json_decref(run->cause);
    json_decref(run->request.labels);
    capture_control_free(run->request.control);
    error_free(run->failure);
    error_free(run->warning);
    g_free(run);
}

static Run *add_run(Runs *runs, const char *id)
{
    Run *run = g_new0(Run, 1);
    run->runs = runs;
    run->id = g_strdup(id);
    g_hash_table_insert(runs->by_id, run->id, run);
    return run;
}

/* With the lock held. */
static void set_state(Run *run, RunState state, const Error *why)
{
    g_free(run->error);
    run->error = why ? g_strjoin("; ", why->message, why->hint, NULL) : NULL;
    if (state == RUN_FAILED)
        log_warn("run failed", "run", run->id, "error", run->error);
    if (state != run->state) {
        run->state = state;
        run->runs->changed(run->runs->context);
    }
}

static void note_progress(void *context, CapturePhase phase, int64_t elapsed_ms, uint64_t bytes)
{
    Run *run = context;
    LOCK(run->runs);
    run->elapsed_ms = elapsed_ms;
    run->bytes = bytes;
    set_state(run, (RunState)phase, phase == CAPTURE_WAITING ? run->warning : NULL);
}

static Leave ask_for_turn(void *context, const json_t *trigger)
{
    Run *run = context;
    LOCK(run->runs);
    if (!run->turn_asked)
        run->turn_asked = ++run->turns;
    return run->turn_given == run->turn_asked ? LEAVE_GRANTED : LEAVE_PENDING;
}

static void give_up_turn(void *context)
{
    Run *run = context;
    LOCK(run->runs);
    run->turn_asked = 0;
}

static void note_warning(void *context, const char *text)
{
    Run *run = context;
    LOCK(run->runs);
    error_free(run->warning);
    run->warning = error_new(ERROR_FAILED, "%s", text);
}

static bool is_still_wanted(Run *run)
{
    LOCK(run->runs);
    return !run->stopped && !run->aborted;
}

static void note_file(void *context, const CaptureOutcome *outcome)
{
    Run *run = context;
    LOCK(run->runs);
    run->files++;
    run->unsent++;
}

/* With the lock held, once the run records no more. */
static void settle(Run *run)
{
    if (run->aborted)
        run->unsent -= outbox_withdraw(run->runs->outbox, run->id);
    if (run->unsent > 0)
        set_state(run, RUN_UPLOADING, NULL);
    else if (run->aborted)
        set_state(run, RUN_ABORTED, NULL);
    else if (run->failure)
        set_state(run, RUN_FAILED, run->failure);
    else if (!run->files && run->hooks.end != TRIGGER_STOPPED)
        set_state(run, RUN_UNFIRED, run->warning);
    else
        set_state(run, run->files ? RUN_UPLOADED : RUN_CANCELLED, NULL);
}

/* The file is opened only to learn how much room it would have. */
static void estimate(Run *run)
{
    const CaptureRequest *request = &run->request;
    TraceSink file;
    PausePlan plan = {0};
    g_autoptr(Error) error = request->sink.open(request->sink.context, &file);
    if (!error) {
        error = pause_estimate(run->spec, request->pid, request->start_ticks, file, &plan);
        request->sink.discard(request->sink.context);
    }
    LOCK(run->runs);
    run->plan = plan;
    set_state(run, RUN_PLANNED, error);
}

static void capture(void *data, void *context)
{
    Run *run = data;
    if (run->dry) {
        estimate(run);
        return;
    }
    g_autoptr(Error) error = NULL;
    if (is_still_wanted(run))
        error = starts_claim(run->runs->starts, run->id) ?: capture_run(&run->request);

    LOCK(run->runs);
    bool called_off = run->stopped && run->state == RUN_STARTING;
    if (!called_off && !run->failure)
        run->failure = g_steal_pointer(&error);
    settle(run);
}

static bool stands_by(const Run *run)
{
    return run->spec->manual || run->spec->ring_bytes || trigger_is_set(&run->spec->trigger);
}

static void count_standing_by(void *id, void *value, void *count)
{
    const Run *run = value;
    *(int *)count +=
        run->request.control && !run->dry && stands_by(run) && run->state < RUN_UPLOADING;
}

/* In the queue it could wait for a day, while its job seems to be watching. */
static Error *check_room_to_watch(Runs *runs)
{
    int count = 0;
    g_hash_table_foreach(runs->by_id, count_standing_by, &count);
    if (count < g_thread_pool_get_max_threads(runs->manual))
        return NULL;
    return error_hint(error_new(ERROR_LIMIT, "%d captures are waiting on this host already", count),
                      "end one, or raise the agent's --max-captures");
}

static Error *record_with_cause(Flight *flight, void *cause)
{
    int64_t ago_us = g_get_real_time() - time_from_rfc3339(json_get_text(cause, "at"));
    flight_mark(flight, cause, monotonic_ns() - MAX(ago_us, 0) * NS_PER_US);
    return flight_record(flight, flight->capture.spec->duration_ms, NULL, NULL);
}

/* The collector has checked all this, but a bad value could crash the target. */
static Error *start(Run *run, const Pb__RunOrder *order)
{
    if (!order->may_start)
        return error_new(ERROR_FAILED, "the agent restarted, and %s",
                         order->starts ? "records no more" : "had recorded nothing yet");
    if (run->runs->winding_down)
        return error_new(ERROR_FAILED, "the agent is stopping");
    g_autoptr(Options) options = options_new();
    for (size_t i = 0; i < order->n_options; i++)
        TRY(error_hint(options_add(options, OPTION_GROUPS(spec_options, pause_dry_options),
                                   order->options[i]->name, order->options[i]->value),
                       "upgrade the agent on this host"));
    TRY(spec_parse(order->kind, options, &run->spec));
    run->dry = options_has(options, "dry-run");
    bool watches = trigger_is_set(&run->spec->trigger) && !run->dry;
    if (watches || (run->spec->ring_bytes && !run->dry))
        TRY(check_room_to_watch(run->runs));
    run->hooks = (TriggerHooks){.may_fire = spec_pauses(run->spec) ? ask_for_turn : NULL,
                                .released = give_up_turn,
                                .warn = note_warning,
                                .context = run};

    run->sink = (OutboxSink){run->runs->outbox, {run->id, (int64_t)order->keep_ms}, note_file, run};
    run->request = (CaptureRequest){
        .spec = run->spec,
        .pid = (pid_t)order->pid,
        .start_ticks = order->start_ticks,
        .labels = pairs_to_labels(order->labels, order->n_labels),
        .sink = outbox_sink(&run->sink),
        .control = capture_control_new(),
        .progress = note_progress,
        .context = run,
    };
    run->cause = json_loads(order->cause, 0, NULL);
    if (watches || run->cause) {
        run->pilot =
            watches ? triggered_pilot(&run->hooks) : (Pilot){record_with_cause, run->cause};
        run->request.pilot = &run->pilot;
    }
    g_thread_pool_push(stands_by(run) && !run->dry ? run->runs->manual : run->runs->captures, run,
                       NULL);
    return NULL;
}

static void end_early(Run *run, bool abort)
{
    run->stopped = true;
    run->aborted |= abort;
    if (run->state < RUN_UPLOADING && run->request.control)
        (abort ? capture_control_abort : capture_control_stop)(run->request.control);
    if (abort && run->state == RUN_UPLOADING)
        settle(run);
}

void runs_obey(Runs *runs, const Pb__Orders *orders)
{
    LOCK(runs);
    for (size_t i = 0; i < orders->n_runs; i++) {
        const Pb__RunOrder *order = orders->runs[i];
        Run *run = g_hash_table_lookup(runs->by_id, order->id);
        bool is_new = !run;
        if (is_new)
            run = add_run(runs, order->id);
        if (strcmp(order->wanted, "run") != 0)
            end_early(run, strcmp(order->wanted, "abort") == 0);
        g_autoptr(Error) error = is_new ? start(run, order) : NULL;
        if (error)
            set_state(run, RUN_FAILED, error);
        run->turn_given = order->turn_given;
        if (run->request.control)
            capture_control_command(
                run->request.control,
                (ManualCommands){order->starts, order->snapshots, order->start_was_last});
    }
}

void runs_report(Runs *runs, Pb__Poll *poll, GPtrArray *owned)
{
    LOCK(runs);
    g_autoptr(GPtrArray) statuses = g_ptr_array_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, runs->by_id);
    for (void *value; g_hash_table_iter_next(&each, NULL, &value);) {
        const Run *run = value;
        if (run->state == RUN_UPLOADING && statuses->len >= MAX_REPORTED_RUNS)
            continue;
        Pb__RunStatus *status = message_new(&pb__run_status__descriptor, owned);
        status->id = message_text(run->id, owned);
        status->state = (char *)state_names[run->state];
        status->error = message_text(run->error, owned);
        status->elapsed_ms = run->elapsed_ms;
        status->bytes = run->bytes;
        if (run->plan.pause_ms) {
            status->estimate = message_new(&pb__estimate__descriptor, owned);
            status->estimate->pause_ms = run->plan.pause_ms;
            status->estimate->bytes = run->plan.bytes;
            status->estimate->stored_bytes = run->plan.stored_bytes;
        }
        status->obeyed = run->request.control ? capture_control_obeyed(run->request.control) : 0;
        status->files = run->files;
        status->turn_asked = run->turn_asked;
        g_ptr_array_add(statuses, status);
    }
    poll->runs = repeated_field(statuses, owned, &poll->n_runs);
}

void runs_acknowledge(Runs *runs, const Pb__Poll *poll)
{
    LOCK(runs);
    for (size_t i = 0; i < poll->n_runs; i++) {
        const Run *run = g_hash_table_lookup(runs->by_id, poll->runs[i]->id);
        if (run && run->state >= RUN_UPLOADED &&
            strcmp(poll->runs[i]->state, state_names[run->state]) == 0)
            g_hash_table_remove(runs->by_id, poll->runs[i]->id);
    }
}

void runs_adopt(Runs *runs, const SpoolEntry *entry)
{
    LOCK(runs);
    Run *run = g_hash_table_lookup(runs->by_id, entry->run) ?: add_run(runs, entry->run);
    run->files++;
    run->unsent++;
    run->bytes = entry->bytes;
    run->state = RUN_UPLOADING;
}

void runs_note_upload(Runs *runs, const char *id, UploadResult result, const Error *why)
{
    LOCK(runs);
    Run *run = g_hash_table_lookup(runs->by_id, id);
    if (!run) /* aborted, and forgotten, since the entry went back into the outbox */
        return;
    run->unsent -= upload_is_final(result);
    if (result == UPLOAD_HOPELESS && !run->failure)
        run->failure = error_new(why->code, "%s", why->message);
    if (run->state != RUN_UPLOADING)
        return;
    if (upload_is_final(result) || run->aborted)
        settle(run);
    else
        set_state(run, RUN_UPLOADING, why);
}

static void count_unfinished(void *id, void *run, void *count)
{
    *(unsigned *)count += ((Run *)run)->state < RUN_UPLOADED;
}

unsigned runs_unfinished(Runs *runs)
{
    LOCK(runs);
    unsigned count = 0;
    g_hash_table_foreach(runs->by_id, count_unfinished, &count);
    return count;
}

static void stop_one(void *id, void *run, void *context)
{
    end_early(run, false);
}

void runs_wind_down(Runs *runs)
{
    g_mutex_lock(&runs->lock);
    runs->winding_down = true;
    g_hash_table_foreach(runs->by_id, stop_one, NULL);
    GThreadPool *captures = g_steal_pointer(&runs->captures);
    g_mutex_unlock(&runs->lock);
    if (!captures)
        return;
    g_thread_pool_free(captures, false, true);
    g_thread_pool_free(runs->manual, false, true);
}

Runs *runs_new(Outbox *outbox, Starts *starts, int max_captures, RunsChanged changed, void *context)
{
    Runs *runs = g_new0(Runs, 1);
    runs->outbox = outbox;
    runs->starts = starts;
    runs->changed = changed;
    runs->context = context;
    runs->captures = g_thread_pool_new(capture, NULL, max_captures, false, NULL);
    runs->manual = g_thread_pool_new(capture, NULL, max_captures, false, NULL);
    g_mutex_init(&runs->lock);
    runs->by_id = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, run_free);
    return runs;
}

void runs_free(Runs *runs)
{
    if (!runs)
        return;
    runs_wind_down(runs);
    g_hash_table_unref(runs->by_id);
    g_mutex_clear(&runs->lock);
    g_free(runs);
}
