#include "collector/store/schedules.h"

#include "lib/base/units.h"

static Error *no_such_schedule(const char *name)
{
    return error_hint(error_new(ERROR_NOT_FOUND, "there is no schedule '%.300s'", name),
                      "'fleetprof schedule list' shows them");
}

#define DEFINITION                                                                                 \
    "name, kind, selector, settings, labels, max_targets, parallel, every, cron, timezone,\n"      \
    "       jitter, watch, criteria, webhook, budget, rule_id, set_by, set_at"

Error *store_set_schedule(Store *store, const json_t *schedule)
{
    static const char sql[] =
        "INSERT INTO schedule AS kept (" DEFINITION ", due_at)\n"
        "SELECT " DEFINITION ", due_at\n"
        "  FROM jsonb_populate_record(NULL::schedule, $1)\n"
        "    ON CONFLICT (name) DO UPDATE\n"
        "   SET (" DEFINITION ") = (SELECT " DEFINITION " FROM (SELECT excluded.*) AS given),\n"
        "       failures = 0,\n"
        "       due_at = CASE WHEN (kept.every, kept.cron, kept.timezone, kept.rule_id) IS "
        "DISTINCT FROM\n"
        "                          (excluded.every, excluded.cron, excluded.timezone, "
        "excluded.rule_id)\n"
        "                     THEN excluded.due_at ELSE kept.due_at END";
    g_autofree char *text = json_to_text(schedule);
    return db_execute(store->db, sql, DB_ARGS(text));
}

#define SCHEDULE_SUMMARY                                                                           \
    DEFINITION                                                                                     \
    ", paused_reason, failures, last_run_at, last_run_state,\n"                                    \
    "       CASE WHEN paused_reason IS NULL THEN 'active' ELSE 'paused' END AS state,\n"           \
    "       rule_id IS NOT NULL AS continuous,\n"                                                  \
    "       CASE WHEN paused_reason IS NULL AND rule_id IS NULL THEN due_at END AS next_run_at,\n" \
    "       (SELECT verdicts\n"                                                                    \
    "          FROM schedule_run\n"                                                                \
    "         WHERE schedule_id = schedule.id AND watched = watch\n"                               \
    "         ORDER BY id DESC\n"                                                                  \
    "         LIMIT 1) AS verdicts\n"                                                              \
    "  FROM schedule\n"                                                                            \
    "  LEFT JOIN LATERAL (SELECT started_at AS last_run_at, state AS last_run_state\n"             \
    "                       FROM schedule_run\n"                                                   \
    "                      WHERE schedule_id = schedule.id\n"                                      \
    "                      ORDER BY id DESC\n"                                                     \
    "                      LIMIT 1) AS latest ON rule_id IS NULL\n"

Error *store_list_schedules(Store *store, const Page *page, json_t **ret)
{
    static const char sql[] =
        "SELECT name AS cursor, " SCHEDULE_SUMMARY " WHERE $1::text IS NULL OR name > $1\n"
        " ORDER BY name\n"
        " LIMIT $2";
    return db_page(store->db, sql, DB_NO_ARGS, page, "schedules", ret);
}

Error *store_get_schedule(Store *store, const char *name, json_t **ret)
{
    static const char runs[] =
        "SELECT due_at, started_at, job_id::text AS job, state, matched, targets, done, failed,\n"
        "       skipped, offline, note, error\n"
        "  FROM schedule_run\n"
        " WHERE schedule_id = (SELECT id FROM schedule WHERE name = $1)\n"
        " ORDER BY id DESC";
    g_autoptr(json_t) schedule = NULL;
    TRY(db_row(store->db, "SELECT " SCHEDULE_SUMMARY " WHERE name = $1", DB_ARGS(name), &schedule));
    if (!schedule)
        return no_such_schedule(name);
    json_t *rows = NULL;
    TRY(db_rows(store->db, runs, DB_ARGS(name), &rows));
    json_object_set_new(schedule, "runs", rows);
    *ret = g_steal_pointer(&schedule);
    return NULL;
}

/* A statement of its own after the row is locked, so that it sees what the last holder did. */
static Error *find_running_job(Db *db, const json_t *schedule, int64_t *ret_id)
{
    static const char sql[] = "SELECT job_id\n"
                              "  FROM schedule_run\n"
                              " WHERE schedule_id = $1 AND state = 'running'";
    g_autoptr(json_t) row = NULL;
    TRY(db_row(db, sql, DB_ARGS(DB_NUMBER(json_get_integer(schedule, "id"))), &row));
    *ret_id = json_get_integer(row, "job_id");
    return NULL;
}

Error *store_pause_schedule(Db *db, const char *name, const char *reason, int64_t *ret_job_id)
{
    static const char sql[] = "UPDATE schedule\n"
                              "   SET paused_reason = coalesce(paused_reason, $2)\n"
                              " WHERE name = $1\n"
                              "RETURNING id";
    g_autoptr(json_t) row = NULL;
    TRY(db_row(db, sql, DB_ARGS(name, reason), &row));
    return row ? find_running_job(db, row, ret_job_id) : no_such_schedule(name);
}

