#include "collector/store/uploads.h"

#include <inttypes.h>
#include <string.h>

#include "collector/store/jobs.h"
#include "collector/store/retention.h"
#include "lib/base/clock.h"

char *upload_owner_key(const Principal *owner)
{
    return g_strdup_printf("%s:%" PRId64, owner->role == ROLE_HOST ? "host" : "token", owner->id);
}

Error *upload_is_stored(Store *store, const char *id, const char *owner, bool *ret)
{
    /* An erased capture was stored too, and must not come back. */
    static const char sql[] = "SELECT owner FROM capture WHERE id = $1\n"
                              " UNION ALL\n"
                              "SELECT $2 FROM erased_capture WHERE id = $1";
    g_autoptr(json_t) row = NULL;
    TRY(db_row(store->db, sql, DB_ARGS(id, owner), &row));
    if (row && strcmp(json_get_text(row, "owner"), owner) != 0)
        return error_new(ERROR_FORBIDDEN, "the id %s belongs to another uploader", id);
    *ret = row != NULL;
    return NULL;
}

static Error *drop(Store *store, const char *id)
{
    /* The row lock keeps a completion from publishing the file while it is removed. */
    static const char sql[] = "DELETE FROM upload\n"
                              " WHERE id = $1\n"
                              "RETURNING EXISTS (SELECT FROM capture WHERE id = $1) AS stored";
    g_autoptr(Db) transaction = NULL;
    g_autoptr(json_t) row = NULL;
    TRY(db_begin(store->db, &transaction));
    TRY(db_row(transaction, sql, DB_ARGS(id), &row));
    if (row && !json_get_flag(row, "stored"))
        TRY(artefacts_remove(store->artefacts, id));
    return db_commit(transaction);
}

/* ERROR_CONFLICT tells an agent to drop its copy, so nothing else may use that code here. */
static Error *check_run(Db *db, const char *run, const Principal *owner)
{
    g_autoptr(json_t) row = NULL;
    static const char sql[] = "SELECT state, wanted\n"
                              "  FROM run\n"
                              "  JOIN job ON job.id = job_id\n"
                              " WHERE run.id = $1 AND host_id = $2\n"
                              "   FOR UPDATE OF run";
    TRY(db_row(db, sql, DB_ARGS(run, DB_NUMBER(owner->id)), &row));
    if (!row)
        return error_new(ERROR_FORBIDDEN, "the host '%s' was not given that run", owner->name);
    if (strcmp(json_get_text(row, "state"), "aborted") == 0 ||
        strcmp(json_get_text(row, "wanted"), "abort") == 0)
        return error_new(ERROR_CONFLICT, "the job was aborted");
    if (strcmp(json_get_text(row, "state"), "uploaded") == 0)
        return error_new(ERROR_FORBIDDEN, "that run has its capture already");
    return NULL;
}

/* Hands what has arrived of it to store_drop_stale_uploads. */
static Error *abandon(Store *store, const NewUpload *upload)
{
    return db_execute(store->db,
                      "UPDATE upload SET updated_at = '-infinity' WHERE id = $1 AND run_id = $2",
                      DB_ARGS(upload->id, upload->run));
}

static Error *check_age(Store *store, const NewUpload *upload)
{
    Error *error = store_check_still_wanted(store, upload->run, upload->age_ms);
    if (error && error->code == ERROR_CONFLICT)
        log_failure("could not drop an upload", abandon(store, upload));
    return error;
}

static Error *check_queue(Store *store, bool continuous)
{
    static const char sql[] = "SELECT count(*)\n"
                              "  FROM (SELECT FROM capture WHERE state = 'ingesting'\n"
                              "         ORDER BY received_at LIMIT $1) AS waiting";
    int64_t limit = continuous ? MAX_INGEST_QUEUE / 2 : MAX_INGEST_QUEUE;
    g_autoptr(json_t) row = NULL;
    TRY(db_row(store->db, sql, DB_ARGS(DB_NUMBER(limit)), &row));
    if (json_get_integer(row, "count") < limit)
        return NULL;
    return error_hint(
        error_new(ERROR_UNAVAILABLE, "%" PRId64 " captures are waiting to be read already", limit),
        "try again shortly; if this lasts, add a collector");
}

