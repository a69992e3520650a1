#include "collector/store/hours.h"

#include "collector/store/captures.h"
#include "collector/store/fleet.h"
#include "collector/store/ledger.h"
#include "lib/base/clock.h"
#include "lib/profile/sum.h"
#include "lib/wire/secret.h"

#define HOUR_OF(time) "date_trunc('hour', " time " AT TIME ZONE 'UTC')"
#define END_OF(row) row ".started_at + " row ".duration_ms * interval '1 ms'"
#define IS_PLAIN                                                                                   \
    "state = 'done' AND NOT pinned AND note IS NULL AND NOT among_newest AND ttl_ms = 0"
#define IN_LIST(parameter) "id = ANY (ARRAY(SELECT json_array_elements_text(" parameter ")))"

/* Rows of {id, fits}, by time. Bursts and unbroken sampling do not mix: they warn differently. */
static Error *find_hour(Db *db, int64_t before_us, json_t **ret)
{
    /* clang-format off */
    static const char sql[] =
        "WITH oldest AS (\n"
        "    SELECT " HOUR_OF("started_at") " AS hour, labels, settings ? 'burst' AS bursts\n"
        "      FROM capture\n"
        "     WHERE artefact_why = 'continuous' AND merged IS NULL\n"
        "       AND " HOUR_OF("started_at") " < " HOUR_OF("$1::timestamptz") "\n"
        "     ORDER BY 1, coalesce(labels ->> 'host', '')\n"
        "     LIMIT 1\n"
        ")\n"
        "SELECT id, " IS_PLAIN " AND expires_at > $2 AND NOT EXISTS (\n"
        "           SELECT FROM capture AS other\n"
        "            WHERE other.artefact_why <> 'continuous' AND other.kind = part.kind\n"
        "              AND other.labels ->> 'host' = part.labels ->> 'host'\n"
        "              AND other.labels ->> 'pid' = part.labels ->> 'pid'\n"
        "              AND other.started_at < " END_OF("part") "\n"
        "              AND " END_OF("other") " > part.started_at) AS fits\n"
        "  FROM oldest, capture AS part\n"
        " WHERE artefact_why = 'continuous' AND merged IS NULL\n"
        "   AND " HOUR_OF("started_at") " = hour AND part.labels = oldest.labels\n"
        "   AND coalesce(part.labels ->> 'host', '') = coalesce(oldest.labels ->> 'host', '')\n"
        "   AND settings ? 'burst' = bursts\n"
        " ORDER BY started_at\n"
        " LIMIT " G_STRINGIFY(MAX_MERGED);
    /* clang-format on */
    g_autofree char *before = time_format(before_us);
    g_autofree char *now = clock_now_text();
    return db_rows(db, sql, DB_ARGS(before, now), ret);
}

static Error *sum_stored(Store *store, const json_t *ids, Profile **ret)
{
    g_autoptr(GHashTable) blobs = NULL;
    g_autoptr(DictionaryReader) reader = dictionary_reader_new(store->db);
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func((GDestroyNotify)profile_free);
    TRY(store_read_profiles(store, ids, &blobs));
    for (size_t i = 0; json_nth_text(ids, i); i++) {
        GBytes *blob = g_hash_table_lookup(blobs, json_nth_text(ids, i));
        Profile *part = NULL;
        if (!blob)
            return error_new(ERROR_CONFLICT, "a profile was erased meanwhile");
        TRY(dictionary_expand(reader, blob, &part));
        g_ptr_array_add(parts, part);
    }
    return profile_sum(parts, ret);
}

