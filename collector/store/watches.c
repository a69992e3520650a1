#include "collector/store/watches.h"

#include "lib/base/clock.h"
#include "lib/base/labels.h"

Error *store_claim_watch(Db *transaction, json_t **ret)
{
    static const char sql[] =
        "SELECT run.id, name AS schedule, kind, watch, criteria, recent.jobs::text AS "
        "recent_jobs,\n"
        "       CASE WHEN rule_id IS NOT NULL THEN recent.since END AS continuous_since\n"
        "  FROM schedule\n"
        " CROSS JOIN LATERAL (SELECT max(id) AS id, array_agg(job_id) AS jobs, min(due_at) AS "
        "since\n"
        "                       FROM (SELECT id, job_id, due_at\n"
        "                               FROM schedule_run\n"
        "                              WHERE schedule_id = schedule.id AND done > 0\n"
        "                              ORDER BY id DESC\n"
        "                              LIMIT $1) AS runs) AS recent\n"
        "  JOIN schedule_run AS run ON run.id = recent.id\n"
        " WHERE watch IS NOT NULL AND watched IS DISTINCT FROM watch\n"
        " ORDER BY (SELECT max(id) FROM schedule_run\n"
        "            WHERE schedule_id = schedule.id AND watched IS NOT NULL) NULLS FIRST\n"
        " LIMIT 1\n"
        "   FOR UPDATE OF run SKIP LOCKED";
    return db_row(transaction, sql, DB_ARGS(DB_NUMBER(RECENT_RUNS)), ret);
}

Error *store_finish_watch(Db *transaction, const json_t *claim, const json_t *verdicts)
{
    g_autofree char *text = json_to_text(verdicts);
    return db_execute(
        transaction, "UPDATE schedule_run SET watched = $2, verdicts = $3 WHERE id = $1",
        DB_ARGS(DB_NUMBER(json_get_integer(claim, "id")), json_get_text(claim, "watch"), text));
}

Error *store_find_recent_range(Store *store, const json_t *claim, json_t **ret)
{
    static const char sql[] = "SELECT min(started_at) AS since, max(started_at) AS until\n"
                              "  FROM (SELECT started_at\n"
                              "          FROM capture\n"
                              "         WHERE (job_id = ANY ($1)\n"
                              "                OR (started_at >= $4 AND labels @> "
                              "jsonb_build_object('schedule', $5::text)))\n"
                              "           AND format IS NOT NULL AND expires_at > $3\n"
                              "         ORDER BY started_at DESC\n"
                              "         LIMIT $2) AS recent";
    g_autofree char *now = clock_now_text();
    return db_row(store->db, sql,
                  DB_ARGS(json_get_text(claim, "recent_jobs"), DB_NUMBER(MAX_WATCHED_CAPTURES), now,
                          json_get_text(claim, "continuous_since"),
                          json_get_text(claim, "schedule")),
                  ret);
}

Error *store_list_versions(Store *store, const json_t *claim, json_t **ret)
{
    static const char sql[] =
        "SELECT service, version, min(started_at) AS first_seen, max(started_at) AS until,\n"
        "       (array_agg(started_at ORDER BY started_at DESC))[least(count(*), $4)] AS since,\n"
        "       coalesce(bool_or(job_id = ANY ($3) OR started_at >= $7), false) AS recent\n"
        "  FROM (SELECT coalesce(labels ->> 'service', '') AS service,\n"
        "               labels ->> 'version' AS version, started_at, job_id\n"
        "          FROM capture\n"
        "         WHERE labels @> jsonb_build_object('schedule', $1::text, 'kind', $2::text)\n"
        "           AND NOT labels ? '" LABEL_IMPORTED
        "' AND format IS NOT NULL AND expires_at > $6\n"
        "         ORDER BY started_at DESC\n"
        "         LIMIT $5) AS latest\n"
        " GROUP BY service, version\n"
        " ORDER BY service, first_seen";
    g_autofree char *now = clock_now_text();
    return db_rows(store->db, sql,
                   DB_ARGS(json_get_text(claim, "schedule"), json_get_text(claim, "kind"),
                           json_get_text(claim, "recent_jobs"), DB_NUMBER(MAX_WATCHED_CAPTURES),
                           DB_NUMBER(MAX_VERSION_CAPTURES), now,
                           json_get_text(claim, "continuous_since")),
                   ret);
}
