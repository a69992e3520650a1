#include "collector/store/sessions.h"

#include "lib/wire/secret.h"

static const char *const kind_names[] = {[SESSION_COOKIE] = "cookie", [SESSION_LINK] = "link"};

Error *store_open_session(Store *store, SessionKind kind, const Principal *principal,
                          int64_t lifetime_s, json_t **ret)
{
    static const char sql[] = "WITH swept AS (DELETE FROM session WHERE expires_at <= now())\n"
                              "INSERT INTO session (hash, kind, token_id, expires_at)\n"
                              "VALUES ($1, $2, $3, now() + $4::bigint * interval '1 s')\n"
                              "RETURNING expires_at";
    g_autofree char *first = id_new(), *second = id_new();
    g_autofree char *secret = g_strconcat(first, second, NULL);
    g_autofree char *hash = token_hash(secret);
    TRY(db_row(store->db, sql,
               DB_ARGS(hash, kind_names[kind], DB_NUMBER(principal->id), DB_NUMBER(lifetime_s)),
               ret));
    json_object_set_new(*ret, "secret", json_string(secret));
    return NULL;
}

Error *store_authenticate_session(Store *store, SessionKind kind, const char *secret,
                                  Principal **ret)
{
    static const char find_cookie[] = "SELECT token_id\n"
                                      "  FROM session\n"
                                      " WHERE hash = $1 AND kind = $2 AND expires_at > now()";
    static const char use_link[] = "DELETE FROM session\n"
                                   " WHERE hash = $1 AND kind = $2 AND expires_at > now()\n"
                                   "RETURNING token_id";
    g_autofree char *hash = token_hash(secret);
    g_autoptr(json_t) row = NULL;
    TRY(db_row(store->db, kind == SESSION_LINK ? use_link : find_cookie,
               DB_ARGS(hash, kind_names[kind]), &row));
    if (row)
        return store_authenticate_id(store, json_get_integer(row, "token_id"), ret);
    return error_new(ERROR_UNAUTHENTICATED, "%s",
                     kind == SESSION_LINK ? "this sign-in link has been used, or has expired"
                                          : "the session has ended");
}

Error *store_close_session(Store *store, const char *secret)
{
    g_autofree char *hash = token_hash(secret);
    return db_execute(store->db, "DELETE FROM session WHERE hash = $1", DB_ARGS(hash));
}
