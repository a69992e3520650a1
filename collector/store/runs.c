#include "collector/store/runs.h"

#include "collector/store/pauses.h"

Error *store_update_runs(Db *db, const json_t *statuses)
{
    static const char sql[] =
        "UPDATE run\n"
        "   SET state = given.state, error = nullif(given.error, ''), updated_at = now(),\n"
        "       elapsed_ms = given.elapsed_ms, bytes = given.bytes,\n"
        "       obeyed = given.obeyed, files = given.files, estimate = given.estimate,\n"
        "       turn_asked = given.turn_asked\n"
        "  FROM jsonb_to_recordset($1)\n"
        "       AS given (id text, host_id bigint, state text, error text, elapsed_ms bigint,\n"
        "                 bytes bigint, obeyed integer, files integer, estimate jsonb,\n"
        "                 turn_asked integer)\n"
        " WHERE run.id = given.id AND run.host_id = given.host_id\n"
        "   AND (active OR run.state IN ('expired', 'lost'))\n"
        "   AND given.state IN ('starting', 'waiting', 'recording', 'finishing', 'uploading',\n"
        "                       'uploaded', 'failed', 'cancelled', 'aborted', 'planned', "
        "'unfired')";
    return db_execute_list(db, sql, statuses);
}

Error *store_list_orders(Store *store, const json_t *hosts, json_t **ret)
{
    static const char sql[] =
        "SELECT orders.*\n"
        "  FROM json_to_recordset($1) AS given (host_id bigint, held text[]), LATERAL (\n"
        "       SELECT host_id, run.id, turn_given, pid, start_ticks, kind, settings, labels,\n"
        "              starts, snapshots, start_was_last, cause::text, ttl_ms,\n"
        "              CASE state WHEN 'aborted' THEN 'abort' WHEN 'cancelled' THEN 'stop'\n"
        "                         ELSE wanted END AS wanted,\n"
        "              state = 'pending' AS may_start\n"
        "         FROM (SELECT id FROM run\n"
        "                WHERE host_id = given.host_id AND active AND state <> 'queued'\n"
        "                UNION\n"
        "               SELECT unnest(held)) AS known,\n"
        "              LATERAL (SELECT * FROM run WHERE id = known.id LIMIT 1) AS run,\n"
        "              LATERAL (SELECT * FROM job WHERE id = job_id LIMIT 1) AS job\n"
        "        WHERE host_id = given.host_id\n"
        "          AND (state <> 'pending' OR updated_at > now() - interval '30 s')\n"
        "        ORDER BY job_id, pid\n"
        "        LIMIT 1000) AS orders";
    g_autofree char *text = json_to_text(hosts);
    return db_rows(store->db, sql, DB_ARGS(text), ret);
}

Error *store_count_running(Store *store, int64_t *ret)
{
    g_autoptr(json_t) row = NULL;
    TRY(db_row(store->db, "SELECT count(*) FROM run WHERE active AND state <> 'queued'", DB_NO_ARGS,
               &row));
    *ret = json_get_integer(row, "count");
    return NULL;
}

Error *store_expire_runs(Store *store)
{
    static const char sql[] =
        "UPDATE run\n"
        "   SET state = CASE WHEN state = 'pending' THEN 'expired' ELSE 'lost' END,\n"
        "       error = CASE WHEN state = 'pending'\n"
        "                    THEN 'the agent did not take the job within 30 seconds'\n"
        "                    ELSE 'the agent fell silent; it uploads what it recorded when it is "
        "back'\n"
        "               END\n"
        " WHERE id IN (SELECT id\n"
        "                FROM run\n"
        "               WHERE active AND state <> 'queued'\n"
        "                 AND updated_at NOT BETWEEN now() - interval '30 s'\n"
        "                                        AND now() + interval '30 s' -- the clock went "
        "back\n"
        "                 FOR UPDATE SKIP LOCKED)";
    return db_execute(store->db, sql, DB_NO_ARGS);
}

Error *store_advance_runs(Store *store, json_t **ret_hosts)
{
    /* Collectors that do this at the same moment pick the same runs, so the limit holds. */
    static const char promote[] =
        "UPDATE run\n"
        "   SET state = 'pending', updated_at = now()\n"
        "  FROM (SELECT run.id, parallel,\n"
        "               row_number() OVER (PARTITION BY job_id\n"
        "                                  ORDER BY state = 'queued', not_before, host_id, pid)\n"
        "               AS place\n"
        "          FROM run\n"
        "          JOIN job ON job.id = job_id\n"
        "         WHERE active AND state <> 'uploading' AND NOT pauses\n"
        "           AND (parallel IS NOT NULL OR state = 'queued')\n"
        "           AND (not_before IS NULL OR not_before <= now())) AS line\n"
        " WHERE run.id = line.id AND run.state = 'queued' AND place <= coalesce(parallel, place)";
    TRY(db_execute(store->db, promote, DB_NO_ARGS));
    TRY(store_advance_pauses(store));
    return db_rows(store->db, "SELECT DISTINCT host_id FROM run WHERE active AND state = 'pending'",
                   DB_NO_ARGS, ret_hosts);
}