static Error *replace_parts(Store *store, Db *transaction, const json_t *ids, const Profile *sum)
{
    /* clang-format off */
    static const char sql[] =
        "WITH parts AS (\n"
        "    DELETE FROM capture\n"
        "     WHERE " IN_LIST("$2") " AND " IS_PLAIN " AND expires_at > $3\n"
        "    RETURNING *\n"
        "), remembered AS (\n"
        "    INSERT INTO erased_capture SELECT id, $3, 'merged into ' || $1, $3 FROM parts\n"
        "), whole AS (\n"
        "    INSERT INTO capture (id, owner, run_id, state, kind, labels, started_at, received_at,\n"
        "                         bytes, sha256, format, has_artefact, artefact_expires_at,\n"
        "                         artefact_why, merged, duration_ms, settings, quality)\n"
        "    SELECT $1, owner, run_id, state, kind, labels, started_at, received_at, 0,\n"
        "           encode(sha256($8), 'hex'), format,\n"
        "           false, artefact_expires_at, artefact_why, $4, $5, $6, $7\n"
        "      FROM parts\n"
        "     ORDER BY started_at\n"
        "     LIMIT 1\n"
        "    RETURNING id\n"
        "), stored AS (\n"
        "    INSERT INTO profile (capture_id, data, day) SELECT id, $8, $9 FROM whole\n"
        ")\n"
        "SELECT count(*) FROM parts";
    /* clang-format on */
    g_autoptr(Db) owned = transaction;
    g_autoptr(GBytes) compact = NULL;
    int64_t day = 0;
    TRY(dictionary_compact(store->dictionary, sum, &compact, &day));
    g_autoptr(json_t) quality = quality_to_json(&sum->origin.quality);
    g_autofree char *id = id_new(), *list = json_to_text(ids), *data = db_bytes(compact);
    g_autofree char *settings = json_to_text(sum->origin.settings);
    g_autofree char *quality_text = json_to_text(quality);

    g_autoptr(Ledger) ledger = NULL;
    g_autoptr(json_t) done = NULL;
    TRY(ledger_adopt(g_steal_pointer(&owned), &ledger));
    TRY(db_row(ledger->db, sql,
               DB_ARGS(id, list, ledger->now, DB_NUMBER(sum->origin.merged),
                       DB_NUMBER(sum->origin.duration_ns / NS_PER_MS), settings, quality_text, data,
                       DB_NUMBER(day)),
               &done));
    if (json_get_integer(done, "count") != (int64_t)json_array_size(ids))
        return error_new(ERROR_CONFLICT, "a profile was pinned or erased meanwhile");
    TRY(ledger_judge_capture(ledger, id) ?: dictionary_check_day(ledger->db, day));
    return db_commit(ledger->db);
}

/* It takes no part in the transaction, whose row locks could meet a ledger's in the wrong order. */
static Error *set_apart(Store *store, const json_t *ids)
{
    static const char sql[] = "UPDATE capture SET merged = 0\n"
                              " WHERE id IN (SELECT id FROM capture WHERE " IN_LIST(
                                  "$1") "\n"
                                        "                 FOR UPDATE SKIP LOCKED)";
    return db_execute_list(store->db, sql, ids);
}

Error *store_merge_hour(Store *store, int64_t before_us, bool *ret_more)
{
    static const char lock[] = "SELECT pg_try_advisory_xact_lock(hashtext('fleetprof merging'))";
    g_autoptr(Db) transaction = NULL;
    g_autoptr(json_t) turn = NULL, rows = NULL;
    TRY(db_begin(store->db, &transaction) ?: db_row(transaction, lock, DB_NO_ARGS, &turn));
    if (json_get_flag(turn, "pg_try_advisory_xact_lock"))
        TRY(find_hour(transaction, before_us, &rows));
    *ret_more = json_array_size(rows) > 0;

    g_autoptr(json_t) fitting = json_array(), apart = json_array();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        json_array_append(json_get_flag(row, "fits") ? fitting : apart, json_object_get(row, "id"));
    }
    TRY(set_apart(store, apart));
    if (json_array_size(fitting) < 2)
        return set_apart(store, fitting);

    g_autoptr(Profile) sum = NULL;
    g_autoptr(Error) error =
        sum_stored(store, fitting, &sum)
            ?: replace_parts(store, g_steal_pointer(&transaction), fitting, sum);
    if (error && (error->code == ERROR_BAD_DATA || error->code == ERROR_LIMIT))
        TRY(set_apart(store, fitting)); /* or they would hold up every later hour */
    return error && error->code == ERROR_CONFLICT ? NULL : g_steal_pointer(&error);
}

Error *store_splits_hour(Store *store, const Selector *selector, const char *time, bool *ret)
{
    static const char sql[] =
        "SELECT id AS cursor, labels\n"
        "  FROM capture\n"
        " WHERE merged > 0 AND started_at < $3 AND started_at >= date_trunc('hour', $3, 'UTC')\n"
        "   AND labels @> $4 AND ($1::text IS NULL OR id > $1)\n"
        " ORDER BY id\n"
        " LIMIT $2";
    g_autoptr(json_t) required = selector_required_labels(selector), found = NULL;
    g_autofree char *required_text = json_to_text(required);
    Page page = page_matching((Page){.limit = 1}, selector);
    TRY(db_page(store->db, sql, DB_ARGS(time, required_text), &page, "rows", &found));
    *ret = json_array_size(json_object_get(found, "rows")) > 0;
    return NULL;
}
