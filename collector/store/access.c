#include "collector/store/access.h"

#include <string.h>

#include "lib/wire/secret.h"

const char *const role_names[] = {"viewer", "ci", "admin", "agent", "host", NULL};

void principal_free(Principal *principal)
{
    if (!principal)
        return;
    g_free(principal->name);
    g_free(principal->hash);
    g_free(principal->allow_capture);
    g_free(principal);
}

json_t *principal_to_json(const Principal *principal)
{
    return json_pack("{ss ss ss?}", "name", principal->name, "role",
                     role_names[g_bit_nth_lsf(principal->role, -1)], "allow_capture",
                     principal->allow_capture);
}

static Error *authenticate(Store *store, const char *hash, const char *token_id, Principal **ret)
{
    static const char sql[] =
        "SELECT id, name, hash, role, allow_capture, revoked_at, expires_at,\n"
        "       expires_at <= now() AS expired\n"
        "  FROM token\n"
        " WHERE hash = $1 OR id = $2\n"
        " UNION ALL\n"
        "SELECT id, name, credential_hash, 'host', NULL, revoked_at, NULL, false\n"
        "  FROM host\n"
        " WHERE credential_hash = $1";
    g_autoptr(json_t) row = NULL;
    TRY(db_row(store->db, sql, DB_ARGS(hash, token_id), &row));
    if (!row)
        return error_hint(
            error_new(ERROR_UNAUTHENTICATED, "the collector does not know this token"),
            "check that it is whole and from this collector; an admin can make one "
            "with 'fleetprof token create'");
    const char *name = json_get_text(row, "name"), *role = json_get_text(row, "role");
    bool is_host = strcmp(role, "host") == 0;
    if (json_get_text(row, "revoked_at"))
        return error_new(is_host ? ERROR_FORBIDDEN : ERROR_UNAUTHENTICATED,
                         "the %s '%s' was revoked at %s", is_host ? "host" : "token", name,
                         json_get_text(row, "revoked_at"));
    if (json_get_flag(row, "expired"))
        return error_new(ERROR_UNAUTHENTICATED, "the token '%s' expired at %s", name,
                         json_get_text(row, "expires_at"));

    Principal *principal = g_new0(Principal, 1);
    for (unsigned bit = 0; role_names[bit]; bit++)
        if (strcmp(role, role_names[bit]) == 0)
            principal->role = 1 << bit;
    principal->id = json_get_integer(row, "id");
    principal->name = g_strdup(name);
    principal->hash = g_strdup(json_get_text(row, "hash"));
    principal->allow_capture = g_strdup(json_get_text(row, "allow_capture"));
    *ret = principal;
    return NULL;
}

Error *store_authenticate(Store *store, const char *secret, Principal **ret)
{
    g_autofree char *hash = token_hash(secret);
    return authenticate(store, hash, NULL, ret);
}

Error *store_authenticate_id(Store *store, int64_t token_id, Principal **ret)
{
    return authenticate(store, NULL, DB_NUMBER(token_id), ret);
}

Error *store_create_token(Store *store, const NewToken *token, json_t **ret)
{
    static const char sql[] =
        "INSERT INTO token (name, hash, role, allow_capture, expires_at)\n"
        "VALUES ($1, $2, $3, $4, now() + nullif($5::bigint, 0) * interval '1 ms')\n"
        "    ON CONFLICT DO NOTHING\n"
        "RETURNING name, role, allow_capture, created_at, expires_at";
    g_autofree char *secret = token_new(store->fingerprint);
    g_autofree char *hash = token_hash(secret);
    json_t *row = NULL;
    TRY(db_row(store->db, sql,
               DB_ARGS(token->name, hash, token->role, token->allow_capture,
                       DB_NUMBER(token->lifetime_ms)),
               &row));
    if (!row)
        return error_hint(
            error_new(ERROR_CONFLICT, "there is a token named '%s' already", token->name),
            "choose another name, or revoke that token first");
    json_object_set_new(row, "token", json_string(secret));
    *ret = row;
    return NULL;
}

Error *store_list_tokens(Store *store, const Page *page, json_t **ret)
{
    static const char sql[] =
        "SELECT name AS cursor, name, role, allow_capture, created_at, expires_at,\n"
        "       CASE WHEN expires_at <= now() THEN 'expired' ELSE 'valid' END AS state\n"
        "  FROM token\n"
        " WHERE revoked_at IS NULL AND ($1::text IS NULL OR name > $1)\n"
        " ORDER BY name\n"
        " LIMIT $2";
    return db_page(store->db, sql, DB_NO_ARGS, page, "tokens", ret);
}

Error *store_revoke_token(Store *store, const char *name)
{
    static const char sql[] = "UPDATE token\n"
                              "   SET revoked_at = now()\n"
                              " WHERE name = $1 AND revoked_at IS NULL\n"
                              "RETURNING id";
    g_autoptr(json_t) row = NULL;
    TRY(db_row(store->db, sql, DB_ARGS(name), &row));
    return row ? NULL
               : error_hint(error_new(ERROR_NOT_FOUND, "there is no token named '%s'", name),
                            "'fleetprof token list' shows them");
}

Error *store_audit(Store *store, const AuditEntry *entry)
{
    static const char sql[] = "INSERT INTO audit (actor, address, action, subject, details)\n"
                              "VALUES ($1, $2, $3, $4, $5)";
    g_autofree char *details = entry->details ? json_to_text(entry->details) : g_strdup("{}");
    return db_execute(
        store->db, sql,
        DB_ARGS(entry->actor, entry->address, entry->action, entry->subject, details));
}

Error *store_list_audit(Store *store, const char *since, const Page *page, json_t **ret)
{
    static const char sql[] =
        "SELECT id::text AS cursor, at, actor, address, action, subject, details\n"
        "  FROM audit\n"
        " WHERE ($1::bigint IS NULL OR id < $1) AND ($3::timestamptz IS NULL OR at >= $3)\n"
        " ORDER BY id DESC\n"
        " LIMIT $2";
    return db_page(store->db, sql, DB_ARGS(since), page, "entries", ret);
}
