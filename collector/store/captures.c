#include "collector/store/captures.h"

#include "collector/store/fleet.h"

#define CAPTURE_COLUMNS                                                                            \
    "id, kind, labels, state, error, started_at, duration_ms, job_id::text AS job, file_name,\n"   \
    "       format, bytes, sha256, settings, quality\n"

Error *store_list_captures(Store *store, const CaptureQuery *query, const Page *page, json_t **ret)
{
    static const char sql[] =
        "SELECT id || ' ' || started_at AS cursor, " CAPTURE_COLUMNS "  FROM capture\n"
        " WHERE ($3::jsonb = '{}' OR labels @> $3)\n"
        "   AND ($4::timestamptz IS NULL OR started_at >= $4)\n"
        "   AND ($5::timestamptz IS NULL OR started_at <= $5)\n"
        "   AND ($6::bigint = 0 OR job_id = $6)\n"
        "   AND ($1::text IS NULL OR (started_at, id)\n"
        "        < (substr($1, strpos($1, ' '))::timestamptz, split_part($1, ' ', 1)))\n"
        " ORDER BY started_at DESC, id DESC\n"
        " LIMIT $2";
    g_autoptr(json_t) required = selector_required_labels(query->selector);
    g_autofree char *required_text = json_to_text(required);
    Page matching = page_matching(*page, query->selector);
    return db_page(store->db, sql,
                   DB_ARGS(required_text, query->since, query->until, DB_NUMBER(query->job_id)),
                   &matching, "captures", ret);
}

Error *store_get_capture(Store *store, const char *id, json_t **ret)
{
    json_t *row = NULL;
    TRY(db_row(store->db, "SELECT " CAPTURE_COLUMNS " FROM capture WHERE id = $1", DB_ARGS(id),
               &row));
    if (!row)
        return error_hint(error_new(ERROR_NOT_FOUND, "there is no capture %s", id),
                          "'fleetprof captures' shows them");
    *ret = row;
    return NULL;
}

Error *store_read_profiles(Store *store, const json_t *ids, GHashTable **ret)
{
    static const char sql[] =
        "SELECT capture_id, data\n"
        "  FROM profile\n"
        " WHERE capture_id = ANY (ARRAY(SELECT json_array_elements_text($1)))";
    g_autofree char *text = json_to_text(ids);
    return db_blobs(store->db, sql, DB_ARGS(text), ret);
}

Error *store_claim_ingest(Store *store, json_t **ret)
{
    static const char sql[] =
        "UPDATE capture\n"
        "   SET attempts = attempts + 1, leased_until = now() + $1::integer * interval '1 ms'\n"
        " WHERE id = (SELECT id\n"
        "               FROM capture\n"
        "              WHERE state = 'ingesting' AND (leased_until IS NULL OR leased_until < "
        "now())\n"
        "              ORDER BY received_at\n"
        "              LIMIT 1\n"
        "                FOR UPDATE SKIP LOCKED)\n"
        "RETURNING id, attempts, details, started_at, run_id";
    return db_row(store->db, sql, DB_ARGS(DB_NUMBER(INGEST_LEASE_MS)), ret);
}

Error *store_renew_ingest(Store *store, const char *id)
{
    static const char sql[] = "UPDATE capture\n"
                              "   SET leased_until = now() + $2::integer * interval '1 ms'\n"
                              " WHERE id = $1 AND state = 'ingesting'";
    return db_execute(store->db, sql, DB_ARGS(id, DB_NUMBER(INGEST_LEASE_MS)));
}

Error *store_release_ingest(Store *store, const char *id)
{
    static const char sql[] =
        "UPDATE capture\n"
        "   SET attempts = attempts - 1, leased_until = now() + interval '1 s'\n"
        " WHERE id = $1 AND state = 'ingesting'";
    return db_execute(store->db, sql, DB_ARGS(id));
}

Error *store_finish_ingest(Store *store, const char *id, const Profile *profile)
{
    static const char sql[] =
        "WITH finished AS (\n"
        "    UPDATE capture\n"
        "       SET state = CASE WHEN $2::text IS NULL THEN 'done' ELSE 'incomplete' END, error = "
        "$2,\n"
        "           kind = $3, labels = $4, started_at = $5, duration_ms = $6, format = $7,\n"
        "           settings = $8, quality = $9, details = NULL, leased_until = NULL\n"
        "     WHERE id = $1 AND state = 'ingesting'\n"
        "    RETURNING id\n"
        ")\n"
        "INSERT INTO profile (capture_id, data)\n"
        "SELECT id, $10 FROM finished";
    const Origin *origin = &profile->origin;
    g_autoptr(GBytes) compact = NULL;
    TRY(dictionary_compact(store->dictionary, profile, &compact));

    /* A reader says first why a file is incomplete. */
    const char *reason = origin->quality.complete ? NULL : json_nth_text(origin->warnings, 0) ?: "the file is cut off";
    g_autoptr(json_t) quality = quality_to_json(&origin->quality);
    g_autofree char *labels = json_to_text(origin->labels);
    g_autofree char *started_at = time_format(origin->started_at_us);
    g_autofree char *settings = json_to_text(origin->settings);
    g_autofree char *quality_text = json_to_text(quality);
    g_autofree char *data = db_bytes(compact);
    return db_execute(store->db, sql,
                      DB_ARGS(id, reason, origin->kind, labels, started_at,
                              DB_NUMBER(origin->duration_ns / NS_PER_MS), origin->format, settings,
                              quality_text, data));
}

Error *store_fail_ingest(Store *store, const char *id, const char *reason)
{
    static const char sql[] = "UPDATE capture\n"
                              "   SET state = 'failed', error = $2, leased_until = NULL\n"
                              " WHERE id = $1 AND state = 'ingesting'";
    return db_execute(store->db, sql, DB_ARGS(id, reason));
}
