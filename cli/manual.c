#include "cli/manual.h"

#include <inttypes.h>

#include "cli/job.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

enum { POLL_MS = 100, PATIENCE_MS = 120000 };

bool job_is_manual(const json_t *job)
{
    return json_object_get(json_object_get(job, "settings"), "manual");
}

bool job_has_ring(const json_t *job)
{
    return json_object_get(json_object_get(job, "settings"), "ring");
}

static bool has_obeyed(const json_t *job)
{
    return json_get_integer(job, "targets_behind") == 0;
}

static bool has_stored(const json_t *job)
{
    return has_obeyed(job) && json_get_integer(job, "captures_under_way") == 0;
}

static bool has_ended(const json_t *job)
{
    return g_strcmp0(json_get_text(job, "state"), "running") != 0;
}

/* Replaces *job with its latest state. */
static Error *await_job(HttpClient *client, bool (*is_ready)(const json_t *job), json_t **job)
{
    g_autofree char *id = g_strdup(json_get_text_or(*job, "job", ""));
    g_autofree char *path = http_path("jobs", id, "");
    for (int64_t deadline_ms = monotonic_ms() + PATIENCE_MS; !is_ready(*job);) {
        if (monotonic_ms() > deadline_ms)
            return error_hint(error_new(ERROR_TIMEOUT, "job %s did not catch up within %ds", id,
                                        PATIENCE_MS / 1000),
                              "the command still holds; see 'fleetprof job show %s'", id);
        g_usleep((POLL_MS + json_array_size(json_object_get(*job, "captures"))) * 1000);
        json_t *latest = NULL;
        TRY(http_call(client, "GET", path, NULL, &latest));
        json_object_set(latest, "warnings", json_object_get(*job, "warnings"));
        json_decref(*job);
        *job = latest;
    }
    return NULL;
}

/* Warns of each row with an error, and gives the exit status. */
static int warn_of_failures(const json_t *rows)
{
    int status = 0;
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        if (!json_get_text(row, "error"))
            continue;
        print_note("warning: %s (pid %" PRId64 "): %s", json_get_text_or(row, "host", ""),
                   json_get_integer(row, "pid"), json_get_text(row, "error"));
        status = 1;
    }
    return status;
}

static size_t count_attached(const json_t *job)
{
    return job_count_in_state(job, "waiting") + job_count_in_state(job, "recording");
}

Error *manual_await_attached(HttpClient *client, json_t **job)
{
    return await_job(client, has_obeyed, job);
}

Error *manual_attach(Invocation *invocation, HttpClient *client, json_t **job)
{
    TRY(manual_await_attached(client, job));
    const char *id = json_get_text_or(*job, "job", "");
    size_t count = count_attached(*job);
    command_confirm(invocation, *job, "%s", id);
    invocation->status = warn_of_failures(json_object_get(*job, "captures"));
    if (count > 0 && job_has_ring(*job))
        print_note(
            "Job %s fills a ring for %zu process%s for %s; 'fleetprof job snapshot %s' cuts it, "
            "and 'fleetprof job stop %s' detaches.",
            id, count, text_plural_es(count),
            json_get_text_or(json_object_get(*job, "settings"), "duration", ""), id, id);
    else if (count > 0)
        print_note("Job %s is attached to %zu process%s for %s, and records between 'fleetprof job "
                   "start %s' and 'fleetprof job snapshot %s'. 'fleetprof job stop %s' detaches.",
                   id, count, text_plural_es(count),
                   json_get_text_or(json_object_get(*job, "settings"), "duration", ""), id, id, id);
    return NULL;
}

Error *manual_await_end(const Invocation *invocation, json_t **job)
{
    g_autoptr(HttpClient) client = NULL;
    return connection_open(invocation, &client) ?: await_job(client, has_ended, job);
}

static char *name_row(const json_t *row)
{
    return json_get_text(row, "id")
               ? g_strdup(json_get_text(row, "id"))
               : g_strdup_printf("%s %" PRId64 " %s", json_get_text_or(row, "host", ""),
                                 json_get_integer(row, "pid"), json_get_text_or(row, "state", ""));
}

/* The captures, and the failures of targets, that `before` did not have. */
static json_t *new_outcomes(const json_t *before, const json_t *after)
{
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    json_t *rows = json_array(), *row;
    size_t index;
    json_array_foreach (json_object_get(before, "captures"), index, row)
        g_hash_table_add(known, name_row(row));
    json_array_foreach (json_object_get(after, "captures"), index, row) {
        g_autofree char *name = name_row(row);
        if (!g_hash_table_contains(known, name) &&
            (json_get_text(row, "id") || json_get_text(row, "error")))
            json_array_append(rows, row);
    }
    return rows;
}

static Error *command_job(const Invocation *invocation, const char *suffix,
                          bool (*is_ready)(const json_t *job), json_t **ret_job, json_t **ret_news)
{
    g_autofree char *path = NULL;
    g_autoptr(HttpClient) client = NULL;
    g_autoptr(json_t) job = NULL;
    TRY(command_path(invocation, "jobs", "job:", suffix, &path));
    TRY(connection_open(invocation, &client));
    TRY(http_call(client, "POST", path, NULL, &job));
    g_autoptr(json_t) before = json_incref(job);
    TRY(await_job(client, is_ready, &job));
    *ret_news = new_outcomes(before, job);
    *ret_job = g_steal_pointer(&job);
    return NULL;
}

static Error *start_job(Invocation *invocation)
{
    g_autoptr(json_t) job = NULL;
    g_autoptr(json_t) news = NULL;
    TRY(command_job(invocation, "/start", has_obeyed, &job, &news));
    size_t count = job_count_in_state(job, "recording");
    command_confirm(invocation, job, "Job %s is recording %zu process%s",
                    json_get_text_or(job, "job", ""), count, text_plural_es(count));
    invocation->status = warn_of_failures(news) || count == 0;
    return NULL;
}

static Error *snapshot_job(Invocation *invocation)
{
    g_autoptr(json_t) job = NULL;
    g_autoptr(json_t) news = NULL;
    TRY(command_job(invocation, "/snapshot", has_stored, &job, &news));
    json_object_set(job, "captures", news);
    command_print(invocation, job);
    invocation->status = warn_of_failures(news) || json_array_size(news) == 0;
    return NULL;
}

const Command manual_commands[] = {
    {"job start", "ID", 1, 1, "Have a manual job begin to record",
     .details = "Returns once every target records. 'capture --manual' makes such a job.\n",
     .examples = "job=$(fleetprof capture cpu service=orders --manual)\n"
                 "fleetprof job start \"$job\" && ./reproduce && fleetprof job snapshot \"$job\"",
     .run = start_job},
    {"job snapshot", "ID", 1, 1, "Store what a job's ring holds, or a manual job has recorded",
     .details = "Lists the new captures once they can be viewed. The job stays attached: a ring\n"
                "goes on, and a manual job records again from the next 'job start'.\n",
     .table = &job_targets_table, .run = snapshot_job},
    {0},
};
