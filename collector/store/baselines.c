#include "collector/store/baselines.h"

#include <inttypes.h>

#include "lib/base/clock.h"

#define BASELINE_SUMMARY(now)                                                                      \
    "name, source, created_by, created_at, kept.*, baseline.captures - kept.captures AS expired\n" \
    "  FROM baseline, LATERAL (\n"                                                                 \
    "       SELECT count(*) AS captures, string_agg(DISTINCT kind, ',') AS kind,\n"                \
    "              coalesce(sum(octet_length(data)), 0) AS bytes,\n"                               \
    "              min(started_at) AS since,\n"                                                    \
    "              max(started_at + duration_ms * interval '1 ms') AS until,\n"                    \
    "              nullif(min(expires_at), 'infinity') AS expires_at\n"                            \
    "         FROM baseline_part\n"                                                                \
    "        WHERE baseline_id = baseline.id AND expires_at > " now ") AS kept\n"

static Error *no_such_baseline(const char *name)
{
    return error_hint(error_new(ERROR_NOT_FOUND, "there is no baseline '%s'", name),
                      "'fleetprof baseline list' shows them");
}

static Error *copy_profiles(Ledger *ledger, int64_t id, const json_t *captures)
{
    static const char sql[] =
        "WITH given AS (SELECT * FROM jsonb_to_recordset($3) AS given (id text, part bigint)),\n"
        "copied AS (\n"
        "    INSERT INTO baseline_part (baseline_id, capture_id, kind, labels, started_at,\n"
        "                               duration_ms, format, sha256, day, data, merged)\n"
        "    SELECT $1::bigint, id, kind, labels, started_at, duration_ms, format, sha256, day,\n"
        "           data, merged\n"
        "      FROM capture\n"
        "      JOIN profile ON capture_id = id\n"
        "     WHERE id IN (SELECT id FROM given WHERE part IS NULL) AND expires_at > $2\n"
        "     UNION ALL\n"
        "    SELECT $1, capture_id, kind, labels, started_at, duration_ms, format, sha256, day,\n"
        "           data, merged\n"
        "      FROM baseline_part\n"
        "     WHERE id IN (SELECT part FROM given) AND expires_at > $2\n"
        "    RETURNING 1\n"
        ")\n"
        "SELECT count(*) FROM copied";
    g_autofree char *text = json_to_text(captures);
    g_autoptr(json_t) row = NULL;
    TRY(db_row(ledger->db, sql, DB_ARGS(DB_NUMBER(id), ledger->now, text), &row));
    if (json_get_integer(row, "count") != (int64_t)json_array_size(captures))
        return error_hint(error_new(ERROR_CONFLICT, "some of the captures have just expired"),
                          "try again");
    return ledger_judge_baseline(ledger, id);
}

/* The old one stays under a name that nobody can give until the copy is made: it may be the source.
 */
static Error *create(Ledger *ledger, const NewBaseline *baseline)
{
    static const char sql[] =
        "INSERT INTO baseline (name, source, captures, created_by, created_at)\n"
        "VALUES ($1, $2, $3, $4, $5)\n"
        "RETURNING id";
    g_autoptr(json_t) row = NULL;
    TRY(db_execute(ledger->db, "UPDATE baseline SET name = '' WHERE name = $1",
                   DB_ARGS(baseline->name)));
    TRY(db_row(ledger->db, sql,
               DB_ARGS(baseline->name, baseline->source,
                       DB_NUMBER(json_array_size(baseline->captures)), baseline->creator,
                       ledger->now),
               &row));
    TRY(copy_profiles(ledger, json_get_integer(row, "id"), baseline->captures));
    return db_execute(ledger->db, "DELETE FROM baseline WHERE name = ''", DB_NO_ARGS);
}

Error *store_set_baseline(Store *store, const NewBaseline *baseline, json_t **ret)
{
    static const char compare[] =
        "SELECT ARRAY(SELECT capture_id FROM baseline_part WHERE baseline_id = baseline.id ORDER "
        "BY 1)\n"
        "       = ARRAY(SELECT jsonb_array_elements($2) ->> 'id' ORDER BY 1) AS same\n"
        "  FROM baseline\n"
        " WHERE name = $1";
    g_autoptr(Ledger) ledger = NULL;
    g_autoptr(json_t) old = NULL;
    g_autofree char *captures = json_to_text(baseline->captures);
    TRY(ledger_open(store, &ledger));
    TRY(db_row(ledger->db, compare, DB_ARGS(baseline->name, captures), &old));
    bool same = json_get_flag(old, "same");
    if (old && !same && !baseline->replace)
        return error_hint(error_new(ERROR_CONFLICT, "the baseline '%s' exists, with other captures",
                                    baseline->name),
                          "--replace replaces it");
    if (!same)
        TRY(create(ledger, baseline));

    g_autoptr(json_t) summary = NULL;
    TRY(db_row(ledger->db, "SELECT " BASELINE_SUMMARY("$2") " WHERE name = $1",
               DB_ARGS(baseline->name, ledger->now), &summary));
    TRY(db_commit(ledger->db));
    json_object_set_new(summary, "replaced", json_boolean(old && !same));
    *ret = g_steal_pointer(&summary);
    return NULL;
}

