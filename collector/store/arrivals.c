#include "collector/store/arrivals.h"

#include "collector/store/ingest_queue.h"
#include "collector/store/ledger.h"
#include "collector/store/uploads.h"
#include "lib/base/clock.h"

/* From the start of one transaction to that of the next. */
enum { BATCH_INTERVAL_MS = 100 };

/* It lives on the stack of the thread that waits for it. */
typedef struct {
    json_t *row;
    Candidate candidate;
    bool inserted, over;
    Error *error;
} Ticket;

struct Arrivals {
    Store *store;
    GMutex lock;
    GCond batch_ended;
    GPtrArray *waiting; /* tickets */
    bool has_writer;
    int64_t next_batch_ms;
};

Arrivals *arrivals_new(Store *store)
{
    Arrivals *arrivals = g_new0(Arrivals, 1);
    arrivals->store = store;
    arrivals->waiting = g_ptr_array_new();
    g_mutex_init(&arrivals->lock);
    g_cond_init(&arrivals->batch_ended);
    return arrivals;
}

void arrivals_free(Arrivals *arrivals)
{
    g_ptr_array_unref(arrivals->waiting);
    g_mutex_clear(&arrivals->lock);
    g_cond_clear(&arrivals->batch_ended);
    g_free(arrivals);
}

/* A row that has its fate from the start is written, and indexed, only once. */
static void judge_as_newest(const Ledger *ledger, const Ticket *ticket)
{
    Fate fate = retention_fate(&ledger->retention, &ticket->candidate, NULL);
    g_autofree char *at = fate.profile.at_us == FOREVER ? NULL : time_format(fate.profile.at_us);
    g_autofree char *why = expiry_why(&fate.profile);
    json_object_update_new(ticket->row, json_pack("{ss ss sb}", "expires_at", at ?: "infinity",
                                                  "why", why, "among_newest", fate.among_newest));
}

static Error *insert(Db *db, const json_t *rows, json_t **ret)
{
    static const char sql[] =
        "WITH given AS (\n"
        "    SELECT * FROM json_to_recordset($1)\n"
        "      AS given (" CAPTURE_DESCRIPTION ", id text, owner text, rule text, bytes bigint,\n"
        "                sha256 text, expires_at timestamptz, why text, among_newest boolean)\n"
        "), added AS (\n"
        "    INSERT INTO capture (id, owner, run_id, state, error, kind, labels, started_at,\n"
        "                         duration_ms, bytes, sha256, format, settings, quality, "
        "expires_at,\n"
        "                         why, among_newest, has_artefact, artefact_expires_at, "
        "artefact_why)\n"
        "    SELECT id, owner, rule, state, error, kind, labels, started_at,\n"
        "           duration_ms, bytes, sha256, format, settings, quality, expires_at,\n"
        "           why, among_newest, false, now(), 'continuous'\n"
        "      FROM given\n"
        "     WHERE (SELECT id FROM erased_capture WHERE id = given.id) IS NULL\n"
        "       AND (SELECT id FROM upload WHERE id = given.id) IS NULL\n"
        "        ON CONFLICT DO NOTHING\n"
        "    RETURNING id, among_newest, json_build_array(kind, labels ->> 'service')::text AS "
        "group\n"
        "), profiles AS (\n"
        "    INSERT INTO profile (capture_id, data, day)\n"
        "    SELECT id, data, day FROM given JOIN added USING (id)\n"
        ")\n"
        "SELECT * FROM added";
    g_autofree char *text = json_to_text(rows);
    return db_rows(db, sql, DB_ARGS(text), ret);
}

