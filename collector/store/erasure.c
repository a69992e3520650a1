#include "collector/store/erasure.h"

#include "collector/store/access.h"
#include "collector/store/consistency.h"
#include "collector/store/ledger.h"
#include "lib/base/clock.h"
#include "lib/base/json_sum.h"

enum {
    BATCH = 500,
    FRAME_BATCH = 10000,
    /* A profile vouches for its frames again this often, so an old one holds back no others. */
    RENEWAL_DAYS = 30,
    /* Ingests that are under way, and clocks that differ, stay clear of the horizon. */
    GRACE_DAYS = 2,
};
#define ORPHAN_AGE_US (INT64_C(86400) * G_USEC_PER_SEC)

bool counts_add(json_t *done, const json_t *counts)
{
    bool any = false;
    const char *name;
    json_t *count;
    json_object_foreach ((json_t *)counts, name, count) {
        any |= json_integer_value(count) > 0;
        json_add(done, name, json_integer_value(count));
    }
    return any;
}

static Error *erase_batch(Ledger *ledger, json_t **ret)
{
    static const char sql[] =
        "WITH captures AS (\n"
        "    DELETE FROM capture\n"
        "     WHERE id = ANY (ARRAY(SELECT id FROM capture WHERE expires_at <= $1\n"
        "                            ORDER BY expires_at LIMIT $2))\n"
        "    RETURNING *\n"
        "), remembered AS (\n"
        "    INSERT INTO erased_capture SELECT id, expires_at, why, $1 FROM captures\n"
        "        ON CONFLICT DO NOTHING\n"
        "), stripped AS (\n"
        "    UPDATE capture\n"
        "       SET has_artefact = false, budgets = '[]'\n"
        "     WHERE id = ANY (ARRAY(SELECT id FROM capture\n"
        "                            WHERE has_artefact AND artefact_expires_at <= $1\n"
        "                              AND expires_at > $1\n"
        "                            ORDER BY artefact_expires_at LIMIT $2))\n"
        "    RETURNING id, bytes, artefact_why\n"
        "), files AS (\n"
        "    SELECT id, bytes FROM captures WHERE has_artefact\n"
        "     UNION ALL\n"
        "    SELECT id, bytes FROM stripped\n"
        "), doomed AS (\n"
        "    INSERT INTO doomed_artefact SELECT id FROM files ON CONFLICT DO NOTHING\n"
        "), copies AS (\n"
        "    DELETE FROM baseline_part\n"
        "     WHERE id = ANY (ARRAY(SELECT id FROM baseline_part WHERE expires_at <= $1\n"
        "                            ORDER BY expires_at LIMIT $2))\n"
        "    RETURNING 1\n"
        "), findings AS (\n"
        "    DELETE FROM finding\n"
        "     WHERE id = ANY (ARRAY(SELECT id FROM finding WHERE expires_at <= $1\n"
        "                            ORDER BY expires_at LIMIT $2 FOR UPDATE SKIP LOCKED))\n"
        "    RETURNING 1\n"
        ")\n"
        "SELECT json_build_object('captures', (SELECT count(*) FROM captures),\n"
        "                         'findings', (SELECT count(*) FROM findings),\n"
        "                         'artefacts', (SELECT count(*) FROM files),\n"
        "                         'bytes', (SELECT coalesce(sum(bytes), 0) FROM files),\n"
        "                         'baseline_profiles', (SELECT count(*) FROM copies)) AS counts,\n"
        "       (SELECT json_agg(DISTINCT why)\n"
        "          FROM (SELECT why FROM captures UNION SELECT artefact_why FROM stripped) AS "
        "all_why\n"
        "       ) AS why,\n"
        "       (SELECT json_agg(DISTINCT ARRAY[coalesce(labels ->> 'service', ''), kind])\n"
        "          FROM captures WHERE among_newest) AS vacated";
    return db_row(ledger->db, sql, DB_ARGS(ledger->now, DB_NUMBER(BATCH)), ret);
}

