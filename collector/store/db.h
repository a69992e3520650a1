/*
 * The only module that knows libpq. A Db is a bounded pool, safe in any thread, that holds a
 * connection just for the length of a statement; or a transaction, which holds one until it ends.
 *
 * Parameters are text. Rows come back as JSON objects named by their columns, with timestamps in
 * RFC 3339, so that most results can go to a client as they are.
 */
#pragma once

#include "lib/base/json.h"
#include "lib/base/log.h"

typedef struct Db Db;

/** Connects once, to fail early. */
Error *db_open(const char *dsn, Db **ret);

/** Another pool on the same database, whose statements end with ERROR_TIMEOUT after that long. */
Db *db_sibling(const Db *db, unsigned connections, int64_t timeout_ms);

/** That error. */
Error *query_too_slow(int64_t timeout_ms);

/** Starts a transaction, which db_free rolls back unless it was committed. They can nest. */
Error *db_begin(Db *db, Db **ret_transaction);
Error *db_commit(Db *transaction);

void db_free(Db *db);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Db, db_free)

typedef struct {
    const char *const *values; /* a NULL value is SQL's NULL */
    int count;
} DbArgs;

#define DB_ARGS(...)                                                                               \
    ((DbArgs){(const char *const[]){__VA_ARGS__},                                                  \
              G_N_ELEMENTS(((const char *const[]){__VA_ARGS__}))})
#define DB_NO_ARGS ((DbArgs){0})
#define DB_NUMBER(number) LOG_NUMBER(number)
#define DB_FLAG(flag) ((flag) ? "true" : "false")

Error *db_execute(Db *db, const char *sql, DbArgs args);

/** Its one parameter is a JSON array. For an empty one it does nothing. */
Error *db_execute_list(Db *db, const char *sql, const json_t *list);

/** Several statements, without parameters. */
Error *db_script(Db *db, const char *sql);

Error *db_rows(Db *db, const char *sql, DbArgs args, json_t **ret_array);

/** The first row, or NULL when there is none. */
Error *db_row(Db *db, const char *sql, DbArgs args, json_t **ret_object);

/** For a query of two columns, text and bytea: maps each text to its GBytes. */
Error *db_blobs(Db *db, const char *sql, DbArgs args, GHashTable **ret);

/** The text form of a bytea parameter. */
char *db_bytes(GBytes *bytes);

/** Decides whether a row that SQL found really belongs in a list. */
typedef bool (*RowFilter)(const json_t *row, const void *context);

/* A page of a list. A cursor is opaque to clients, and NULL at both ends. */
typedef struct {
    const char *cursor;
    int64_t limit;
    RowFilter keep; /* or NULL */
    const void *context;
    bool
        shares_values; /* for many rows that nobody changes: equal values are one, nulls left out */
} Page;

/**
 * Fills a page. In `sql`, $1 is the cursor and $2 a row limit, `args` follow from $3, and each row
 * has a text column "cursor". *ret is {MEMBER: [...], "next_cursor": ...}.
 */
Error *db_page(Db *db, const char *sql, DbArgs args, const Page *page, const char *member,
               json_t **ret);