Error *store_open_upload(Store *store, const NewUpload *upload, json_t **ret)
{
    static const char sql[] =
        "INSERT INTO upload (id, owner, run_id, bytes, sha256, details)\n"
        "VALUES ($1, $2, $3, $4, $5, $6)\n"
        "    ON CONFLICT (id) DO UPDATE\n"
        "   SET parts = CASE WHEN (upload.bytes, upload.sha256) = ($4, $5) THEN upload.parts ELSE "
        "0 END,\n"
        "       run_id = $3, bytes = $4, sha256 = $5, details = $6, updated_at = now()\n"
        " WHERE upload.owner = $2\n"
        "RETURNING parts";
    g_autofree char *owner = upload_owner_key(upload->owner);
    bool stored = false;
    TRY(upload_is_stored(store, upload->id, owner, &stored));
    g_autoptr(json_t) row = NULL;
    if (!stored) {
        bool of_rule = json_get_flag(upload->details, "continuous") ||
                       json_get_flag(upload->details, "triggered");
        if (upload->run && !of_rule)
            TRY(check_run(store->db, upload->run, upload->owner) ?: check_age(store, upload));
        TRY(check_queue(store, json_get_flag(upload->details, "continuous")));
        g_autofree char *details = json_to_text(upload->details);
        TRY(db_row(store->db, sql,
                   DB_ARGS(upload->id, owner, upload->run, DB_NUMBER(upload->bytes), upload->sha256,
                           details),
                   &row));
        if (!row)
            return error_new(ERROR_FORBIDDEN, "the id %s belongs to another uploader", upload->id);
    }
    *ret = json_pack("{ss sb sI sI}", "id", upload->id, "stored", stored, "parts",
                     (json_int_t)json_get_integer(row, "parts"), "part_bytes",
                     (json_int_t)UPLOAD_PART_BYTES);
    return NULL;
}

static Error *find(Store *store, const char *id, const char *owner, json_t **ret)
{
    static const char sql[] =
        "SELECT run_id, bytes, sha256, parts, details ?| '{continuous,triggered}' AS of_rule\n"
        "  FROM upload\n"
        " WHERE id = $1 AND owner = $2\n"
        "   AND NOT EXISTS (SELECT FROM capture WHERE id = $1)";
    TRY(db_row(store->db, sql, DB_ARGS(id, owner), ret));
    return *ret ? NULL : error_new(ERROR_NOT_FOUND, "there is no open upload %s", id);
}

Error *store_add_part(Store *store, const char *id, const Principal *owner, int64_t number,
                      GBytes *part)
{
    static const char sql[] =
        "UPDATE upload\n"
        "   SET parts = greatest(parts, $2::integer + 1), updated_at = now()\n"
        " WHERE id = $1";
    g_autofree char *key = upload_owner_key(owner);
    g_autoptr(json_t) upload = NULL;
    TRY(find(store, id, key, &upload));
    int64_t next = json_get_integer(upload, "parts");
    if (number > next)
        return error_new(ERROR_MISUSE, "part %" PRId64 " comes next, not %" PRId64, next, number);

    uint64_t offset = number * UPLOAD_PART_BYTES, bytes = json_get_integer(upload, "bytes");
    uint64_t due = offset < bytes ? MIN(UPLOAD_PART_BYTES, bytes - offset) : 0;
    if (due == 0 || g_bytes_get_size(part) != due)
        return error_new(ERROR_MISUSE, "part %" PRId64 " has %zu bytes, not %" PRIu64, number,
                         g_bytes_get_size(part), due);
    TRY(artefacts_write_part(store->artefacts, id, offset, g_bytes_get_data(part, NULL), due));
    return db_execute(store->db, sql, DB_ARGS(id, DB_NUMBER(number)));
}

