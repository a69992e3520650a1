#include "collector/store/ingest_queue.h"

#include "collector/store/captures.h"
#include "collector/store/ledger.h"

Error *store_mark_dump(Store *store, const char *id)
{
    static const char sql[] = "UPDATE capture\n"
                              "   SET kind = 'dump', labels = labels || '{\"kind\": \"dump\"}'\n"
                              " WHERE id = $1 AND state = 'ingesting'";
    return db_execute(store->db, sql, DB_ARGS(id));
}

Error *store_announce_artefact(Store *store, const char *id, uint64_t bytes, const char *sha256)
{
    static const char sql[] =
        "UPDATE capture\n"
        "   SET details = details || jsonb_build_object('next_bytes', $2::bigint,\n"
        "                                               'next_sha256', $3::text)\n"
        " WHERE id = $1 AND state = 'ingesting'";
    return db_execute(store->db, sql, DB_ARGS(id, DB_NUMBER(bytes), sha256));
}

Error *store_add_dump_graph(Store *store, const char *dump_id, const char *id, uint64_t bytes,
                            const char *sha256)
{
    static const char sql[] =
        "INSERT INTO capture (id, owner, run_id, job_id, kind, labels, started_at, file_name,\n"
        "                     bytes, sha256, details)\n"
        "SELECT $2, owner, run_id, job_id, 'heap', labels || as_heap, started_at,\n"
        "       concat_ws('-', labels ->> 'service', $2::text) || '.gcdump', $3, $4,\n"
        "       details || as_heap\n"
        "  FROM capture, jsonb_build_object('kind', 'heap') AS as_heap\n"
        " WHERE id = $1 AND state = 'ingesting'\n"
        "    ON CONFLICT DO NOTHING";
    return db_execute(store->db, sql, DB_ARGS(dump_id, id, DB_NUMBER(bytes), sha256));
}

Error *store_set_artefact(Store *store, const char *id, uint64_t bytes, const char *sha256,
                          const char *extension)
{
    static const char sql[] =
        "UPDATE capture\n"
        "   SET bytes = coalesce((details ->> 'next_bytes')::bigint, $2),\n"
        "       sha256 = coalesce(details ->> 'next_sha256', $3),\n"
        "       file_name = coalesce(file_name, concat_ws('-', labels ->> 'service', id)) || $4\n"
        " WHERE id = $1 AND state = 'ingesting' AND sha256 <> coalesce(details ->> 'next_sha256', "
        "$3)";
    return db_execute(store->db, sql, DB_ARGS(id, DB_NUMBER(bytes), sha256, extension));
}

Error *store_claim_ingest(Store *store, json_t **ret)
{
    static const char sql[] =
        "UPDATE capture\n"
        "   SET attempts = attempts + 1, leased_until = now() + $1::integer * interval '1 ms'\n"
        " WHERE id = (SELECT id\n"
        "               FROM capture\n"
        "              WHERE state = 'ingesting'\n"
        "                AND (leased_until IS NULL OR leased_until < now()\n"
        "                     OR leased_until > now() + interval '1 min') -- the clock went back\n"
        "              ORDER BY received_at\n"
        "              LIMIT 1\n"
        "                FOR UPDATE SKIP LOCKED)\n"
        "RETURNING id, attempts, details, started_at, run_id, sha256";
    return db_row(store->db, sql, DB_ARGS(DB_NUMBER(INGEST_LEASE_MS)), ret);
}

Error *store_renew_ingest(Store *store, const char *id)
{
    static const char sql[] = "UPDATE capture\n"
                              "   SET leased_until = now() + $2::integer * interval '1 ms'\n"
                              " WHERE id = $1 AND state = 'ingesting'";
    return db_execute(store->db, sql, DB_ARGS(id, DB_NUMBER(INGEST_LEASE_MS)));
}

Error *store_count_ingest_failure(Store *store, const char *id)
{
    static const char sql[] =
        "UPDATE capture\n"
        "   SET details = details || jsonb_build_object(\n"
        "                     'failures', coalesce((details ->> 'failures')::integer, 0) + 1)\n"
        " WHERE id = $1 AND state = 'ingesting'";
    return db_execute(store->db, sql, DB_ARGS(id));
}

Error *store_release_ingest(Store *store, const char *id)
{
    static const char sql[] =
        "UPDATE capture\n"
        "   SET attempts = attempts - 1, leased_until = now() + interval '1 s'\n"
        " WHERE id = $1 AND state = 'ingesting'";
    return db_execute(store->db, sql, DB_ARGS(id));
}

#define TTL_OF_CAPTURE                                                                             \
    "coalesce((details ->> 'ttl_ms')::bigint, (SELECT ttl_ms FROM job WHERE job.id = job_id), 0)"

