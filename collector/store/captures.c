#include "collector/store/captures.h"

#include <string.h>

#include "collector/store/fleet.h"
#include "collector/store/ledger.h"
#include "lib/base/clock.h"

/* A row keeps only what differs from this. */
#define BLANK_QUALITY                                                                              \
    "{\"complete\": true, \"samples\": 0, \"events\": 0, \"lost_events\": 0, \"cut_stacks\": 0, "  \
    "\"frames\": 0, \"unnamed_frames\": 0, \"sampled_cpu_ns\": 0, \"kernel_cpu_ns\": 0}"

#define CAPTURE_COLUMNS(now)                                                                       \
    "id, kind, labels, state, error, started_at, duration_ms, job_id::text AS job, file_name,\n"   \
    "       format, bytes, sha256, settings, note, pinned, why, artefact_why, trigger,\n"          \
    "       '" BLANK_QUALITY "'::jsonb || quality AS quality,\n"                                   \
    "       nullif(merged, 0) AS merged, kind = 'dump' AS sensitive,\n"                            \
    "       nullif(expires_at, 'infinity') AS expires_at,\n"                                       \
    "       nullif(artefact_expires_at, 'infinity') AS artefact_expires_at,\n"                     \
    "       has_artefact AND artefact_expires_at > " now " AS has_artefact\n"

#define CAPTURE_PAGE(columns)                                                                      \
    "SELECT id || ' ' || started_at AS cursor, " columns "  FROM capture\n"                        \
    " WHERE ($3::jsonb = '{}' OR labels @> $3) AND expires_at > $7\n"                              \
    "   AND ($4::timestamptz IS NULL OR started_at >= $4)\n"                                       \
    "   AND ($5::timestamptz IS NULL OR started_at <= $5)\n"                                       \
    "   AND ($6::bigint = 0 OR job_id = $6)\n"                                                     \
    "   AND ($1::text IS NULL OR (started_at, id)\n"                                               \
    "        < (substr($1, strpos($1, ' '))::timestamptz, split_part($1, ' ', 1)))\n"              \
    " ORDER BY started_at DESC, id DESC\n"                                                         \
    " LIMIT $2"

static Error *read_page(Store *store, const char *sql, const CaptureQuery *query, const Page *page,
                        json_t **ret)
{
    g_autoptr(json_t) required = selector_required_labels(query->selector);
    g_autofree char *required_text = json_to_text(required);
    g_autofree char *now = clock_now_text();
    Page matching = page_matching(*page, query->selector);
    return db_page(
        store->db, sql,
        DB_ARGS(required_text, query->since, query->until, DB_NUMBER(query->job_id), now),
        &matching, "captures", ret);
}

Error *store_list_captures(Store *store, const CaptureQuery *query, const Page *page, json_t **ret)
{
    return read_page(store, CAPTURE_PAGE(CAPTURE_COLUMNS("$7")), query, page, ret);
}

Error *store_select_captures(Store *store, const CaptureQuery *query, const Page *page,
                             json_t **ret)
{
    static const char sql[] =
        CAPTURE_PAGE("id, kind, labels, state, error, started_at, duration_ms,\n"
                     "       job_id::text AS job, format, bytes, nullif(merged, 0) AS merged\n");
    Page shared = *page;
    shared.shares_values = true;
    return read_page(store, sql, query, &shared, ret);
}

char *capture_cursor(const json_t *row)
{
    return g_strconcat(json_get_text(row, "id"), " ", json_get_text(row, "started_at"), NULL);
}

