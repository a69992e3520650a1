#include "collector/store/jobs.h"

#include <inttypes.h>

#include "collector/store/pauses.h"
#include "lib/spec/pause.h"
#include "lib/spec/trigger.h"

Error *job_id_parse(const char *text, int64_t *ret_id)
{
    if (!g_ascii_string_to_signed(text, 10, 1, INT64_MAX, ret_id, NULL))
        return error_hint(error_new(ERROR_NOT_FOUND, "there is no job '%s'", text),
                          "a job's id is a number; 'fleetprof job list' shows them");
    return NULL;
}

static Error *no_such_job(int64_t id)
{
    return error_hint(error_new(ERROR_NOT_FOUND, "there is no job %" PRId64, id),
                      "'fleetprof job list' shows them");
}

Error *store_create_job(Db *db, const NewJob *job, int64_t *ret_id)
{
    static const char sql[] =
        "WITH created AS (\n"
        "    INSERT INTO job (kind, selector, settings, parallel, token_id, created_by, ttl_ms,\n"
        "                     dry_run)\n"
        "    VALUES ($1, $2, $3, nullif($4, 0), nullif($5::bigint, 0), $6, $8, $9)\n"
        "    RETURNING id, parallel\n"
        "), runs AS (\n"
        "    INSERT INTO run (job_id, host_id, pid, start_ticks, labels, error, not_before,\n"
        "                     pauses, state)\n"
        "    SELECT created.id, host.id, pid, start_ticks, target.labels, error,\n"
        "           now() + nullif(delay_ms, 0) * interval '1 ms', $10,\n"
        "           CASE WHEN error IS NOT NULL THEN 'failed'\n"
        "                WHEN $11 THEN 'pending'\n"
        "                WHEN $10 OR parallel IS NOT NULL OR delay_ms > 0 THEN 'queued'\n"
        "                ELSE 'pending' END\n"
        "      FROM created, jsonb_to_recordset($7)\n"
        "           AS target (host text, pid integer, start_ticks bigint, labels jsonb,\n"
        "                      error text, delay_ms integer)\n"
        "      JOIN host ON host.name = target.host\n"
        ")\n"
        "SELECT id FROM created";
    g_autofree char *settings = json_to_text(job->settings);
    g_autofree char *targets = json_to_text(job->targets);
    bool pauses = !job->dry_run && settings_pause_target(job->kind, job->settings);
    g_autoptr(json_t) row = NULL;
    TRY(db_row(db, sql,
               DB_ARGS(job->kind, job->selector, settings, DB_NUMBER(job->parallel),
                       DB_NUMBER(job->creator->id), job->creator->name, targets,
                       DB_NUMBER(job->ttl_ms), DB_FLAG(job->dry_run), DB_FLAG(pauses),
                       DB_FLAG(settings_have_conditions(job->settings))),
               &row));
    *ret_id = json_get_integer(row, "id");
    return NULL;
}

/*
 * A target's state is its run's until there is a capture, and then the capture's. A manual run has
 * any number of captures, and is listed beside them unless it has ended well.
 */
#define JOB_OUTCOMES                                                                               \
    "(SELECT run, capture, coalesce(capture.state, run.state) AS state\n"                          \
    "   FROM run\n"                                                                                \
    "   LEFT JOIN capture ON capture.job_id = job.id AND capture.run_id = run.id\n"                \
    "  WHERE run.job_id = job.id\n"                                                                \
    "  UNION ALL\n"                                                                                \
    " SELECT run, NULL, run.state\n"                                                               \
    "   FROM run\n"                                                                                \
    "  WHERE job." JOB_STANDS_BY " AND run.job_id = job.id AND run.state <> 'uploaded'\n"          \
    "    AND id IN (SELECT run_id FROM capture WHERE capture.job_id = job.id)) AS outcome\n"

#define JOB_SUMMARY                                                                                \
    "job.id::text AS job, job.kind, selector, job.settings, created_by, created_at,\n"             \
    "       targets, done, failed,\n"                                                              \
    "       CASE WHEN unfinished > 0 THEN 'running'\n"                                             \
    "            WHEN wanted = 'abort' THEN 'aborted'\n"                                           \
    "            WHEN failed > 0 THEN 'failed'\n"                                                  \
    "            WHEN wanted = 'stop' THEN 'stopped' ELSE 'done' END AS state\n"                   \
    "  FROM job, LATERAL (\n"                                                                      \
    "       SELECT count(DISTINCT (run).id) AS targets,\n"                                         \
    "              count(*) FILTER (WHERE (run).active OR state = 'ingesting') AS unfinished,\n"   \
    "              count(*) FILTER (WHERE state = 'done') AS done,\n"                              \
    "              count(*) FILTER (WHERE state IN ('failed', 'incomplete', 'expired', 'lost'))\n" \
    "              AS failed\n"                                                                    \
    "         FROM " JOB_OUTCOMES ") AS counts\n"

