#include "collector/store/db.h"

#include <libpq-fe.h>
#include <poll.h>
#include <string.h>

#include "collector/store/dsn.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

enum { POOL_SIZE = 16, POOL_WAIT_S = 20, MAX_ARGS = 16, PAGE_BATCH_ROWS = 1000 };

/* From pg_type; they never change. */
enum {
    BOOL = 16,
    INT8 = 20,
    INT2 = 21,
    INT4 = 23,
    JSON = 114,
    FLOAT8 = 701,
    TIMESTAMPTZ = 1184,
    JSONB = 3802
};

struct Db {
    /* A pool. Its slots are connections, or the Db itself for one that is not made yet. */
    char *dsn;
    GAsyncQueue *slots;
    int64_t timeout_ms; /* or 0 */

    /* A transaction. */
    Db *pool;
    PGconn *connection;
    bool is_nested, is_open; /* the latter only for a nested one */
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PGresult, PQclear)

static void ignore_notice(void *context, const char *message)
{
}

static char *first_line(const char *message)
{
    return g_strndup(message, strcspn(message, "\n"));
}

static Error *connect_to(const char *dsn, PGconn **ret)
{
    /* Settings before dbname are defaults that the DSN may override. */
    static const char *const names[] = {
        "connect_timeout",           "tcp_user_timeout", "keepalives_idle", "keepalives_interval",
        "fallback_application_name", "dbname",           "client_encoding", NULL};
    PGconn *connection = PQconnectdbParams(
        names, (const char *[]){"10", "30000", "15", "5", "fleetprof", dsn, "UTF8", NULL}, true);
    if (!g_str_has_prefix(PQparameterStatus(connection, "DateStyle") ?: "ISO", "ISO"))
        PQclear(PQexec(connection, "SET DateStyle = ISO")); /* the only one that is parsed here */
    if (PQstatus(connection) != CONNECTION_OK) {
        g_autofree char *cause = first_line(PQerrorMessage(connection));
        PQfinish(connection);
        return error_new(ERROR_UNAVAILABLE, "cannot reach the database: %s", cause);
    }
    PQsetNoticeProcessor(connection, ignore_notice, NULL);
    *ret = connection;
    return NULL;
}

static void release(Db *db, PGconn *connection)
{
    if (db->pool)
        return;
    if (connection && PQtransactionStatus(connection) != PQTRANS_IDLE)
        g_clear_pointer(&connection, PQfinish);
    /* Live connections go first, so that a quiet collector keeps few. */
    if (connection)
        g_async_queue_push_front(db->slots, connection);
    else
        g_async_queue_push(db->slots, db);
}

static Error *acquire(Db *db, PGconn **ret)
{
    void *slot = db->pool ? db->connection
                          : g_async_queue_timeout_pop(db->slots, POOL_WAIT_S * G_USEC_PER_SEC);
    if (!slot)
        return error_new(ERROR_UNAVAILABLE, "every database connection is busy");
    PGconn *connection = slot == db ? NULL : slot;

    /* An idle connection with something to read has been told that the server is gone. */
    if (connection && !db->pool && poll(&(struct pollfd){PQsocket(connection), POLLIN}, 1, 0) != 0)
        g_clear_pointer(&connection, PQfinish);
    Error *error = connection ? NULL : connect_to(db->dsn, &connection);
    if (error)
        release(db, NULL);
    else
        *ret = connection;
    return error;
}

static Error *failure_of(PGconn *connection, const PGresult *result)
{
    ExecStatusType status = PQresultStatus(result);
    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK)
        return NULL;
    const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE) ?: "08000";
    g_autofree char *cause = first_line(PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY)
                                            ?: PQerrorMessage(connection));
    ErrorCode code = ERROR_FAILED;
    if (g_str_has_prefix(state, "08") || g_str_has_prefix(state, "57") ||
        g_str_has_prefix(state, "40"))
        code = ERROR_UNAVAILABLE; /* connection lost, shutting down, deadlock */
    else if (g_str_has_prefix(state, "22"))
        code = ERROR_MISUSE; /* a parameter that its type refuses */
    else if (strcmp(state, "53100") == 0)
        code = ERROR_NO_SPACE;
    return error_new(code, "the database says: %s", cause);
}

typedef enum { AS_TEXT, AS_BINARY, AS_SCRIPT } Mode;

/* It is cancelled from here, since a setting of the session would not survive PgBouncer. */
static bool cancel_when_overdue(PGconn *connection, int64_t timeout_ms)
{
    int64_t until_ms = monotonic_ms() + timeout_ms;
    for (int64_t left_ms; PQisBusy(connection) && (left_ms = until_ms - monotonic_ms()) > 0;)
        if (poll(&(struct pollfd){PQsocket(connection), POLLIN}, 1, (int)left_ms) > 0 &&
            !PQconsumeInput(connection))
            return false;
    if (!PQisBusy(connection))
        return false;
    char problem[256];
    PGcancel *cancel = PQgetCancel(connection);
    PQcancel(cancel, problem, sizeof(problem));
    PQfreeCancel(cancel);
    return true;
}