static Error *explain_absence(Db *db, const char *id)
{
    static const char sql[] =
        "SELECT expires_at, why FROM capture WHERE id = $1 AND why IS NOT NULL\n"
        " UNION ALL\n"
        "SELECT expires_at, why FROM erased_capture WHERE id = $1";
    g_autoptr(json_t) row = NULL;
    TRY(db_row(db, sql, DB_ARGS(id), &row));
    if (!row)
        return error_hint(error_new(ERROR_NOT_FOUND, "there is no capture %s", id),
                          "'fleetprof captures' shows them");
    const char *at = json_get_text(row, "expires_at"), *why = json_get_text(row, "why");
    if (g_str_has_prefix(why, "merged into "))
        return error_new(ERROR_NOT_FOUND, "capture %s was %s, with the rest of its hour", id, why);
    if (strcmp(why, "rm") == 0)
        return error_new(ERROR_NOT_FOUND, "capture %s was removed at %s", id, at);
    return error_hint(error_new(ERROR_NOT_FOUND, "capture %s expired at %s (%s)", id, at, why),
                      "'fleetprof retention list' shows the rules");
}

Error *capture_find(Db *db, const char *id, const char *now, json_t **ret)
{
    static const char sql[] = "SELECT " CAPTURE_COLUMNS("$2") "  FROM capture\n"
                                                              " WHERE id = $1 AND expires_at > $2";
    TRY(db_row(db, sql, DB_ARGS(id, now), ret));
    return *ret ? NULL : explain_absence(db, id);
}

Error *store_get_capture(Store *store, const char *id, json_t **ret)
{
    g_autofree char *now = clock_now_text();
    return capture_find(store->db, id, now, ret);
}

Error *capture_check_ingested(const json_t *row)
{
    if (g_strcmp0(json_get_text(row, "state"), "ingesting") != 0)
        return NULL;
    return error_hint(
        error_new(ERROR_CONFLICT, "capture %s is still being ingested", json_get_text(row, "id")),
        "try again in a moment");
}

bool capture_is_continuous(const json_t *row)
{
    return g_strcmp0(json_get_text(row, "artefact_why"), "continuous") == 0;
}

Error *capture_check_artefact(const json_t *row)
{
    if (json_get_flag(row, "has_artefact"))
        return NULL;
    if (capture_is_continuous(row))
        return error_hint(error_new(ERROR_NOT_FOUND,
                                    "capture %s is continuous, and has no artefact",
                                    json_get_text(row, "id")),
                          "its profile serves the stack views and 'fleetprof export'");
    if (g_strcmp0(json_get_text(row, "artefact_why"), "lost") == 0)
        return error_hint(
            error_new(ERROR_NOT_FOUND, "the artefact of capture %s was found lost at %s",
                      json_get_text(row, "id"), json_get_text(row, "artefact_expires_at")),
            "its profile is still there, for views and for 'fleetprof export'");
    return error_hint(error_new(ERROR_NOT_FOUND, "the artefact of capture %s expired at %s (%s)",
                                json_get_text(row, "id"), json_get_text(row, "artefact_expires_at"),
                                json_get_text(row, "artefact_why")),
                      "its profile is still there, for views and for 'fleetprof export'");
}

Error *store_set_note(Store *store, const char *id, const char *note)
{
    return db_execute(store->db, "UPDATE capture SET note = nullif($2, '') WHERE id = $1",
                      DB_ARGS(id, note));
}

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

Error *store_read_profiles(Store *store, const json_t *ids, GHashTable **ret)
{
    static const char sql[] =
        "SELECT id, data\n"
        "  FROM json_array_elements_text($1) AS id,\n"
        "       LATERAL (SELECT data FROM profile WHERE capture_id = id LIMIT 1) AS found";
    g_autofree char *text = json_to_text(ids);
    return db_blobs(store->db, sql, DB_ARGS(text), ret);
}

Error *store_find_artefacts(Store *store, const json_t *ids, json_t **ret)
{
    static const char sql[] = "SELECT id\n"
                              "  FROM capture\n"
                              " WHERE id IN (SELECT json_array_elements_text($1)) AND has_artefact";
    g_autofree char *text = json_to_text(ids);
    g_autoptr(json_t) rows = NULL;
    TRY(db_rows(store->db, sql, DB_ARGS(text), &rows));
    *ret = json_object();
    for (size_t i = 0; i < json_array_size(rows); i++)
        json_object_set_new(*ret, json_get_text(json_array_get(rows, i), "id"), json_true());
    return NULL;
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