/* Read before the rest of the job, which is then at least as far on. */
static Error *find_backlog(Store *store, int64_t id, json_t **ret)
{
    static const char sql[] =
        "SELECT count(*) FILTER (WHERE active AND (obeyed < starts + snapshots\n"
        "                        OR state IN ('queued', 'pending', 'starting'))) AS "
        "targets_behind,\n"
        "       coalesce(sum(ingesting + greatest(files - arrived, 0) * active::integer), "
        "0)::bigint\n"
        "       AS captures_under_way\n"
        "  FROM job\n"
        "  JOIN run ON job_id = job.id\n"
        "  LEFT JOIN (SELECT run_id, count(*), count(*) FILTER (WHERE state = 'ingesting')\n"
        "               FROM capture\n"
        "              WHERE job_id = $1\n"
        "              GROUP BY run_id) AS stored (run_id, some_count, some_ingesting)\n"
        "         ON run_id = run.id,\n"
        "       coalesce(some_count, 0) AS arrived, coalesce(some_ingesting, 0) AS ingesting\n"
        " WHERE job.id = $1 AND " JOB_STANDS_BY "\n"
        " GROUP BY job.id";
    return db_row(store->db, sql, DB_ARGS(DB_NUMBER(id)), ret);
}

Error *store_get_job(Store *store, int64_t id, json_t **ret)
{
    static const char summary[] = "SELECT " JOB_SUMMARY " WHERE job.id = $1";
    static const char targets[] =
        "SELECT (capture).id, host.name AS host, (run).pid, state,\n"
        "       CASE WHEN (capture).id IS NULL THEN (run).error ELSE (capture).error END AS "
        "error,\n"
        "       coalesce(nullif((capture).duration_ms, 0), (run).elapsed_ms) AS elapsed_ms,\n"
        "       coalesce((capture).bytes, (run).bytes) AS bytes,\n"
        "       (capture).quality -> 'pause_ms' AS pause_ms, (capture).trigger,\n"
        "       CASE WHEN state = 'waiting' AND (run).turn_asked > (run).turn_given THEN true END\n"
        "       AS awaits_turn,\n"
        "       coalesce((capture).labels, (run).labels) AS labels\n"
        "  FROM job, LATERAL " JOB_OUTCOMES "  JOIN host ON host.id = (run).host_id\n"
        " WHERE job.id = $1\n"
        " ORDER BY host.name, (run).pid, (capture).started_at, (capture).kind";
    g_autoptr(json_t) backlog = NULL;
    TRY(find_backlog(store, id, &backlog));
    g_autoptr(json_t) job = NULL;
    TRY(db_row(store->db, summary, DB_ARGS(DB_NUMBER(id)), &job));
    if (!job)
        return no_such_job(id);
    json_t *rows = NULL;
    TRY(db_rows(store->db, targets, DB_ARGS(DB_NUMBER(id)), &rows));
    json_object_set_new(job, "captures", rows);
    json_object_update(job, backlog);
    *ret = g_steal_pointer(&job);
    return NULL;
}

Error *store_list_jobs(Store *store, const Page *page, json_t **ret)
{
    static const char sql[] = "SELECT job.id::text AS cursor, job.id::text AS id, " JOB_SUMMARY
                              " WHERE ($1::bigint IS NULL OR job.id < $1) AND NOT dry_run\n"
                              " ORDER BY job.id DESC\n"
                              " LIMIT $2";
    return db_page(store->db, sql, DB_NO_ARGS, page, "jobs", ret);
}