static Error *create_capture(Store *store, const char *id, const Principal *owner,
                             const json_t *upload)
{
    /* Kind, labels and time are provisional until the file has been read. */
    static const char sql[] =
        "WITH whole AS (DELETE FROM upload WHERE id = $1 AND sha256 = $2 RETURNING *),\n"
        "     over AS (SELECT job_id, labels FROM run WHERE id IN (SELECT run_id FROM whole)),\n"
        "     ended AS (UPDATE run SET state = 'uploaded', error = NULL\n"
        "                 FROM job\n"
        "                WHERE run.id IN (SELECT run_id FROM whole) AND job.id = job_id\n"
        "                  AND NOT " JOB_STANDS_BY ")\n"
        "INSERT INTO capture (id, owner, run_id, job_id, kind, labels, started_at, file_name,\n"
        "                     bytes, sha256, details)\n"
        "SELECT whole.id, owner, run_id, job_id, stated ->> 'kind',\n"
        "       coalesce(stated -> 'labels', '{}') || jsonb_build_object('kind', stated ->> "
        "'kind'),\n"
        "       least((details ->> 'time')::timestamptz, $3), details ->> 'file_name',\n"
        "       bytes, sha256, given\n"
        "  FROM whole\n"
        "  LEFT JOIN over ON true\n"
        "  LEFT JOIN job ON job.id = job_id,\n"
        "       LATERAL (SELECT details || jsonb_strip_nulls(\n"
        "                       jsonb_build_object('kind', job.kind, 'labels', over.labels))) AS a "
        "(given),\n"
        "       LATERAL (SELECT '{\"kind\": \"cpu\"}' || given) AS b (stated)\n"
        "RETURNING id";
    g_autoptr(Db) transaction = NULL;
    TRY(db_begin(store->db, &transaction));
    if (json_get_text(upload, "run_id") && !json_get_flag(upload, "of_rule"))
        TRY(check_run(transaction, json_get_text(upload, "run_id"), owner));
    g_autoptr(json_t) row = NULL;
    g_autofree char *now = clock_now_text();
    TRY(db_row(transaction, sql, DB_ARGS(id, json_get_text(upload, "sha256"), now), &row));
    if (!row)
        return error_new(ERROR_UNAVAILABLE, "the upload %s changed while it was being completed",
                         id);
    return db_commit(transaction);
}

Error *store_complete_upload(Store *store, const char *id, const Principal *owner, bool *ret_fresh)
{
    g_autofree char *key = upload_owner_key(owner);
    bool stored = false;
    TRY(upload_is_stored(store, id, key, &stored));
    *ret_fresh = !stored;
    if (stored)
        return NULL;

    g_autoptr(json_t) upload = NULL;
    TRY(find(store, id, key, &upload));
    uint64_t bytes = json_get_integer(upload, "bytes");
    if (json_get_integer(upload, "parts") * UPLOAD_PART_BYTES < bytes)
        return error_new(ERROR_MISUSE, "the upload lacks part %" PRId64,
                         json_get_integer(upload, "parts"));

    Error *error = artefacts_commit(store->artefacts, id, bytes, json_get_text(upload, "sha256"))
                       ?: create_capture(store, id, owner, upload);
    if (error && (error->code == ERROR_BAD_DATA || error->code == ERROR_CONFLICT))
        log_failure("could not drop an upload", drop(store, id));
    return error;
}

Error *store_drop_stale_uploads(Store *store)
{
    static const char sql[] =
        "SELECT id\n"
        "  FROM upload\n"
        " WHERE updated_at < now() - interval '1 day'\n"
        "    OR EXISTS (SELECT FROM run JOIN job ON job.id = job_id\n"
        "                WHERE run.id = run_id AND (state = 'aborted' OR wanted = 'abort'))";
    g_autoptr(json_t) rows = NULL;
    TRY(db_rows(store->db, sql, DB_NO_ARGS, &rows));
    for (size_t i = 0; i < json_array_size(rows); i++)
        TRY(drop(store, json_get_text(json_array_get(rows, i), "id")));
    return NULL;
}