static Error *execute(PGconn *connection, const char *sql, DbArgs args, Mode mode,
                      int64_t timeout_ms, PGresult **ret)
{
    if (mode == AS_SCRIPT) {
        *ret = PQexec(connection, sql);
        return failure_of(connection, *ret);
    }
    if (!PQsendQueryParams(connection, sql, args.count, NULL, args.values, NULL, NULL,
                           mode == AS_BINARY))
        return failure_of(connection, NULL);
    bool cancelled = timeout_ms && cancel_when_overdue(connection, timeout_ms);
    for (PGresult *result; (result = PQgetResult(connection));) {
        PQclear(*ret);
        *ret = result;
    }
    g_autoptr(Error) error = failure_of(connection, *ret);
    return error && cancelled ? query_too_slow(timeout_ms) : g_steal_pointer(&error);
}

Error *query_too_slow(int64_t timeout_ms)
{
    g_autofree char *limit = duration_format(timeout_ms * NS_PER_MS);
    return error_hint(error_new(ERROR_TIMEOUT, "the query took longer than the limit of %s", limit),
                      "narrow the selector or the range, or raise the collector's --query-timeout");
}

static Error *run(Db *db, const char *sql, DbArgs args, Mode mode, PGresult **ret)
{
    PGconn *connection = NULL;
    TRY(acquire(db, &connection));
    g_autoptr(PGresult) result = NULL;
    Error *error = execute(connection, sql, args, mode, (db->pool ?: db)->timeout_ms, &result);
    release(db, connection);
    if (!error && ret)
        *ret = g_steal_pointer(&result);
    return error;
}

static Db *pool_new(const char *dsn, unsigned connections, int64_t timeout_ms)
{
    Db *db = g_new(Db, 1);
    *db = (Db){g_strdup(dsn), g_async_queue_new(), timeout_ms};
    for (unsigned i = 0; i < connections; i++)
        release(db, NULL);
    return db;
}

Db *db_sibling(const Db *db, unsigned connections, int64_t timeout_ms)
{
    return pool_new(db->dsn, connections, timeout_ms);
}

Error *db_open(const char *dsn, Db **ret)
{
    TRY(dsn_check(dsn));
    g_autoptr(Db) db = pool_new(dsn, POOL_SIZE, 0);
    TRY(db_execute(db, "SELECT", DB_NO_ARGS));
    *ret = g_steal_pointer(&db);
    return NULL;
}

Error *db_begin(Db *db, Db **ret_transaction)
{
    if (db->pool) {
        TRY(db_script(db, "SAVEPOINT nested"));
        *ret_transaction = g_new(Db, 1);
        **ret_transaction = (Db){.pool = db->pool, db->connection, true, true};
        return NULL;
    }
    PGconn *connection = NULL;
    TRY(acquire(db, &connection));
    g_autoptr(Db) transaction = g_new0(Db, 1);
    transaction->pool = db;
    transaction->connection = connection;
    /* A collector that hangs, or loses its network, must not keep its locks from the others. */
    TRY(db_script(transaction, "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '2min'"));
    *ret_transaction = g_steal_pointer(&transaction);
    return NULL;
}

Error *db_commit(Db *transaction)
{
    /* PostgreSQL would roll it back, and call that a success. */
    if (PQtransactionStatus(transaction->connection) == PQTRANS_INERROR)
        return error_new(ERROR_FAILED, "nothing was stored, because an earlier statement failed");
    transaction->is_open = false;
    return db_script(transaction, transaction->is_nested ? "RELEASE nested" : "COMMIT");
}

void db_free(Db *db)
{
    if (!db)
        return;
    if (db->is_nested) {
        if (db->is_open)
            PQclear(PQexec(db->connection, "ROLLBACK TO nested; RELEASE nested"));
    } else if (db->pool) {
        if (PQtransactionStatus(db->connection) != PQTRANS_IDLE)
            PQclear(PQexec(db->connection, "ROLLBACK"));
        release(db->pool, db->connection);
    } else {
        for (void *slot; (slot = g_async_queue_try_pop(db->slots));)
            if (slot != db)
                PQfinish(slot);
        g_async_queue_unref(db->slots);
        g_free(db->dsn);
    }
    g_free(db);
}

Error *db_execute(Db *db, const char *sql, DbArgs args)
{
    return run(db, sql, args, AS_TEXT, NULL);
}

Error *db_execute_list(Db *db, const char *sql, const json_t *list)
{
    if (json_array_size(list) == 0)
        return NULL;
    g_autofree char *text = json_to_text(list);
    return db_execute(db, sql, DB_ARGS(text));
}

Error *db_script(Db *db, const char *sql)
{
    return run(db, sql, DB_NO_ARGS, AS_SCRIPT, NULL);
}

static json_t *timestamp_of(const char *text)
{
    g_autofree char *utc = time_format(time_from_rfc3339(text));
    return json_text(utc);
}