static Error *catch_up(Ledger *ledger)
{
    static const char forget[] =
        "DELETE FROM erased_capture WHERE erased_at < $1::timestamptz - interval '7 days'";
    g_autoptr(json_t) state = NULL;
    TRY(db_execute(ledger->db, forget, DB_ARGS(ledger->now)));
    TRY(ledger_judge_findings(ledger, false));
    TRY(db_row(ledger->db, "SELECT all_judged FROM retention_state", DB_NO_ARGS, &state));
    return json_get_flag(state, "all_judged") ? ledger_enforce_budgets(ledger)
                                              : ledger_judge_all(ledger);
}

Error *store_erase_expired(Store *store, const char *actor, json_t *done, bool *more)
{
    g_autoptr(Ledger) ledger = NULL;
    g_autoptr(json_t) batch = NULL;
    TRY(ledger_open(store, &ledger));
    TRY(catch_up(ledger));
    TRY(erase_batch(ledger, &batch));
    size_t index;
    json_t *group;
    json_array_foreach (json_object_get(batch, "vacated"), index, group)
        TRY(ledger_judge_group(ledger, json_nth_text(group, 0), json_nth_text(group, 1)));

    /* In the same transaction, so that nothing is ever erased off the record. */
    json_t *counts = json_object_get(batch, "counts");
    if (counts_add(done, counts)) {
        *more = true;
        json_object_set(counts, "why", json_object_get(batch, "why"));
        TRY(store_audit(&(Store){.db = ledger->db},
                        &(AuditEntry){actor, NULL, "retention.sweep", "expired", counts}));
    }
    return db_commit(ledger->db);
}

Error *store_count_expired(Store *store, json_t **ret)
{
    static const char sql[] =
        "SELECT (SELECT count(*) FROM capture WHERE expires_at <= $1) AS captures,\n"
        "       (SELECT count(*) FROM finding WHERE expires_at <= $1) AS findings,\n"
        "       count(*) AS artefacts, coalesce(sum(bytes), 0)::bigint AS bytes,\n"
        "       (SELECT count(*) FROM baseline_part WHERE expires_at <= $1) AS baseline_profiles\n"
        "  FROM capture\n"
        " WHERE has_artefact AND artefact_expires_at <= $1";
    g_autofree char *now = clock_now_text();
    return db_row(store->db, sql, DB_ARGS(now), ret);
}

Error *store_remove_doomed(Store *store, bool *more)
{
    static const char dequeue[] = "DELETE FROM doomed_artefact\n"
                                  " WHERE id = ANY (ARRAY(SELECT json_array_elements_text($1)))";
    /* In no fixed order, so that files which cannot be removed do not hold up the rest. */
    g_autoptr(json_t) rows = NULL;
    TRY(db_rows(store->db, "SELECT id FROM doomed_artefact ORDER BY random() LIMIT $1",
                DB_ARGS(DB_NUMBER(BATCH)), &rows));
    g_autoptr(json_t) removed = json_array();
    g_autoptr(Error) failure = NULL;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *id = json_get_text(json_array_get(rows, i), "id");
        g_autoptr(Error) error = artefacts_remove(store->artefacts, id);
        if (!error)
            json_array_append_new(removed, json_string(id));
        else if (!failure)
            failure = g_steal_pointer(&error);
    }
    TRY(db_execute_list(store->db, dequeue, removed));
    *more |= json_array_size(removed) == BATCH;
    return g_steal_pointer(&failure);
}

typedef struct {
    const char *select, *update;
} Renewal;

#define RENEWAL(table, key, type)                                                                  \
    {                                                                                              \
        "SELECT " key "::text, data FROM " table " WHERE day < $1 ORDER BY day LIMIT $2",          \
            "UPDATE " table " SET day = $2\n"                                                      \
            " WHERE " key " = ANY (ARRAY(SELECT json_array_elements_text($1)::" type "))"          \
    }

