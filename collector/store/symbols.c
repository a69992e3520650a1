#include "collector/store/symbols.h"

#include "lib/base/clock.h"
#include "lib/spec/retention.h"

#define FILE_COLUMNS                                                                               \
    "id, name, octet_length(content) AS bytes, sha256, documents, embedded_sources,\n"             \
    "       source_link, uploaded_by, uploaded_at, expires_at"
#define IS_LIVE(now) "(expires_at IS NULL OR expires_at > " now ")"
#define JOINED_PARTS                                                                               \
    "SELECT id, string_agg(content, '' ORDER BY number) AS content\n"                              \
    "  FROM symbol_part\n"                                                                         \
    " WHERE id = $1 AND token_id = $2 AND number < $3\n"                                           \
    " GROUP BY id"

enum { SWEEP_BATCH = 200 };

/* An interval's text; NULL for ever. */
static char *ttl_of(const SymbolUpload *upload)
{
    return upload->ttl_ms == FOREVER ? NULL
                                     : g_strdup_printf("%" G_GINT64_FORMAT " ms", upload->ttl_ms);
}

static const char *count_parts(const SymbolUpload *upload, char buffer[24])
{
    return log_format_number(
        buffer, (int64_t)((upload->bytes + UPLOAD_PART_BYTES - 1) / UPLOAD_PART_BYTES));
}

Error *store_renew_symbols(Store *store, const SymbolUpload *upload, json_t **ret)
{
    static const char renew[] =
        "UPDATE symbol_file\n"
        "   SET ttl = CASE WHEN ttl > $3 THEN ttl WHEN ttl <= $3 THEN $3 END,\n"
        "       expires_at = $4::timestamptz + CASE WHEN ttl > $3 THEN ttl WHEN ttl <= $3 THEN $3 "
        "END\n"
        " WHERE id = $1 AND sha256 = $2\n"
        "RETURNING " FILE_COLUMNS;
    static const char find_other[] = "SELECT name, uploaded_by\n"
                                     "  FROM symbol_file\n"
                                     " WHERE id = $1 AND sha256 <> $2";
    g_autofree char *id = pdb_id_format(&upload->id), *ttl = ttl_of(upload),
                    *now = clock_now_text();
    g_autoptr(json_t) other = NULL;
    TRY(db_row(store->db, find_other, DB_ARGS(id, upload->sha256), &other));
    if (other)
        return error_hint(
            error_new(ERROR_CONFLICT, "another file has the id %s: %s, which %s uploaded", id,
                      json_get_text(other, "name"), json_get_text(other, "uploaded_by")),
            "an admin can remove it with 'fleetprof symbols rm %s'", id);
    return db_row(store->db, renew, DB_ARGS(id, upload->sha256, ttl, now), ret);
}

Error *store_add_symbol_part(Store *store, const PdbId *id, const Principal *owner, int64_t number,
                             GBytes *bytes)
{
    static const char sql[] = "INSERT INTO symbol_part (id, token_id, number, content)\n"
                              "VALUES ($1, $2, $3, $4)\n"
                              "    ON CONFLICT (id, token_id, number) DO UPDATE\n"
                              "   SET content = excluded.content, sent_at = now()";
    g_autofree char *key = pdb_id_format(id), *content = db_bytes(bytes);
    return db_execute(store->db, sql,
                      DB_ARGS(key, DB_NUMBER(owner->id), DB_NUMBER(number), content));
}

static Error *read_parts(Store *store, const char *id, const SymbolUpload *upload,
                         json_t **ret_facts)
{
    g_autoptr(GHashTable) blobs = NULL;
    TRY(db_blobs(store->db, JOINED_PARTS,
                 DB_ARGS(id, DB_NUMBER(upload->owner->id), count_parts(upload, (char[24]){0})),
                 &blobs));
    GBytes *bytes = g_hash_table_lookup(blobs, id);
    g_autofree char *sha256 = bytes ? g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, bytes) : NULL;
    if (!bytes || g_bytes_get_size(bytes) != (size_t)upload->bytes ||
        !g_str_equal(sha256, upload->sha256))
        return error_hint(
            error_new(ERROR_BAD_DATA,
                      "the parts that arrived do not have the stated size and SHA-256"),
            "upload it again");
    g_autoptr(json_t) facts = NULL;
    TRY(upload->summarize(bytes, &facts));
    if (g_strcmp0(json_get_text(facts, "id"), id) != 0)
        return error_new(ERROR_CONFLICT, "the PDB is from another build: its id is %s, not %s",
                         json_get_text_or(facts, "id", "unknown"), id);
    *ret_facts = g_steal_pointer(&facts);
    return NULL;
}