Error *store_end_jobs(Store *store, const JobEnding *ending, json_t **ret_ids)
{
    /* A lost run may still be recording behind a partition; an old one only holds data. */
    static const char sql[] =
        "WITH ended AS (\n"
        "    UPDATE job\n"
        "       SET wanted = CASE WHEN $3 THEN 'abort' ELSE 'stop' END\n"
        "     WHERE $1::bigint IN (0, id) AND $2::bigint IN (0, token_id) AND wanted <> 'abort'\n"
        "       AND EXISTS (SELECT FROM run\n"
        "                    WHERE job_id = job.id\n"
        "                      AND (active OR (state = 'lost' AND\n"
        "                           ($1 <> 0 OR updated_at > now() - interval '15 minutes'))))\n"
        "    RETURNING id\n"
        "), runs AS (\n"
        "    UPDATE run\n"
        "       SET state = CASE WHEN $3 THEN 'aborted' ELSE 'cancelled' END, error = NULL\n"
        "     WHERE job_id IN (SELECT id FROM ended)\n"
        "       AND (state = 'queued' OR ($3 AND (active OR state IN ('lost', 'expired'))))\n"
        /* A pause cannot be interrupted, so it keeps its turn until its agent says it is over. */
        "       AND NOT (released AND state IN ('starting', 'recording', 'finishing'))\n"
        "       AND NOT (" HAS_ASKED_TURN ")\n"
        ")\n"
        "SELECT coalesce(json_agg(id::text ORDER BY id), '[]') AS ids FROM ended";
    g_autoptr(json_t) row = NULL;
    TRY(db_row(
        store->db, sql,
        DB_ARGS(DB_NUMBER(ending->job_id), DB_NUMBER(ending->token_id), DB_FLAG(ending->abort)),
        &row));
    *ret_ids = json_incref(json_object_get(row, "ids"));
    return NULL;
}

static Error *explain_refused_command(Store *store, int64_t id, int64_t token_id, bool start)
{
    static const char sql[] =
        "SELECT settings ? 'manual' AS manual, $2::bigint IN (0, token_id) AS own, created_by,\n"
        "       settings ?| '{stop-on,start-on}' AS armed, settings ? 'ring' AS has_ring,\n"
        "       wanted = 'run' AND EXISTS (SELECT FROM run WHERE job_id = $1 AND active) AS open\n"
        "  FROM job\n"
        " WHERE id = $1";
    g_autoptr(json_t) job = NULL;
    TRY(db_row(store->db, sql, DB_ARGS(DB_NUMBER(id), DB_NUMBER(token_id)), &job));
    if (!job)
        return no_such_job(id);
    if (!json_get_flag(job, "own"))
        return error_new(ERROR_FORBIDDEN,
                         "the job belongs to '%s', and only an admin may drive another's",
                         json_get_text(job, "created_by"));
    if (json_get_flag(job, "armed") && (start || !json_get_flag(job, "has_ring")))
        return error_hint(error_new(ERROR_CONFLICT, "job %" PRId64 " waits for a condition, and %s",
                                    id, start ? "takes no start" : "has no ring to cut"),
                          "'fleetprof job snapshot' cuts a trace that is armed with --stop-on");
    if (!json_get_flag(job, "manual") && (start || !json_get_flag(job, "has_ring")))
        return error_hint(error_new(ERROR_CONFLICT, "job %" PRId64 " is not manual", id),
                          "begin one with 'fleetprof capture KIND SELECTOR --manual'%s",
                          start ? "" : ", or keep a --ring to cut");
    if (!json_get_flag(job, "open"))
        return error_hint(error_new(ERROR_CONFLICT, "job %" PRId64 " has ended", id),
                          "see 'fleetprof job show %" PRId64 "'", id);
    return error_hint(error_new(ERROR_CONFLICT, "job %" PRId64 " is not recording", id),
                      "begin with 'fleetprof job start %" PRId64 "'", id);
}

Error *store_command_job(Store *store, int64_t id, int64_t token_id, bool start)
{
    static const char sql[] =
        "UPDATE job\n"
        "   SET starts = starts + $3::boolean::integer, start_was_last = $3,\n"
        "       snapshots = snapshots + (NOT $3)::integer\n"
        " WHERE id = $1 AND $2::bigint IN (0, token_id) AND wanted = 'run'\n"
        "   AND (settings ? 'manual' OR (settings ? 'ring' AND NOT $3))\n"
        "   AND EXISTS (SELECT FROM run\n"
        "                WHERE job_id = $1 AND active\n"
        "                  AND ($3 OR state = 'recording' OR settings ? 'ring'\n"
        "                       OR (start_was_last AND obeyed < starts + snapshots)))\n"
        "RETURNING id";
    g_autoptr(json_t) row = NULL;
    TRY(db_row(store->db, sql, DB_ARGS(DB_NUMBER(id), DB_NUMBER(token_id), DB_FLAG(start)), &row));
    return row ? NULL : explain_refused_command(store, id, token_id, start);
}
