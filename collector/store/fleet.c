#include "collector/store/fleet.h"

#include "lib/wire/envelope.h"
#include "lib/wire/secret.h"

/* A host that misses two polls in a row is offline. */
enum { ONLINE_MS = 2 * POLL_HOLD_MS + 10000 };

static bool labels_match(const json_t *row, const void *selector)
{
    return selector_matches(selector, json_object_get(row, "labels"));
}

Page page_matching(Page page, const Selector *selector)
{
    page.keep = labels_match;
    page.context = selector;
    return page;
}

static Error *explain_refusal(Store *store, const char *name)
{
    g_autoptr(json_t) row = NULL;
    TRY(db_row(store->db, "SELECT revoked_at FROM host WHERE name = $1", DB_ARGS(name), &row));
    if (json_get_text(row, "revoked_at"))
        return error_hint(error_new(ERROR_FORBIDDEN, "the host '%s' was revoked at %s", name,
                                    json_get_text(row, "revoked_at")),
                          "to let it back in, use a join token made after that");
    return error_hint(error_new(ERROR_CONFLICT, "another agent is online as the host '%s'", name),
                      "give this one its own name with --host");
}

Error *store_enrol_host(Store *store, const char *name, const Principal *join_token,
                        char **ret_credential)
{
    /* A reinstalled host gets its name back; a revoked one still holds the old join token. */
    static const char sql[] =
        "INSERT INTO host (name, credential_hash, labels)\n"
        "VALUES ($1, $2, jsonb_build_object('host', $1::text))\n"
        "    ON CONFLICT (name) DO UPDATE\n"
        "   SET credential_hash = $2, enrolled_at = now(), revoked_at = NULL\n"
        " WHERE host.online_until <= now()\n"
        "   AND (host.revoked_at IS NULL\n"
        "        OR host.revoked_at < (SELECT created_at FROM token WHERE id = $3))\n"
        "RETURNING id";
    g_autofree char *credential = token_new(store->fingerprint);
    g_autofree char *hash = token_hash(credential);
    g_autoptr(json_t) row = NULL;
    TRY(db_row(store->db, sql, DB_ARGS(name, hash, DB_NUMBER(join_token->id)), &row));
    if (!row)
        return explain_refusal(store, name);
    *ret_credential = g_steal_pointer(&credential);
    return NULL;
}

Error *store_revoke_host(Store *store, const char *name)
{
    static const char sql[] =
        "WITH revoked AS (UPDATE host\n"
        "                    SET revoked_at = coalesce(revoked_at, now()), online_until = now()\n"
        "                  WHERE name = $1\n"
        "              RETURNING id),\n"
        "     forgotten AS (DELETE FROM process WHERE host_id IN (SELECT id FROM revoked))\n"
        "SELECT id FROM revoked";
    g_autoptr(json_t) row = NULL;
    TRY(db_row(store->db, sql, DB_ARGS(name), &row));
    return row ? NULL
               : error_hint(error_new(ERROR_NOT_FOUND, "there is no host named '%s'", name),
                            "'fleetprof hosts' shows them");
}

Error *store_describe_host(Store *store, int64_t host_id, const json_t *labels, const char *version,
                           const json_t *abilities)
{
    static const char sql[] = "UPDATE host\n"
                              "   SET labels = $2, agent_version = $3, abilities = $4\n"
                              " WHERE id = $1";
    g_autofree char *labels_text = json_to_text(labels);
    g_autofree char *abilities_text = json_to_text(abilities);
    return db_execute(store->db, sql,
                      DB_ARGS(DB_NUMBER(host_id), labels_text, version, abilities_text));
}

static Error *credential_holds(Db *db, const char *sql, DbArgs args)
{
    g_autoptr(json_t) row = NULL;
    TRY(db_row(db, sql, args, &row));
    return row ? NULL : error_new(ERROR_UNAUTHENTICATED, "the host's credential no longer holds");
}

Error *store_check_host(Store *store, int64_t host_id, const char *credential_hash)
{
    static const char sql[] = "SELECT id\n"
                              "  FROM host\n"
                              " WHERE id = $1 AND credential_hash = $2 AND revoked_at IS NULL";
    return credential_holds(store->db, sql, DB_ARGS(DB_NUMBER(host_id), credential_hash));
}

