#include "agent/daemon/runs.h"

#include <string.h>

#include "agent/capture/runner.h"
#include "lib/base/log.h"
#include "lib/base/units.h"
#include "lib/wire/messages.h"

enum { MAX_REPORTED_RUNS = 1000, REFUSED_REST_MS = 5 * 60 * 1000 };

typedef enum {
    RUN_STARTING = CAPTURE_STARTING,
    RUN_RECORDING = CAPTURE_RECORDING,
    RUN_FINISHING = CAPTURE_FINISHING,
    RUN_UPLOADING,
    RUN_UPLOADED, /* this and the rest are over */
    RUN_FAILED,
    RUN_CANCELLED,
    RUN_ABORTED,
} RunState;

static const char *const state_names[] = {"starting", "recording", "finishing", "uploading",
                                          "uploaded", "failed",    "cancelled", "aborted"};

typedef struct {
    Runs *runs;
    char *id;
    RunState state;
    char *error;
    int64_t elapsed_ms;
    uint64_t bytes;
    bool stopped, aborted;

    CaptureSpec *spec;
    int64_t keep_ms;
    CaptureRequest request;
    SpoolEntry *entry; /* while it is uploading */
    int64_t rests_until_ms;
} Run;

struct Runs {
    Spool *spool;
    RunsChanged changed;
    void *context;
    GThreadPool *captures;

    GMutex lock;
    GHashTable *by_id;
    GQueue uploads; /* of Run, except one that is lent */
    bool winding_down;
};

#define LOCK(runs) g_autoptr(GMutexLocker) locked_ G_GNUC_UNUSED = g_mutex_locker_new(&(runs)->lock)

static void run_free(void *data)
{
    Run *run = data;
    g_free(run->id);
    g_free(run->error);
    spec_free(run->spec);
    json_decref(run->request.labels);
    capture_control_free(run->request.control);
    spool_entry_free(run->entry);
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
    if (state >= RUN_UPLOADED)
        g_clear_pointer(&run->entry, spool_discard);
    if (state == RUN_UPLOADING)
        g_queue_push_tail(&run->runs->uploads, run);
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
    set_state(run, (RunState)phase, NULL);
}

static bool is_still_wanted(Run *run)
{
    LOCK(run->runs);
    return !run->stopped && !run->aborted;
}

static void capture(void *data, void *context)
{
    Run *run = data;
    SpoolEntry *entry = NULL;
    g_autoptr(Error) error =
        is_still_wanted(run) ? spool_begin(run->runs->spool, run->id, run->keep_ms, &entry) : NULL;
    if (entry) {
        CaptureOutcome outcome;
        run->request.sink = (CaptureSink){entry->fd, spool_reserve, entry};
        error = capture_run(&run->request, &outcome) ?: spool_finish(entry);
    }

    LOCK(run->runs);
    run->entry = entry;
    if (run->aborted)
        set_state(run, RUN_ABORTED, NULL);
    else if (error && run->stopped && run->state == RUN_STARTING)
        set_state(run, RUN_CANCELLED, NULL);
    else if (error)
        set_state(run, RUN_FAILED, error);
    else
        set_state(run, entry ? RUN_UPLOADING : RUN_CANCELLED, NULL);
}

/* The collector has checked all this, but a bad value could crash the target. */
static Error *start(Run *run, const Pb__RunOrder *order)
{
    if (!order->may_start)
        return error_new(ERROR_FAILED, "the agent restarted, and had recorded nothing yet");
    if (run->runs->winding_down)
        return error_new(ERROR_FAILED, "the agent is stopping");
    g_autoptr(Options) options = options_new();
    for (size_t i = 0; i < order->n_options; i++)
        TRY(error_hint(options_add(options, OPTION_GROUPS(spec_options), order->options[i]->name,
                                   order->options[i]->value),
                       "upgrade the agent on this host"));
    TRY(spec_parse(order->kind, options, &run->spec));

    run->keep_ms = (int64_t)order->keep_ms;
    run->request = (CaptureRequest){
        .spec = run->spec,
        .pid = (pid_t)order->pid,
        .start_ticks = order->start_ticks,
        .labels = pairs_to_labels(order->labels, order->n_labels),
        .control = capture_control_new(),
        .progress = note_progress,
        .context = run,
    };
    g_thread_pool_push(run->runs->captures, run, NULL);
    return NULL;
}