/* The content does not travel again, so the hash makes sure that it is what was checked. */
static Error *publish(Store *store, const SymbolUpload *upload, bool *ret_fresh)
{
    static const char sql[] =
        "INSERT INTO symbol_file (id, name, sha256, content, documents, embedded_sources,\n"
        "                         source_link, uploaded_by, uploaded_at, ttl, expires_at)\n"
        "SELECT joined.id, name, sha256, joined.content, documents, embedded_sources,\n"
        "       source_link, uploaded_by, uploaded_at, ttl, uploaded_at + ttl\n"
        "  FROM (" JOINED_PARTS ") AS joined, jsonb_populate_record(NULL::symbol_file, $4)\n"
        " WHERE encode(sha256(joined.content), 'hex') = sha256\n"
        "    ON CONFLICT (id) DO NOTHING\n"
        "RETURNING id";
    g_autofree char *id = pdb_id_format(&upload->id), *ttl = ttl_of(upload),
                    *now = clock_now_text();
    g_autoptr(json_t) facts = NULL, row = NULL;
    TRY(read_parts(store, id, upload, &facts));
    json_object_update_new(facts, json_pack("{ss ss ss ss ss?}", "name", upload->name, "sha256",
                                            upload->sha256, "uploaded_by", upload->owner->name,
                                            "uploaded_at", now, "ttl", ttl));
    g_autofree char *text = json_to_text(facts);
    TRY(db_row(store->db, sql,
               DB_ARGS(id, DB_NUMBER(upload->owner->id), count_parts(upload, (char[24]){0}), text),
               &row));
    *ret_fresh = row;
    return NULL;
}

/* Another build may have sent the same file meanwhile, so what counts is whether it is there. */
Error *store_complete_symbols(Store *store, const SymbolUpload *upload, bool *ret_fresh,
                              json_t **ret)
{
    *ret_fresh = false;
    g_autofree char *id = pdb_id_format(&upload->id);
    g_autoptr(Error) refusal = publish(store, upload, ret_fresh);
    if (!refusal || refusal->code != ERROR_UNAVAILABLE) /* or else the client tries again */
        TRY(db_execute(store->db, "DELETE FROM symbol_part WHERE id = $1 AND token_id = $2",
                       DB_ARGS(id, DB_NUMBER(upload->owner->id))));
    TRY(store_renew_symbols(store, upload, ret));
    if (*ret)
        return NULL;
    return refusal ? g_steal_pointer(&refusal)
                   : error_new(ERROR_CONFLICT, "its parts changed while they were being checked");
}

static Error *no_such_file(const char *id)
{
    return error_hint(error_new(ERROR_NOT_FOUND, "no uploaded PDB has the id %s", id),
                      "'fleetprof symbols list' shows them");
}

Error *store_find_pdb(Store *store, const PdbId *id, GBytes **ret)
{
    /* Most views write nothing: a use counts only once a hundredth of the ttl has passed. */
    static const char sql[] =
        "WITH used AS (\n"
        "    UPDATE symbol_file\n"
        "       SET expires_at = $2::timestamptz + ttl\n"
        "     WHERE id = $1 AND expires_at > $2 AND expires_at < $2::timestamptz + ttl * 0.99)\n"
        "SELECT id, content\n"
        "  FROM symbol_file\n"
        " WHERE id = $1 AND " IS_LIVE("$2");
    g_autofree char *key = pdb_id_format(id), *now = clock_now_text();
    g_autoptr(GHashTable) blobs = NULL;
    TRY(db_blobs(store->db, sql, DB_ARGS(key, now), &blobs));
    GBytes *bytes = g_hash_table_lookup(blobs, key);
    if (!bytes)
        return no_such_file(key);
    *ret = g_bytes_ref(bytes);
    return NULL;
}

Error *store_list_symbols(Store *store, const char *name, const Page *page, json_t **ret)
{
    static const char sql[] = "SELECT name || '/' || id AS cursor, " FILE_COLUMNS "\n"
                              "  FROM symbol_file\n"
                              " WHERE ($1::text IS NULL OR name || '/' || id > $1)\n"
                              "   AND strpos(lower(name), lower($3)) > 0 AND " IS_LIVE(
                                  "$4") "\n"
                                        " ORDER BY name || '/' || id\n"
                                        " LIMIT $2";
    g_autofree char *now = clock_now_text();
    return db_page(store->db, sql, DB_ARGS(name ?: "", now), page, "symbols", ret);
}

Error *store_remove_symbols(Store *store, const PdbId *id, json_t **ret)
{
    g_autofree char *key = pdb_id_format(id);
    TRY(db_row(store->db, "DELETE FROM symbol_file WHERE id = $1 RETURNING " FILE_COLUMNS,
               DB_ARGS(key), ret));
    return *ret ? NULL : no_such_file(key);
}

Error *store_sweep_symbols(Store *store, const char *actor, bool *more)
{
    static const char sql[] =
        "WITH abandoned AS (DELETE FROM symbol_part WHERE sent_at < now() - interval '1 day')\n"
        "DELETE FROM symbol_file\n"
        " WHERE expires_at <= $1\n"
        "   AND id IN (SELECT id FROM symbol_file WHERE expires_at <= $1 LIMIT $2)\n"
        "RETURNING id, name";
    g_autofree char *now = clock_now_text();
    g_autoptr(json_t) rows = NULL;
    TRY(db_rows(store->db, sql, DB_ARGS(now, DB_NUMBER(SWEEP_BATCH)), &rows));
    *more |= json_array_size(rows) == SWEEP_BATCH;
    if (json_array_size(rows) == 0)
        return NULL;
    g_autoptr(json_t) details = json_pack("{sO}", "files", rows);
    return store_audit(store, &(AuditEntry){actor, NULL, "retention.sweep", "symbols", details});
}