static json_t *value_of(const PGresult *result, int row, int column)
{
    if (PQgetisnull(result, row, column))
        return json_null();
    const char *text = PQgetvalue(result, row, column);
    switch (PQftype(result, column)) {
    case BOOL:
        return json_boolean(*text == 't');
    case INT2:
    case INT4:
    case INT8:
        return json_integer(g_ascii_strtoll(text, NULL, 10));
    case FLOAT8:
        return json_amount(g_ascii_strtod(text, NULL));
    case JSON:
    case JSONB:
        return json_loads(text, JSON_DECODE_ANY, NULL)
                   ?: json_loads(text, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, NULL);
    case TIMESTAMPTZ:
        return timestamp_of(text);
    default:
        return json_text(text);
    }
}

Error *db_rows(Db *db, const char *sql, DbArgs args, json_t **ret_array)
{
    g_autoptr(PGresult) result = NULL;
    TRY(run(db, sql, args, AS_TEXT, &result));
    json_t *rows = json_array();
    for (int row = 0; row < PQntuples(result); row++) {
        json_t *object = json_object();
        for (int column = 0; column < PQnfields(result); column++)
            json_object_set_new(object, PQfname(result, column), value_of(result, row, column));
        json_array_append_new(rows, object);
    }
    *ret_array = rows;
    return NULL;
}

/* Labels and the like repeat, and parsing them would be most of the cost of a long list. */
static Error *shared_rows(Db *db, const char *sql, DbArgs args, json_t **ret_array)
{
    g_autoptr(PGresult) result = NULL;
    TRY(run(db, sql, args, AS_TEXT, &result));
    json_t *rows = *ret_array = json_array();
    for (int row = 0; row < PQntuples(result); row++)
        json_array_append_new(rows, json_object());
    for (int column = 0; column < PQnfields(result); column++) {
        g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
        for (int row = 0; row < PQntuples(result); row++) {
            if (PQgetisnull(result, row, column))
                continue;
            char *text = PQgetvalue(result, row, column);
            json_t *value = json_incref(g_hash_table_lookup(known, text));
            if (!value)
                g_hash_table_insert(known, text, value = value_of(result, row, column));
            json_object_set_new_nocheck(json_array_get(rows, row), PQfname(result, column), value);
        }
    }
    return NULL;
}

Error *db_row(Db *db, const char *sql, DbArgs args, json_t **ret_object)
{
    g_autoptr(json_t) rows = NULL;
    TRY(db_rows(db, sql, args, &rows));
    *ret_object = json_incref(json_array_get(rows, 0));
    return NULL;
}

static void clear_result(void *shared)
{
    PQclear(*(PGresult **)shared);
}

static void release_result(void *shared)
{
    g_rc_box_release_full(shared, clear_result);
}

Error *db_blobs(Db *db, const char *sql, DbArgs args, GHashTable **ret)
{
    PGresult *result = NULL;
    TRY(run(db, sql, args, AS_BINARY, &result));
    PGresult **shared = g_rc_box_dup(sizeof(PGresult *), &result); /* the blobs point into it */
    *ret = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    for (int row = 0; row < PQntuples(result); row++)
        g_hash_table_insert(*ret, g_strdup(PQgetvalue(result, row, 0)),
                            g_bytes_new_with_free_func(PQgetvalue(result, row, 1),
                                                       PQgetlength(result, row, 1), release_result,
                                                       g_rc_box_acquire(shared)));
    release_result(shared);
    return NULL;
}

char *db_bytes(GBytes *bytes)
{
    g_autofree char *hex = text_hex(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
    return g_strconcat("\\x", hex, NULL);
}

Error *db_page(Db *db, const char *sql, DbArgs args, const Page *page, const char *member,
               json_t **ret)
{
    g_assert(args.count + 2 <= MAX_ARGS);
    int64_t batch = page->keep ? PAGE_BATCH_ROWS : page->limit + 1;
    const char *values[MAX_ARGS] = {NULL, DB_NUMBER(batch)};
    for (int i = 0; i < args.count; i++)
        values[i + 2] = args.values[i];

    g_autoptr(json_t) kept = json_array();
    g_autofree char *cursor = g_strdup(page->cursor);
    bool full = false;
    for (bool more = true; more && !full;) {
        g_autoptr(json_t) rows = NULL;
        values[0] = cursor;
        TRY((page->shares_values ? shared_rows : db_rows)(db, sql, (DbArgs){values, args.count + 2},
                                                          &rows));
        more = (int64_t)json_array_size(rows) == batch;
        for (size_t i = 0; i < json_array_size(rows); i++) {
            json_t *row = json_array_get(rows, i);
            bool keep = !page->keep || page->keep(row, page->context);
            full = keep && (int64_t)json_array_size(kept) == page->limit;
            if (full)
                break;
            g_free(cursor);
            cursor = g_strdup(json_get_text(row, "cursor"));
            json_object_del(row, "cursor");
            if (keep)
                json_array_append(kept, row);
        }
    }
    *ret = json_pack("{sO ss?}", member, kept, "next_cursor", full ? cursor : NULL);
    return NULL;
}