static Error *renew(Ledger *ledger, const Renewal *renewal, int64_t today, bool *more)
{
    g_autoptr(GHashTable) blobs = NULL;
    TRY(db_blobs(ledger->db, renewal->select,
                 DB_ARGS(DB_NUMBER(today - RENEWAL_DAYS), DB_NUMBER(BATCH)), &blobs));
    if (g_hash_table_size(blobs) == 0)
        return NULL;
    *more = true;
    TRY(dictionary_renew(ledger->db, blobs, today));
    g_autoptr(json_t) keys = json_array();
    g_autoptr(GList) list = g_hash_table_get_keys(blobs);
    for (const GList *key = list; key; key = key->next)
        json_array_append_new(keys, json_string(key->data));
    g_autofree char *text = json_to_text(keys);
    return db_execute(ledger->db, renewal->update, DB_ARGS(text, DB_NUMBER(today)));
}

Error *store_reclaim_frames(Store *store, json_t *done, bool *more)
{
    static const Renewal renewals[] = {RENEWAL("profile", "capture_id", "text"),
                                       RENEWAL("baseline_part", "id", "bigint")};
    static const char sql[] =
        "WITH oldest AS (\n"
        "    SELECT least($1::integer, (SELECT min(day) FROM profile),\n"
        "                 (SELECT min(day) FROM baseline_part)) AS horizon\n"
        "), published AS (\n"
        "    UPDATE retention_state SET frame_horizon = horizon\n"
        "      FROM oldest WHERE frame_horizon < horizon\n"
        "), unused AS (\n"
        "    DELETE FROM frame\n"
        "     WHERE id = ANY (ARRAY(SELECT id FROM frame WHERE day < (SELECT horizon FROM oldest)\n"
        "                            ORDER BY day LIMIT $2 FOR UPDATE SKIP LOCKED))\n"
        "    RETURNING 1\n"
        ")\n"
        "SELECT count(*) AS frames FROM unused";
    g_autoptr(Ledger) ledger = NULL;
    g_autoptr(json_t) counts = NULL;
    TRY(ledger_open(store, &ledger));
    int64_t today = dictionary_day(ledger->now_us);
    for (size_t i = 0; i < G_N_ELEMENTS(renewals); i++)
        TRY(renew(ledger, &renewals[i], today, more));
    TRY(db_row(ledger->db, sql, DB_ARGS(DB_NUMBER(today - GRACE_DAYS), DB_NUMBER(FRAME_BATCH)),
               &counts));
    TRY(db_commit(ledger->db));
    *more |= counts_add(done, counts);
    return NULL;
}

Error *store_reclaim_jobs(Store *store, json_t *done, bool *more)
{
    static const char sql[] =
        "WITH over AS (\n"
        "    DELETE FROM job\n"
        "     WHERE id IN (SELECT id\n"
        "                    FROM job\n"
        "                   WHERE created_at < $1::timestamptz - interval '30 days'\n"
        "                     AND NOT EXISTS (SELECT FROM capture WHERE job_id = job.id)\n"
        "                     AND NOT EXISTS (SELECT FROM run WHERE job_id = job.id AND active)\n"
        "                   LIMIT $2\n"
        "                     FOR UPDATE SKIP LOCKED)\n"
        "    RETURNING 1\n"
        ")\n"
        "SELECT count(*) AS jobs FROM over";
    g_autofree char *now = clock_now_text();
    g_autoptr(json_t) counts = NULL;
    TRY(db_row(store->db, sql, DB_ARGS(now, DB_NUMBER(BATCH)), &counts));
    *more |= counts_add(done, counts);
    return NULL;
}

Error *store_reclaim_orphans(Store *store, unsigned shard, json_t *done)
{
    g_autoptr(json_t) files = NULL, rows = NULL;
    TRY(artefacts_list(store->artefacts, shard, clock_now_us() - ORPHAN_AGE_US, &files));
    TRY(store_find_orphans(store, files, &rows));
    for (size_t i = 0; i < json_array_size(rows); i++)
        TRY(artefacts_remove(store->artefacts, json_get_text(json_array_get(rows, i), "id")));
    g_autoptr(json_t) counts = json_pack("{sI}", "orphans", (json_int_t)json_array_size(rows));
    counts_add(done, counts);
    return NULL;
}
