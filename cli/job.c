#include "cli/job.h"

#include <string.h>

#include "cli/armed.h"
#include "cli/manual.h"
#include "cli/progress.h"
#include "lib/base/signals.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

/* How long a collector may be away, or uploads keep failing, before the waiting ends. */
enum { POLL_MS = 200, PATIENCE_MS = 60000 };

size_t job_count_in_state(const json_t *job, const char *state)
{
    size_t count = 0, index;
    json_t *target;
    json_array_foreach (json_object_get(job, "captures"), index, target)
        count += g_strcmp0(json_get_text(target, "state"), state) == 0;
    return count;
}

static bool is_running(const json_t *job)
{
    return g_strcmp0(json_get_text(job, "state"), "running") == 0;
}

/* An error when all that is left are uploads that fail. */
static Error *check_uploads(const json_t *job)
{
    static const char *const moving[] = {"queued",    "pending",   "starting",  "recording",
                                         "finishing", "uploading", "ingesting", NULL};
    const json_t *stuck = NULL;
    size_t index;
    json_t *target;
    json_array_foreach (json_object_get(job, "captures"), index, target) {
        if (g_strcmp0(json_get_text(target, "state"), "waiting") == 0)
            return NULL;
        if (!g_strv_contains(moving, json_get_text_or(target, "state", "")))
            continue;
        if (!json_get_text(target, "error"))
            return NULL;
        stuck = target;
    }
    return stuck ? error_new(ERROR_UNAVAILABLE, "on %s: %s", json_get_text_or(stuck, "host", ""),
                             json_get_text(stuck, "error"))
                 : NULL;
}

Error *job_follow(HttpClient *client, json_t **job)
{
    g_autofree char *id = g_strdup(json_get_text_or(*job, "job", ""));
    g_autofree char *path = http_path("jobs", id, "");
    g_autofree char *stop_path = http_path("jobs", id, "/stop");
    g_auto(Progress) progress;
    progress_init(&progress);
    signals_block_stop();

    bool interrupted = false, must_stop = false, away = false;
    int64_t fine_at_ms = monotonic_ms();
    for (progress_show(&progress, *job); is_running(*job); progress_show(&progress, *job)) {
        g_autoptr(Error) trouble = NULL;
        if (signals_wait_for_stop(POLL_MS +
                                  (int64_t)json_array_size(json_object_get(*job, "captures")))) {
            if (interrupted)
                return error_hint(error_new(ERROR_FAILED, "stopped waiting for job %s", id),
                                  "see 'fleetprof job show %s'", id);
            interrupted = must_stop = true;
            progress_note(&progress,
                          "Stopping, and keeping what was recorded; Ctrl-C again stops waiting.");
        }
        json_t *latest = NULL;
        trouble = must_stop ? http_call(client, "POST", stop_path, NULL, &latest)
                            : http_call(client, "GET", path, NULL, &latest);
        if (trouble && !away)
            progress_note(&progress, trouble->message);
        away = trouble != NULL;
        if (latest) {
            json_decref(*job);
            *job = latest;
            must_stop = false;
            trouble = check_uploads(latest);
        }
        if (!trouble)
            fine_at_ms = monotonic_ms();
        else if (trouble->code != ERROR_UNAVAILABLE || monotonic_ms() - fine_at_ms > PATIENCE_MS)
            return error_hint(g_steal_pointer(&trouble),
                              "agents finish by themselves and keep trying to upload; see "
                              "'fleetprof job show %s' later",
                              id);
    }
    return NULL;
}

static Error *list_jobs(Invocation *invocation)
{
    int64_t limit = 25;
    TRY(options_integer(invocation->options, "limit", 0, INT32_MAX, &limit));
    g_autoptr(json_t) query = json_object();
    return connection_print_list(invocation, "/jobs", query, limit);
}

static Error *call_job(const Invocation *invocation, const char *method, const char *suffix,
                       json_t **ret)
{
    g_autofree char *path = NULL;
    TRY(command_path(invocation, "jobs", "job:", suffix, &path));
    return connection_call(invocation, method, path, NULL, ret);
}

