#include "collector/store/findings.h"

#include "collector/store/watches.h"
#include "lib/base/clock.h"

Error *store_record_finding(Db *transaction, const json_t *finding, int64_t *ret_id)
{
    static const char sql[] =
        "WITH given AS (\n"
        "    SELECT * FROM jsonb_populate_record(NULL::finding, $1)\n"
        "), known AS (\n"
        "    UPDATE finding SET passes = 0\n"
        "      FROM given\n"
        "     WHERE (finding.schedule, finding.comparison) = (given.schedule, given.comparison)\n"
        "       AND finding.cleared_at IS NULL AND finding.names && given.names\n"
        "       AND finding.expires_at > given.found_at\n"
        "    RETURNING finding.id, finding.names\n"
        "), added AS (\n"
        "    INSERT INTO finding (schedule, comparison, found_at, service, base, test, command,\n"
        "                         unit, methods, names, warnings, label_sets, attempt_at, "
        "delivery)\n"
        "    SELECT schedule, comparison, found_at, service, base, test, command,\n"
        "           unit, methods, names, warnings, label_sets, found_at,\n"
        "           (SELECT 'pending' FROM schedule\n"
        "             WHERE name = given.schedule AND webhook IS NOT NULL)\n"
        "      FROM given\n"
        "     WHERE NOT names <@ ARRAY(SELECT unnest(names) FROM known)\n"
        "    RETURNING id\n"
        ")\n"
        "SELECT coalesce((SELECT id FROM added), (SELECT max(id) FROM known)) AS id";
    /* Two collectors can be judging two runs of one schedule. */
    TRY(db_execute(transaction, "SELECT pg_advisory_xact_lock(hashtext('finding ' || $1))",
                   DB_ARGS(json_get_text(finding, "schedule"))));
    g_autofree char *text = json_to_text(finding);
    g_autoptr(json_t) row = NULL;
    TRY(db_row(transaction, sql, DB_ARGS(text), &row));
    *ret_id = json_get_integer(row, "id");
    return NULL;
}

Error *store_record_pass(Db *transaction, const char *schedule, const char *comparison)
{
    static const char sql[] =
        "UPDATE finding\n"
        "   SET passes = passes + 1,\n"
        "       cleared_at = CASE WHEN passes + 1 >= $3 THEN $4::timestamptz END\n"
        " WHERE schedule = $1 AND comparison = $2 AND cleared_at IS NULL";
    g_autofree char *now = clock_now_text();
    return db_execute(transaction, sql, DB_ARGS(schedule, comparison, DB_NUMBER(RECENT_RUNS), now));
}

#define FINDING_COLUMNS                                                                            \
    "id::text, schedule, found_at, service, comparison, base, test, command, unit, methods,\n"     \
    "       names[1] AS name, cardinality(names) AS regressed, warnings, attempts"

Error *store_list_findings(Store *store, const char *schedule, const char *since, const Page *page,
                           json_t **ret)
{
    static const char sql[] =
        "SELECT id::text AS cursor, " FINDING_COLUMNS ", delivery, delivery_error, cleared_at,\n"
        "       nullif(expires_at, 'infinity') AS expires_at\n"
        "  FROM finding\n"
        " WHERE ($1::bigint IS NULL OR id < $1) AND ($3::text IS NULL OR schedule = $3)\n"
        "   AND ($4::timestamptz IS NULL OR found_at >= $4) AND expires_at > $5\n"
        " ORDER BY finding.id DESC\n"
        " LIMIT $2";
    g_autofree char *now = clock_now_text();
    return db_page(store->db, sql, DB_ARGS(schedule, since, now), page, "findings", ret);
}

Error *store_claim_delivery(Store *store, int64_t lease_ms, json_t **ret)
{
    static const char sql[] =
        "UPDATE finding\n"
        "   SET attempts = attempts + 1,\n"
        "       attempt_at = $1::timestamptz + $2::integer * interval '1 ms'\n"
        " WHERE id = (SELECT id\n"
        "               FROM finding\n"
        "              WHERE delivery = 'pending' AND attempt_at <= $1 AND expires_at > $1\n"
        "              ORDER BY attempts, id\n"
        "              LIMIT 1\n"
        "                FOR UPDATE SKIP LOCKED)\n"
        "RETURNING " FINDING_COLUMNS ",\n"
        "          (SELECT webhook FROM schedule WHERE name = finding.schedule)";
    g_autofree char *now = clock_now_text();
    return db_row(store->db, sql, DB_ARGS(now, DB_NUMBER(lease_ms)), ret);
}

Error *store_finish_delivery(Store *store, const char *id, const char *error, int64_t retry_ms)
{
    g_autofree char *now = clock_now_text();
    return db_execute(store->db, FINISH_DELIVERY("finding"),
                      DB_ARGS(id, error, now, DB_NUMBER(retry_ms)));
}
