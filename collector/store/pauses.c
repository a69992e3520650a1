#include "collector/store/pauses.h"

enum { MAX_STARTS_AT_ONCE = 100 };

#define NEEDS_TURN "(state = 'queued' OR (state = 'waiting' AND turn_asked > turn_given))"
#define WAITS "active AND pauses AND " NEEDS_TURN

/* A process that could not be captured from the outset was never released, and stops nothing. */
#define FAILURES                                                                                   \
    "SELECT run.job_id, pid, host_id, updated_at\n"                                                \
    "  FROM run\n"                                                                                 \
    "  LEFT JOIN capture ON capture.job_id = run.job_id AND capture.run_id = run.id\n"             \
    " WHERE released AND run.job_id IN (SELECT job_id FROM run WHERE " WAITS ")\n"                 \
    "   AND coalesce(capture.state, run.state) IN ('failed', 'incomplete', 'expired', 'lost')"

static Error *cancel_after_failures(Db *transaction)
{
    static const char sql[] =
        "UPDATE run\n"
        "   SET state = 'cancelled', updated_at = now(),\n"
        "       error = format('left alone, because the capture of pid %s on %s failed',\n"
        "                      first.pid, host.name)\n"
        "  FROM (SELECT DISTINCT ON (job_id) *\n"
        "          FROM (" FAILURES ") AS failure\n"
        "         ORDER BY job_id, updated_at) AS first\n"
        "  JOIN host ON host.id = first.host_id\n"
        " WHERE run.job_id = first.job_id AND " NEEDS_TURN;
    return db_execute(transaction, sql, DB_NO_ARGS);
}

/* It looks for failures again, because one may have freed its place since they were cancelled. */
static Error *release_one(Db *transaction, bool *ret_released)
{
    static const char sql[] =
        "WITH busy AS MATERIALIZED (\n"
        "    SELECT job_id, host_id, labels ->> 'service' AS service, state = 'uploading' AS over\n"
        "      FROM run\n"
        "     WHERE released AND active AND (state <> 'waiting' OR " HAS_ASKED_TURN ")\n"
        "     UNION ALL\n"
        "    SELECT run.job_id, host_id, run.labels ->> 'service', true\n"
        "      FROM capture\n"
        "      JOIN run ON run.id = run_id\n"
        "     WHERE released AND capture.state = 'ingesting'\n"
        "), next AS (\n"
        "    SELECT run.id\n"
        "      FROM run\n"
        "      JOIN job ON job.id = job_id\n"
        "     WHERE " WAITS " AND (not_before IS NULL OR not_before <= now())\n"
        "       AND (SELECT count(*) FROM busy\n"
        "             WHERE service IS NOT DISTINCT FROM labels ->> 'service'\n"
        "               AND (NOT over OR busy.job_id = job.id))\n"
        "           < coalesce(parallel, 1)\n"
        "       AND (SELECT count(*) FROM busy\n"
        "             WHERE CASE WHEN parallel IS NULL THEN busy.host_id = run.host_id AND NOT "
        "over\n"
        "                        ELSE busy.job_id = job.id END)\n"
        "           < coalesce(parallel, 1)\n"
        "       AND job.id NOT IN (SELECT job_id FROM (" FAILURES ") AS failure)\n"
        "     ORDER BY job_id, not_before, host_id, pid\n"
        "     LIMIT 1\n"
        ")\n"
        "UPDATE run\n"
        "   SET state = CASE WHEN state = 'queued' THEN 'pending' ELSE state END,\n"
        "       turn_given = turn_asked, released = true, updated_at = now()\n"
        " WHERE id = (SELECT id FROM next) AND " NEEDS_TURN "\n"
        "RETURNING id";
    g_autoptr(json_t) row = NULL;
    TRY(db_row(transaction, sql, DB_NO_ARGS, &row));
    *ret_released = row != NULL;
    return NULL;
}

Error *store_advance_pauses(Store *store)
{
    g_autoptr(json_t) any = NULL;
    TRY(db_row(store->db, "SELECT id FROM run WHERE " WAITS " LIMIT 1", DB_NO_ARGS, &any));
    if (!any)
        return NULL;
    g_autoptr(Db) transaction = NULL;
    TRY(db_begin(store->db, &transaction));
    /* Whoever has the lock is doing the same, or hangs, and must not hold up dispatch here. */
    g_autoptr(json_t) turn = NULL;
    TRY(db_row(transaction,
               "SELECT pg_try_advisory_xact_lock(hashtext('fleetprof pauses')) AS ours", DB_NO_ARGS,
               &turn));
    if (!json_get_flag(turn, "ours"))
        return NULL;
    TRY(cancel_after_failures(transaction));
    bool released = true;
    for (int i = 0; released && i < MAX_STARTS_AT_ONCE; i++)
        TRY(release_one(transaction, &released));
    return db_commit(transaction);
}

Error *store_list_estimates(Store *store, int64_t job_id, json_t **ret)
{
    static const char sql[] = "SELECT host.name AS host, pid, active, error, estimate\n"
                              "  FROM run\n"
                              "  JOIN host ON host.id = host_id\n"
                              " WHERE job_id = $1";
    return db_rows(store->db, sql, DB_ARGS(DB_NUMBER(job_id)), ret);
}

Error *store_remove_dry_run(Store *store, int64_t job_id)
{
    return db_execute(store->db, "DELETE FROM job WHERE id = $1 AND dry_run",
                      DB_ARGS(DB_NUMBER(job_id)));
}