Error *store_get_baseline(Store *store, const char *name, json_t **ret)
{
    static const char sql[] =
        "SELECT to_json(ARRAY(SELECT sha256 FROM baseline_part\n"
        "                      WHERE baseline_id = baseline.id AND expires_at > $2)) AS sha256,\n"
        "       " BASELINE_SUMMARY("$2") " WHERE name = $1";
    g_autofree char *now = clock_now_text();
    TRY(db_row(store->db, sql, DB_ARGS(name, now), ret));
    return *ret ? NULL : no_such_baseline(name);
}

Error *store_list_baselines(Store *store, const Page *page, json_t **ret)
{
    static const char sql[] =
        "SELECT name AS cursor, " BASELINE_SUMMARY("$3") " WHERE $1::text IS NULL OR name > $1\n"
                                                         " ORDER BY name\n"
                                                         " LIMIT $2";
    g_autofree char *now = clock_now_text();
    return db_page(store->db, sql, DB_ARGS(now), page, "baselines", ret);
}

Error *store_remove_baseline(Store *store, const char *name, Consent consent, json_t **ret)
{
    static const char expire[] = "UPDATE baseline_part\n"
                                 "   SET expires_at = $2\n"
                                 " WHERE baseline_id = $1 AND expires_at > $2";
    g_autoptr(Ledger) ledger = NULL;
    g_autoptr(json_t) row = NULL;
    TRY(ledger_open(store, &ledger));
    TRY(db_row(ledger->db, "SELECT id::text FROM baseline WHERE name = $1", DB_ARGS(name), &row));
    if (!row)
        return no_such_baseline(name);
    const char *id = json_get_text(row, "id");
    TRY(db_execute(ledger->db, expire, DB_ARGS(id, ledger->now)));
    g_autoptr(json_t) answer = NULL;
    TRY(ledger_review(ledger, consent, &answer));
    TRY(db_execute(ledger->db, "DELETE FROM baseline WHERE id = $1", DB_ARGS(id)));
    if (!consent.dry_run)
        TRY(db_commit(ledger->db));
    *ret = g_steal_pointer(&answer);
    return NULL;
}

Error *store_find_baseline(Store *store, const char *name, json_t *warnings, json_t **ret)
{
    /* One statement, so that a replacement is seen whole or not at all. */
    static const char sql[] =
        "SELECT captures AS frozen, part.id::text AS part, capture_id AS id, kind, labels,\n"
        "       started_at, duration_ms, format\n"
        "  FROM baseline\n"
        "  LEFT JOIN baseline_part AS part ON baseline_id = baseline.id AND expires_at > $2\n"
        " WHERE name = $1\n"
        " ORDER BY started_at, capture_id";
    g_autofree char *now = clock_now_text();
    g_autoptr(json_t) rows = NULL;
    TRY(db_rows(store->db, sql, DB_ARGS(name, now), &rows));
    const json_t *first = json_array_get(rows, 0);
    if (!first)
        return no_such_baseline(name);
    if (!json_get_text(first, "part"))
        return error_hint(
            error_new(ERROR_NOT_FOUND, "the baseline '%s' has expired under a ceiling", name),
            "set it again with --replace");
    int64_t frozen = json_get_integer(first, "frozen"), left = (int64_t)json_array_size(rows);
    if (left < frozen)
        json_append_once(warnings,
                         "a ceiling has expired %" PRId64 " of the %" PRId64
                         " captures of the baseline '%s'",
                         frozen - left, frozen, name);
    *ret = g_steal_pointer(&rows);
    return NULL;
}

Error *store_read_parts(Store *store, const json_t *parts, GHashTable **ret)
{
    static const char sql[] =
        "SELECT capture_id, data\n"
        "  FROM baseline_part\n"
        " WHERE id = ANY (ARRAY(SELECT json_array_elements_text($1)::bigint))";
    g_autofree char *text = json_to_text(parts);
    return db_blobs(store->db, sql, DB_ARGS(text), ret);
}
