#include "collector/store/captures.h"

#include <string.h>

#include "collector/store/fleet.h"
#include "lib/base/clock.h"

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