static void end_early(Run *run, bool abort)
{
    run->stopped = true;
    run->aborted |= abort;
    if (run->state < RUN_UPLOADING && run->request.control)
        (abort ? capture_control_abort : capture_control_stop)(run->request.control);
    if (abort && g_queue_remove(&run->runs->uploads, run))
        set_state(run, RUN_ABORTED, NULL);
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
    }
}

static char *keep(GPtrArray *owned, const char *text)
{
    g_ptr_array_add(owned, g_strdup(text));
    return owned->pdata[owned->len - 1];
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
        status->id = keep(owned, run->id);
        status->state = (char *)state_names[run->state];
        status->error = keep(owned, run->error ?: "");
        status->elapsed_ms = run->elapsed_ms;
        status->bytes = run->bytes;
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

void runs_expire(Runs *runs)
{
    LOCK(runs);
    for (GList *at = runs->uploads.head, *next; at; at = next) {
        next = at->next;
        Run *run = at->data;
        g_autoptr(Error) too_old = spool_check_age(run->entry);
        if (too_old) {
            g_queue_delete_link(&runs->uploads, at);
            set_state(run, RUN_FAILED, too_old);
        }
    }
}

SpoolEntry *runs_borrow_upload(Runs *runs)
{
    LOCK(runs);
    for (GList *at = runs->uploads.head; at; at = at->next) {
        const Run *run = at->data;
        if (monotonic_ms() >= run->rests_until_ms) {
            g_queue_delete_link(&runs->uploads, at);
            return run->entry;
        }
    }
    return NULL;
}

void runs_return_upload(Runs *runs, SpoolEntry *entry, UploadResult result, const Error *why)
{
    static const RunState states[] = {[UPLOAD_DONE] = RUN_UPLOADED,
                                      [UPLOAD_RETRY] = RUN_UPLOADING,
                                      [UPLOAD_REFUSED] = RUN_UPLOADING,
                                      [UPLOAD_HOPELESS] = RUN_FAILED};
    LOCK(runs);
    Run *run = g_hash_table_lookup(runs->by_id, entry->run);
    run->rests_until_ms = result == UPLOAD_REFUSED ? monotonic_ms() + REFUSED_REST_MS : 0;
    set_state(run, run->aborted ? RUN_ABORTED : states[result], why);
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
    if (captures)
        g_thread_pool_free(captures, false, true);
}

Runs *runs_new(Spool *spool, int max_captures, RunsChanged changed, void *context)
{
    Runs *runs = g_new0(Runs, 1);
    runs->spool = spool;
    runs->changed = changed;
    runs->context = context;
    runs->captures = g_thread_pool_new(capture, NULL, max_captures, false, NULL);
    g_mutex_init(&runs->lock);
    runs->by_id = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, run_free);

    g_autoptr(GPtrArray) entries = spool_recover(spool);
    for (unsigned i = 0; i < entries->len; i++) {
        SpoolEntry *entry = entries->pdata[i];
        if (g_hash_table_contains(runs->by_id, entry->run)) {
            spool_entry_free(entry);
            continue;
        }
        Run *run = add_run(runs, entry->run);
        run->entry = entry;
        run->bytes = entry->bytes;
        set_state(run, RUN_UPLOADING, NULL);
    }
    return runs;
}

void runs_free(Runs *runs)
{
    if (!runs)
        return;
    runs_wind_down(runs);
    g_queue_clear(&runs->uploads);
    g_hash_table_unref(runs->by_id);
    g_mutex_clear(&runs->lock);
    g_free(runs);
}