Error *store_touch_host(Db *db, int64_t host_id, const char *credential_hash, bool leaving)
{
    static const char sql[] =
        "UPDATE host\n"
        "   SET last_seen_at = now(), online_until = now() + $3::integer * interval '1 ms'\n"
        " WHERE id = $1 AND credential_hash = $2 AND revoked_at IS NULL\n"
        "RETURNING id";
    return credential_holds(
        db, sql, DB_ARGS(DB_NUMBER(host_id), credential_hash, DB_NUMBER(leaving ? 0 : ONLINE_MS)));
}

Error *store_update_processes(Db *db, int64_t host_id, bool all, const json_t *changed,
                              const json_t *ended)
{
    static const char remove[] =
        "DELETE FROM process\n"
        " WHERE host_id = $1 AND ($2 OR pid IN (SELECT jsonb_array_elements($3)::bigint))";
    /* The host's labels win, so no process can claim to be elsewhere. */
    static const char add[] =
        "INSERT INTO process (host_id, pid, start_ticks, dotnet, labels, problem)\n"
        "SELECT DISTINCT ON (pid)\n"
        "       host.id, pid, start_ticks, dotnet, given.labels || host.labels, nullif(problem, "
        "'')\n"
        "  FROM host, jsonb_to_recordset($2)\n"
        "       AS given (pid integer, start_ticks bigint, dotnet boolean, labels jsonb, problem "
        "text)\n"
        " WHERE host.id = $1\n"
        "    ON CONFLICT (host_id, pid) DO UPDATE\n"
        "   SET start_ticks = excluded.start_ticks, dotnet = excluded.dotnet,\n"
        "       labels = excluded.labels, problem = excluded.problem";
    g_autofree char *changed_text = json_to_text(changed);
    g_autofree char *ended_text = json_to_text(ended);
    if (all || json_array_size(ended) > 0)
        TRY(db_execute(db, remove, DB_ARGS(DB_NUMBER(host_id), DB_FLAG(all), ended_text)));
    if (json_array_size(changed) > 0)
        TRY(db_execute(db, add, DB_ARGS(DB_NUMBER(host_id), changed_text)));
    return NULL;
}

Error *store_set_checks(Db *db, int64_t host_id, const json_t *checks)
{
    g_autofree char *text = json_to_text(checks);
    return db_execute(db, "UPDATE host SET checks = $2 WHERE id = $1",
                      DB_ARGS(DB_NUMBER(host_id), text));
}

Error *store_list_hosts(Store *store, const Selector *selector, bool with_checks, const Page *page,
                        json_t **ret)
{
    static const char sql[] =
        "SELECT name AS cursor, name, labels, agent_version, enrolled_at, last_seen_at,\n"
        "       CASE WHEN revoked_at IS NOT NULL THEN 'revoked'\n"
        "            WHEN online_until > now() THEN 'online' ELSE 'offline' END AS state,\n"
        "       CASE WHEN $3 THEN checks END AS checks,\n"
        "       (SELECT count(*) FROM process WHERE host_id = host.id AND dotnet) AS "
        "dotnet_processes\n"
        "  FROM host\n"
        " WHERE $1::text IS NULL OR name > $1\n"
        " ORDER BY name\n"
        " LIMIT $2";
    Page matching = page_matching(*page, selector);
    return db_page(store->db, sql, DB_ARGS(DB_FLAG(with_checks)), &matching, "hosts", ret);
}

Error *store_list_processes(Store *store, const ProcessQuery *query, const Page *page, json_t **ret)
{
    static const char sql[] =
        "SELECT pid || ' ' || name AS cursor, name AS host, pid, start_ticks, dotnet,\n"
        "       process.labels, problem, online_until > now() AS online\n"
        "  FROM process\n"
        "  JOIN host ON host.id = host_id\n"
        " WHERE process.labels @> $3 AND (dotnet OR $4) AND (online_until > now() OR $5)\n"
        "   AND ($1::text IS NULL\n"
        "        OR (name, pid) > (split_part($1, ' ', 2), split_part($1, ' ', 1)::integer))\n"
        " ORDER BY name, pid\n"
        " LIMIT $2";
    g_autoptr(json_t) required = selector_required_labels(query->selector);
    g_autofree char *required_text = json_to_text(required);
    Page matching = page_matching(*page, query->selector);
    return db_page(store->db, sql,
                   DB_ARGS(required_text, DB_FLAG(query->native), DB_FLAG(query->offline)),
                   &matching, "processes", ret);
}
