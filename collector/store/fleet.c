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
                              " WHERE id = $1 AND (labels, agent_version, abilities)\n"
                              "       IS DISTINCT FROM ($2::jsonb, $3::text, $4::jsonb)";
    g_autofree char *labels_text = json_to_text(labels);
    g_autofree char *abilities_text = json_to_text(abilities);
    return db_execute(store->db, sql,
                      DB_ARGS(DB_NUMBER(host_id), labels_text, version, abilities_text));
}

Error *store_check_hosts(Store *store, const json_t *hosts, json_t **ret)
{
    static const char sql[] =
        "SELECT (SELECT labels FROM host\n"
        "         WHERE id = host_id AND credential_hash = hash AND revoked_at IS NULL)\n"
        "  FROM json_to_recordset($1) AS given (host_id bigint, hash text)";
    g_autofree char *text = json_to_text(hosts);
    return db_rows(store->db, sql, DB_ARGS(text), ret);
}

Error *store_begin_reports(Store *store, bool yields, Db **ret)
{
    /* The planner takes any list for 100 rows, and would rather read all hosts than look up those.
     */
    static const char by_index[] =
        "SET LOCAL enable_seqscan = off; SET LOCAL jit = off;\n"
        "SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off";
    g_autofree char *sql =
        g_strconcat(by_index, "; SET LOCAL lock_timeout = ", yields ? "'100ms'" : "'2s'", NULL);
    g_autoptr(Db) transaction = NULL;
    TRY(db_begin(store->db, &transaction));
    TRY(db_script(transaction, sql));
    *ret = g_steal_pointer(&transaction);
    return NULL;
}

Error *store_touch_hosts(Db *db, const json_t *hosts, json_t **ret)
{
    static const char sql[] =
        "UPDATE host\n"
        "   SET last_seen_at = now(),\n"
        "       online_until = now() + CASE WHEN leaving THEN 0 ELSE $2::integer END * interval '1 "
        "ms'\n"
        "  FROM json_to_recordset($1) AS given (host_id bigint, hash text, leaving boolean),\n"
        "       LATERAL (SELECT id AS free_id FROM host\n"
        "                 WHERE id = host_id AND credential_hash = hash AND revoked_at IS NULL\n"
        "                   FOR NO KEY UPDATE SKIP LOCKED) AS free\n"
        " WHERE id = free_id\n"
        "RETURNING id";
    g_autofree char *text = json_to_text(hosts);
    return db_rows(db, sql, DB_ARGS(text, DB_NUMBER(ONLINE_MS)), ret);
}

Error *store_update_processes(Db *db, const json_t *changed, const json_t *ended)
{
    static const char remove[] =
        "DELETE FROM process\n"
        " USING json_to_recordset($1) AS given (host_id bigint, pids bigint[])\n"
        " WHERE process.host_id = given.host_id AND (pids IS NULL OR pid = ANY (pids))";
    /* The host's labels win, so no process can claim to be elsewhere. */
    static const char add[] =
        "INSERT INTO process (host_id, pid, start_ticks, dotnet, labels, problem)\n"
        "SELECT DISTINCT ON (host_id, pid)\n"
        "       host_id, pid, start_ticks, dotnet, given.labels || host.labels, nullif(problem, "
        "'')\n"
        "  FROM jsonb_to_recordset($1)\n"
        "       AS given (host_id bigint, pid integer, start_ticks bigint, dotnet boolean,\n"
        "                 labels jsonb, problem text)\n"
        "  JOIN host ON host.id = host_id\n"
        "    ON CONFLICT (host_id, pid) DO UPDATE\n"
        "   SET start_ticks = excluded.start_ticks, dotnet = excluded.dotnet,\n"
        "       labels = excluded.labels, problem = excluded.problem";
    return db_execute_list(db, remove, ended) ?: db_execute_list(db, add, changed);
}

Error *store_set_checks(Db *db, const json_t *hosts)
{
    static const char sql[] =
        "UPDATE host\n"
        "   SET checks = given.checks\n"
        "  FROM jsonb_to_recordset($1) AS given (host_id bigint, checks jsonb)\n"
        " WHERE id = host_id AND host.checks <> given.checks";
    return db_execute_list(db, sql, hosts);
}

Error *store_count_online_hosts(Store *store, int64_t *ret)
{
    g_autoptr(json_t) row = NULL;
    TRY(db_row(store->db, "SELECT count(*) FROM host WHERE online_until > now()", DB_NO_ARGS,
               &row));
    *ret = json_get_integer(row, "count");
    return NULL;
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