/* Of two tickets with one id, only the first is offered; the second then finds it stored. */
static Error *write_together(Store *store, Ticket *const *tickets, size_t count)
{
    g_autoptr(Ledger) ledger = NULL;
    TRY(ledger_open(store, &ledger));
    g_autoptr(json_t) rows = json_array();
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_str_hash, g_str_equal);
    int64_t day = INT64_MAX;
    for (size_t i = 0; i < count; i++) {
        const char *id = json_get_text(tickets[i]->row, "id");
        tickets[i]->inserted = false;
        if (g_hash_table_contains(by_id, id))
            continue;
        g_hash_table_insert(by_id, (char *)id, tickets[i]);
        judge_as_newest(ledger, tickets[i]);
        json_array_append(rows, tickets[i]->row);
        day = MIN(day, json_get_integer(tickets[i]->row, "day"));
    }
    g_autoptr(json_t) added = NULL;
    TRY(dictionary_check_day(ledger->db, day) ?: insert(ledger->db, rows, &added));

    g_autoptr(GHashTable) judged_groups = g_hash_table_new(g_str_hash, g_str_equal);
    size_t index;
    json_t *row;
    json_array_foreach (added, index, row) {
        ((Ticket *)g_hash_table_lookup(by_id, json_get_text(row, "id")))->inserted = true;
        if (json_get_flag(row, "among_newest") &&
            g_hash_table_add(judged_groups, (char *)json_get_text(row, "group")))
            TRY(ledger_judge_capture(ledger, json_get_text(row, "id")));
    }
    return db_commit(ledger->db);
}

/* One row that the database refuses must not cost the others their place. */
static void write_batch(Store *store, Ticket *const *tickets, size_t count)
{
    g_autoptr(Error) error = write_together(store, tickets, count);
    bool may_be_one =
        error && count > 1 && error->code != ERROR_UNAVAILABLE && error->code != ERROR_NO_SPACE;
    for (size_t i = 0; i < count; i++)
        tickets[i]->error = may_be_one ? write_together(store, &tickets[i], 1) : error_copy(error);
}

/* Called and left with the lock held. */
static void act_as_writer(Arrivals *arrivals)
{
    arrivals->has_writer = true;
    int64_t pause_ms = arrivals->next_batch_ms - monotonic_ms();
    g_mutex_unlock(&arrivals->lock);
    g_usleep(MAX(pause_ms, 0) * 1000);

    g_mutex_lock(&arrivals->lock);
    size_t count = 0;
    g_autofree Ticket **tickets = (Ticket **)g_ptr_array_steal(arrivals->waiting, &count);
    arrivals->next_batch_ms = monotonic_ms() + BATCH_INTERVAL_MS;
    g_mutex_unlock(&arrivals->lock);
    write_batch(arrivals->store, tickets, count);

    g_mutex_lock(&arrivals->lock);
    for (size_t i = 0; i < count; i++)
        tickets[i]->over = true;
    arrivals->has_writer = false;
    g_cond_broadcast(&arrivals->batch_ended);
}

static void await_batch(Arrivals *arrivals, Ticket *ticket)
{
    g_mutex_lock(&arrivals->lock);
    g_ptr_array_add(arrivals->waiting, ticket);
    while (!ticket->over) {
        if (arrivals->has_writer)
            g_cond_wait(&arrivals->batch_ended, &arrivals->lock);
        else
            act_as_writer(arrivals);
    }
    g_mutex_unlock(&arrivals->lock);
}

Error *arrivals_store(Arrivals *arrivals, const Arrival *arrival)
{
    const Origin *origin = &arrival->profile->origin;
    g_autoptr(json_t) row = NULL;
    TRY(capture_describe(arrivals->store, arrival->profile, &row));
    g_autofree char *owner = upload_owner_key(arrival->host);
    g_autofree char *sha256 = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, arrival->sent);
    json_object_update_new(
        row, json_pack("{ss ss ss sI ss}", "id", arrival->id, "owner", owner, "rule", arrival->rule,
                       "bytes", (json_int_t)g_bytes_get_size(arrival->sent), "sha256", sha256));
    int64_t ended_at_us = time_from_rfc3339(json_get_text(row, "started_at")) +
                          json_get_integer(row, "duration_ms") * 1000;
    Ticket ticket = {row, {origin->labels, ended_at_us}};
    await_batch(arrivals, &ticket);
    TRY(ticket.error);

    bool stored = ticket.inserted;
    if (!stored)
        TRY(upload_is_stored(arrivals->store, arrival->id, owner, &stored));
    return stored ? NULL
                  : error_new(ERROR_NOT_FOUND, "%s is being uploaded as a file", arrival->id);
}