Error *store_remove_schedule(Store *store, const char *name, int64_t *ret_job_id)
{
    g_autoptr(Db) transaction = NULL;
    TRY(db_begin(store->db, &transaction));
    TRY(store_pause_schedule(transaction, name, "it is being removed", ret_job_id));
    TRY(db_execute(transaction, "DELETE FROM schedule WHERE name = $1", DB_ARGS(name)));
    return db_commit(transaction);
}

Error *store_resume_schedule(Store *store, const char *name, int64_t due_us)
{
    static const char sql[] = "UPDATE schedule\n"
                              "   SET paused_reason = NULL, failures = 0, due_at = $2\n"
                              " WHERE name = $1 AND paused_reason IS NOT NULL";
    g_autofree char *due = time_format(due_us);
    return db_execute(store->db, sql, DB_ARGS(name, due));
}

Error *store_list_ripe_schedules(Store *store, int64_t now_us, json_t **ret)
{
    static const char sql[] =
        "SELECT name\n"
        "  FROM schedule\n"
        " WHERE (paused_reason IS NULL AND due_at <= $1)\n"
        "    OR id IN (SELECT schedule_id\n"
        "                FROM schedule_run AS own\n"
        "               WHERE state = 'running'\n"
        "                 AND NOT EXISTS (SELECT FROM run WHERE job_id = own.job_id AND active))\n"
        " ORDER BY due_at";
    g_autofree char *now = time_format(now_us);
    return db_rows(store->db, sql, DB_ARGS(now), ret);
}

Error *store_lock_schedule(Db *transaction, const char *name, json_t **ret)
{
    g_autoptr(json_t) schedule = NULL;
    TRY(db_row(transaction, "SELECT * FROM schedule WHERE name = $1 FOR UPDATE SKIP LOCKED",
               DB_ARGS(name), &schedule));
    int64_t job_id = 0;
    if (schedule)
        TRY(find_running_job(transaction, schedule, &job_id));
    if (job_id)
        json_object_set_new(schedule, "running_job", json_integer(job_id));
    *ret = g_steal_pointer(&schedule);
    return NULL;
}

Error *store_add_schedule_run(Db *transaction, int64_t schedule_id, const ScheduleRun *run)
{
    static const char sql[] =
        "WITH dropped AS (\n"
        "    DELETE FROM schedule_run\n"
        "     WHERE id IN (SELECT id\n"
        "                    FROM schedule_run\n"
        "                   WHERE schedule_id = $1\n"
        "                     AND id <= (SELECT id FROM schedule_run WHERE schedule_id = $1\n"
        "                                 ORDER BY id DESC OFFSET $2 - 1 LIMIT 1)\n"
        "                     FOR UPDATE SKIP LOCKED)\n"
        ")\n"
        "INSERT INTO schedule_run (schedule_id, due_at, started_at, job_id, state, matched,\n"
        "                          targets, offline, note, error)\n"
        "VALUES ($1, $3, $4, nullif($5::bigint, 0), $6, $7, $8, $9, $10, $11)";
    g_autofree char *due = time_format(run->due_us);
    g_autofree char *started = time_format(run->started_us);
    g_autofree char *offline = json_to_text(run->offline);
    return db_execute(transaction, sql,
                      DB_ARGS(DB_NUMBER(schedule_id), DB_NUMBER(KEPT_SCHEDULE_RUNS), due, started,
                              DB_NUMBER(run->job_id), run->state, DB_NUMBER(run->matched),
                              DB_NUMBER(run->targets), offline, run->note, run->error));
}

Error *store_end_schedule_run(Db *transaction, int64_t schedule_id, const ScheduleRun *run)
{
    static const char sql[] = "UPDATE schedule_run\n"
                              "   SET state = $2, done = $3, failed = $4, error = $5\n"
                              " WHERE schedule_id = $1 AND state = 'running'";
    return db_execute(transaction, sql,
                      DB_ARGS(DB_NUMBER(schedule_id), run->state, DB_NUMBER(run->done),
                              DB_NUMBER(run->failed), run->error));
}

Error *store_count_schedule_captures(Db *db, const char *name, int64_t since_us, size_t *ret)
{
    static const char sql[] =
        "SELECT count(*) AS count\n"
        "  FROM capture\n"
        " WHERE labels @> jsonb_build_object('schedule', $1::text) AND started_at >= $2\n"
        "   AND format IS NOT NULL";
    g_autofree char *since = time_format(since_us);
    g_autoptr(json_t) row = NULL;
    TRY(db_row(db, sql, DB_ARGS(name, since), &row));
    *ret = json_get_integer(row, "count");
    return NULL;
}

Error *store_skip_schedule_run(Db *transaction, int64_t schedule_id)
{
    static const char sql[] = "UPDATE schedule_run\n"
                              "   SET skipped = skipped + 1\n"
                              " WHERE schedule_id = $1 AND state = 'running'";
    return db_execute(transaction, sql, DB_ARGS(DB_NUMBER(schedule_id)));
}

Error *store_advance_schedule(Db *transaction, int64_t schedule_id,
                              const ScheduleProgress *progress)
{
    static const char sql[] = "UPDATE schedule\n"
                              "   SET due_at = $2, failures = $3, rotation = $4\n"
                              " WHERE id = $1";
    g_autofree char *due = time_format(progress->due_us);
    return db_execute(transaction, sql,
                      DB_ARGS(DB_NUMBER(schedule_id), due, DB_NUMBER(progress->failures),
                              DB_NUMBER(progress->rotation)));
}