/* The row is locked before the ledger is waited for, so its lease cannot run out meanwhile. */
static Error *end_ingest(Store *store, const char *id, const char *sql, DbArgs args, Ledger **ret)
{
    g_autoptr(Db) transaction = NULL;
    TRY(db_begin(store->db, &transaction));
    TRY(db_execute(transaction, sql, args));
    TRY(ledger_adopt(g_steal_pointer(&transaction), ret));
    return ledger_judge_capture(*ret, id);
}

static json_t *quality_to_keep(const Quality *quality)
{
    json_t *kept = quality_to_json(quality);
    g_autoptr(json_t) blank = json_loads(BLANK_QUALITY, 0, NULL);
    const char *name;
    json_t *value;
    json_object_foreach (blank, name, value)
        if (json_equal(value, json_object_get(kept, name)))
            json_object_del(kept, name);
    return kept;
}

Error *capture_describe(Store *store, const Profile *profile, json_t **ret)
{
    const Origin *origin = &profile->origin;
    g_autoptr(GBytes) compact = NULL;
    int64_t day = 0;
    g_autoptr(json_t) no_labels = json_object();
    Profile stored = *profile;
    stored.origin.labels = no_labels; /* the row has these three */
    stored.origin.kind = NULL;
    stored.origin.started_at_us = 0;
    TRY(dictionary_compact(store->dictionary, &stored, &compact, &day));

    /* A reader says first why a file is incomplete. */
    const char *reason = origin->quality.complete ? NULL : json_nth_text(origin->warnings, 0) ?: "the file is cut off";
    g_autofree char *started_at = time_format(origin->started_at_us);
    g_autofree char *data = db_bytes(compact);
    *ret = json_pack("{ss ss? ss? sO ss sI ss? sO so sO? so sI}", "state",
                     reason ? "incomplete" : "done", "error", reason, "kind", origin->kind,
                     "labels", origin->labels, "started_at", started_at, "duration_ms",
                     (json_int_t)(origin->duration_ns / NS_PER_MS), "format", origin->format,
                     "settings", origin->settings, "quality", quality_to_keep(&origin->quality),
                     "trigger", json_object_size(origin->trigger) ? origin->trigger : NULL, "data",
                     json_string_nocheck(data), "day", (json_int_t)day);
    return *ret ? NULL : error_new(ERROR_BAD_DATA, "the profile's description is not UTF-8");
}

Error *store_finish_ingest(Store *store, const char *id, const Profile *profile)
{
    static const char sql[] =
        "WITH finished AS (\n"
        "    UPDATE capture\n"
        "       SET state = given.state, error = given.error, kind = given.kind,\n"
        "           labels = given.labels, started_at = given.started_at,\n"
        "           duration_ms = given.duration_ms, format = given.format,\n"
        "           settings = given.settings, quality = given.quality, trigger = given.trigger,\n"
        "           details = NULL, leased_until = NULL,\n"
        "           has_artefact = NOT details ? 'continuous',\n"
        "           artefact_why = CASE WHEN details ? 'continuous' THEN 'continuous' END,\n"
        "           artefact_expires_at = CASE WHEN details ? 'continuous' THEN received_at\n"
        "                                      ELSE artefact_expires_at END,\n"
        "           ttl_ms = " TTL_OF_CAPTURE "\n"
        "      FROM json_to_record($2) AS given (" CAPTURE_DESCRIPTION ")\n"
        "     WHERE id = $1 AND capture.state = 'ingesting'\n"
        "    RETURNING id, has_artefact, data, day\n"
        "), doomed AS (\n"
        "    INSERT INTO doomed_artefact SELECT id FROM finished WHERE NOT has_artefact\n"
        "        ON CONFLICT DO NOTHING\n"
        ")\n"
        "INSERT INTO profile (capture_id, data, day)\n"
        "SELECT id, data, day FROM finished";
    g_autoptr(json_t) description = NULL;
    TRY(capture_describe(store, profile, &description));
    g_autofree char *text = json_to_text(description);
    g_autoptr(Ledger) ledger = NULL;
    TRY(end_ingest(store, id, sql, DB_ARGS(id, text), &ledger));
    return dictionary_check_day(ledger->db, json_get_integer(description, "day"))
               ?: db_commit(ledger->db);
}

Error *store_fail_ingest(Store *store, const char *id, const char *reason)
{
    static const char sql[] = "UPDATE capture\n"
                              "   SET state = 'failed', error = $2, leased_until = NULL,\n"
                              "       ttl_ms = " TTL_OF_CAPTURE "\n"
                              " WHERE id = $1 AND state = 'ingesting'";
    g_autoptr(Ledger) ledger = NULL;
    return end_ingest(store, id, sql, DB_ARGS(id, reason), &ledger) ?: db_commit(ledger->db);
}