static Error *show_job(Invocation *invocation)
{
    g_autoptr(json_t) job = NULL;
    TRY(call_job(invocation, "GET", "", &job));
    g_autofree char *settings =
        table_format_cell(CELL_LABELS, json_object_get(job, "settings"), NULL);
    g_autofree char *created =
        table_format_cell(CELL_TIME, json_object_get(job, "created_at"), NULL);
    if (wants_text(invocation)) {
        text_print_line(stdout, "Job %s: %s of %s, %s", json_get_text_or(job, "job", ""),
                        json_get_text_or(job, "kind", ""), json_get_text_or(job, "selector", ""),
                        json_get_text_or(job, "state", ""));
        text_print_line(stdout, "Started by %s at %s with %s",
                        json_get_text_or(job, "created_by", ""), created, settings);
        putchar('\n');
    }
    command_print(invocation, job);
    return NULL;
}

static Error *end_job(const Invocation *invocation, const char *suffix)
{
    g_autoptr(json_t) job = NULL;
    TRY(call_job(invocation, "POST", suffix, &job));
    if (job_is_manual(job) ||
        ((job_is_armed(job) || job_has_ring(job)) && strcmp(suffix, "/stop") == 0))
        TRY(manual_await_end(invocation, &job));
    command_confirm(invocation, job, "Job %s: %s", json_get_text_or(job, "job", ""),
                    is_running(job) ? "ending" : json_get_text_or(job, "state", ""));
    return NULL;
}

static Error *stop_job(Invocation *invocation)
{
    return end_job(invocation, "/stop");
}

static Error *abort_job(Invocation *invocation)
{
    bool all = options_has(invocation->options, "all");
    if (all == (options_argument(invocation->options, 0) != NULL))
        return error_new(ERROR_MISUSE, "job abort needs either ID or --all");
    if (!all)
        return end_job(invocation, "/abort");
    g_autoptr(json_t) answer = NULL;
    TRY(connection_call(invocation, "POST", "/jobs/abort", NULL, &answer));
    size_t count = json_array_size(json_object_get(answer, "aborted"));
    command_confirm(invocation, answer, "Aborted %zu job%s", count, text_plural(count));
    return NULL;
}

static const OptionSpec list_options[] = {{"limit", "N", "show at most N; 0 for all (default 25)"},
                                          {0}};
static const OptionSpec abort_options[] = {{"all", NULL, "abort every running job in the fleet"},
                                           {0}};

static const Column job_columns[] = {
    {"JOB", "job"},
    {"CREATED", "created_at", CELL_TIME},
    {"BY", "created_by"},
    {"KIND", "kind"},
    {"STATE", "state"},
    {"TARGETS", "targets", CELL_NUMBER},
    {"DONE", "done", CELL_NUMBER},
    {"FAILED", "failed", CELL_NUMBER},
    {"SELECTOR", "selector"},
    {0},
};

static const Column target_columns[] = {
    {"HOST", "host"},
    {"PID", "pid"},
    {"SERVICE", "labels.service"},
    {"STATE", "state"},
    {"RECORDED", "elapsed_ms", CELL_MILLISECONDS, .optional = true},
    {"PAUSE", "pause_ms", CELL_MILLISECONDS, .optional = true},
    {"SIZE", "bytes", CELL_BYTES, .optional = true},
    {"CAPTURE", "id", .optional = true},
    {"FIRED BY", "trigger.condition", .optional = true},
    {"ERROR", "error", .optional = true},
    {0},
};

const Table job_targets_table = {"captures", target_columns, "No targets."};

const Command job_commands[] = {
    {"job list", "", 0, 0, "List jobs, newest first", .options = OPTION_GROUPS(list_options),
     .table = &(Table){"jobs", job_columns, "No jobs."}, .run = list_jobs},
    {"job show", "ID", 1, 1, "Show the state of each target of a job", .table = &job_targets_table,
     .run = show_job},
    {"job stop", "ID", 1, 1, "End a job now, and keep what it recorded", .run = stop_job},
    {"job abort", "(ID | --all)", 0, 1, "End a job now, and drop what it has not stored yet",
     .options = OPTION_GROUPS(abort_options), .run = abort_job},
    {0},
};
