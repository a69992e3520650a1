#include "collector/store/ledger.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/clock.h"

static void forget_rules(Ledger *ledger)
{
    for (size_t i = 0; i < ledger->retention.count; i++)
        selector_free(ledger->retention.rules[i].selector);
    g_free(ledger->retention.rules);
    ledger->retention = (Retention){0};
    g_clear_pointer(&ledger->rule_rows, json_decref);
}

static Error *read_rules(Ledger *ledger, Db *db)
{
    forget_rules(ledger);
    TRY(db_rows(db, "SELECT * FROM retention_rule ORDER BY selector IS NOT NULL, name", DB_NO_ARGS,
                &ledger->rule_rows));
    size_t count = json_array_size(ledger->rule_rows);
    ledger->retention = (Retention){g_new0(RetentionRule, count), count};
    for (size_t i = 0; i < count; i++) {
        const json_t *row = json_array_get(ledger->rule_rows, i);
        RetentionRule *rule = &ledger->retention.rules[i];
        rule->name = json_get_text(row, "name");
        rule->ceiling = json_get_flag(row, "ceiling");
        rule->limits =
            (Limits){json_get_integer(row, "artefacts_ms"), json_get_integer(row, "profiles_ms"),
                     json_get_integer(row, "max_bytes"), json_get_integer(row, "keep_last")};
        if (json_get_text(row, "selector"))
            TRY(selector_parse(json_get_text(row, "selector"), &rule->selector));
    }
    return NULL;
}

static Error *begin(Ledger *ledger, Db *db)
{
    ledger->now_us = clock_now_us();
    ledger->now = time_format(ledger->now_us);
    return read_rules(ledger, db);
}

Error *ledger_peek(Store *store, Ledger **ret)
{
    g_autoptr(Ledger) ledger = g_new0(Ledger, 1);
    TRY(begin(ledger, store->db));
    *ret = g_steal_pointer(&ledger);
    return NULL;
}

Error *ledger_adopt(Db *transaction, Ledger **ret)
{
    g_autoptr(Ledger) ledger = g_new0(Ledger, 1);
    ledger->db = transaction;
    TRY(db_script(transaction, "SELECT pg_advisory_xact_lock(hashtext('fleetprof retention'))"));
    TRY(begin(ledger, transaction));
    *ret = g_steal_pointer(&ledger);
    return NULL;
}

Error *ledger_open(Store *store, Ledger **ret)
{
    Db *transaction = NULL;
    return db_begin(store->db, &transaction) ?: ledger_adopt(transaction, ret);
}

void ledger_free(Ledger *ledger)
{
    if (!ledger)
        return;
    forget_rules(ledger);
    db_free(ledger->db);
    g_free(ledger->now);
    g_free(ledger);
}

/* A walk over captures in the order of service, kind and age. */
typedef struct {
    const Ledger *ledger;
    json_t *group;
    int64_t *newer;
} Walk;

typedef json_t *(*Judge)(Walk *walk, const json_t *row);

static Candidate candidate_of(const json_t *row)
{
    return (Candidate){json_object_get(row, "labels"), json_get_integer(row, "ended_at_us"),
                       json_get_integer(row, "ttl_ms"), json_get_flag(row, "pinned"),
                       json_get_flag(row, "unreadable")};
}

static json_t *time_of(const Expiry *expiry)
{
    g_autofree char *text = expiry->at_us == FOREVER ? NULL : time_format(expiry->at_us);
    return json_text(text ?: "infinity");
}

static json_t *judge_capture(Walk *walk, const json_t *row)
{
    const Retention *retention = &walk->ledger->retention;
    if (!json_equal(walk->group, json_object_get(row, "group"))) {
        json_decref(walk->group);
        walk->group = json_incref(json_object_get(row, "group"));
        memset(walk->newer, 0, retention->count * sizeof(int64_t));
    }
    Candidate capture = candidate_of(row);
    Fate fate = retention_fate(retention, &capture, walk->newer);
    retention_count(retention, &capture, walk->newer);

    json_t *budgets = json_array();
    bool lives = !json_get_flag(row, "artefact_gone") && fate.artefact.at_us > walk->ledger->now_us;
    for (size_t i = 0; lives && i < retention->count; i++)
        if (retention_budgets(retention, &retention->rules[i], &capture, &fate))
            json_array_append_new(budgets, json_string(retention->rules[i].name));
    g_autofree char *why = expiry_why(&fate.profile);
    g_autofree char *artefact_why = expiry_why(&fate.artefact);
    json_t *verdict = json_pack("{sO so ss sb so}", "id", json_object_get(row, "id"), "at",
                                time_of(&fate.profile), "why", why, "newest", fate.among_newest,
                                "budgets", budgets);
    if (!json_get_flag(row, "artefact_gone"))
        json_object_update_new(verdict, json_pack("{so ss}", "artefact_at", time_of(&fate.artefact),
                                                  "artefact_why", artefact_why));
    return verdict;
}

static json_t *judge_part(Walk *walk, const json_t *row)
{
    Candidate copy = candidate_of(row);
    Fate fate = retention_fate(&walk->ledger->retention, &copy, NULL);
    return json_pack("{sO so}", "id", json_object_get(row, "id"), "at", time_of(&fate.profile));
}

/* A finding quotes its captures, so it goes with the first that would, had they ended with it. */
static json_t *judge_finding(Walk *walk, const json_t *row)
{
    Expiry first = {FOREVER};
    size_t index;
    json_t *labels;
    json_array_foreach (json_object_get(row, "label_sets"), index, labels) {
        Candidate quoted = {labels, json_get_integer(row, "found_at_us"), .unreadable = true};
        Fate fate = retention_fate(&walk->ledger->retention, &quoted, NULL);
        first.at_us = MIN(first.at_us, fate.profile.at_us);
    }
    return json_pack("{sO so}", "id", json_object_get(row, "id"), "at", time_of(&first));
}

/* Feeds the rows of the cursor "judged" through `judge` to `update`, a batch at a time. */
static Error *walk_rows(Walk *walk, Judge judge, const char *update)
{
    Db *db = walk->ledger->db;
    for (;;) {
        g_autoptr(json_t) rows = NULL;
        TRY(db_rows(db, "FETCH 2000 FROM judged", DB_NO_ARGS, &rows));
        if (json_array_size(rows) == 0)
            return db_script(db, "CLOSE judged");
        g_autoptr(json_t) verdicts = json_array();
        for (size_t i = 0; i < json_array_size(rows); i++)
            json_array_append_new(verdicts, judge(walk, json_array_get(rows, i)));
        TRY(db_execute_list(db, update, verdicts));
    }
}

/* A merged hour is as old as its first profile, so that no ceiling is passed. */
#define ENDED_AT_US                                                                                \
    "(extract(epoch FROM started_at) * 1e6)::bigint + duration_ms * 1000 / greatest(merged, 1)"
#define SERVICE "coalesce(labels ->> 'service', '')"

#define DECLARE_CAPTURES(condition)                                                                \
    "DECLARE judged CURSOR FOR\n"                                                                  \
    "SELECT id, kind || ' ' || " SERVICE " AS group, labels, ttl_ms, pinned,\n"                    \
    "       " ENDED_AT_US " AS ended_at_us, format IS NULL AS unreadable,\n"                       \
    "       NOT has_artefact OR artefact_expires_at <= $1 AS artefact_gone\n"                      \
    "  FROM capture\n"                                                                             \
    " WHERE state <> 'ingesting' AND expires_at > $1 AND " condition "\n"                          \
    " ORDER BY kind, " SERVICE ", started_at DESC, received_at DESC"

static Error *judge_captures(Ledger *ledger, const char *declare, DbArgs args)
{
    static const char update[] =
        "WITH changed AS (\n"
        "    UPDATE capture\n"
        "       SET expires_at = at, why = given.why, among_newest = newest,\n"
        "           budgets = given.budgets,\n"
        "           artefact_expires_at = coalesce(artefact_at, artefact_expires_at),\n"
        "           artefact_why = coalesce(given.artefact_why, capture.artefact_why)\n"
        "      FROM jsonb_to_recordset($1)\n"
        "           AS given (id text, at timestamptz, why text, newest boolean, budgets jsonb,\n"
        "                     artefact_at timestamptz, artefact_why text)\n"
        "     WHERE capture.id = given.id\n"
        "       AND capture.id = ANY (ARRAY(SELECT jsonb_array_elements($1) ->> 'id'))\n"
        "       AND (capture.why IS NULL\n"
        "            OR (expires_at, capture.why, among_newest, capture.budgets,\n"
        "                artefact_expires_at, capture.artefact_why)\n"
        "            <> (at, given.why, newest, given.budgets, artefact_at, given.artefact_why))\n"
        "    RETURNING given.budgets\n"
        ")\n"
        "UPDATE retention_rule\n"
        "   SET grown = true\n"
        " WHERE NOT grown AND name IN (SELECT jsonb_array_elements_text(budgets) FROM changed)";
    TRY(db_execute(ledger->db, declare, args));
    g_autofree int64_t *newer = g_new0(int64_t, ledger->retention.count);
    Walk walk = {ledger, .newer = newer};
    Error *error = walk_rows(&walk, judge_capture, update);
    json_decref(walk.group);
    return error;
}

Error *ledger_judge_capture(Ledger *ledger, const char *id)
{
    /* Whatever is among the newest now either was before, or is this capture. */
    static const char sql[] =
        DECLARE_CAPTURES("id = ANY ($2::text || ARRAY(\n"
                         "       SELECT id FROM capture\n"
                         "        WHERE among_newest AND (kind, " SERVICE ")\n"
                         "              = (SELECT kind, " SERVICE " FROM capture WHERE id = $2)))");
    return judge_captures(ledger, sql, DB_ARGS(ledger->now, id));
}

Error *ledger_judge_group(Ledger *ledger, const char *service, const char *kind)
{
    static const char sql[] = DECLARE_CAPTURES(
        SERVICE " = $2 AND kind = $3\n"
                "   AND ($2 = '' OR labels @> jsonb_build_object('service', $2::text))");
    return judge_captures(ledger, sql, DB_ARGS(ledger->now, service, kind));
}

Error *ledger_judge_baseline(Ledger *ledger, int64_t baseline_id)
{
    static const char declare[] =
        "DECLARE judged CURSOR FOR\n"
        "SELECT id, labels, true AS pinned, " ENDED_AT_US " AS ended_at_us\n"
        "  FROM baseline_part\n"
        " WHERE expires_at > $1 AND ($2::bigint = 0 OR baseline_id = $2)";
    static const char update[] =
        "UPDATE baseline_part\n"
        "   SET expires_at = at\n"
        "  FROM jsonb_to_recordset($1) AS given (id bigint, at timestamptz)\n"
        " WHERE baseline_part.id = given.id AND expires_at <> at";
    TRY(db_execute(ledger->db, declare, DB_ARGS(ledger->now, DB_NUMBER(baseline_id))));
    return walk_rows(&(Walk){ledger}, judge_part, update);
}

Error *ledger_judge_findings(Ledger *ledger, bool all)
{
    static const char declare[] =
        "DECLARE judged CURSOR FOR\n"
        "SELECT id, label_sets, (extract(epoch FROM found_at) * 1e6)::bigint AS found_at_us\n"
        "  FROM finding\n"
        " WHERE expires_at > $1 AND ($2 OR NOT judged)";
    static const char update[] =
        "UPDATE finding\n"
        "   SET expires_at = at, judged = true\n"
        "  FROM jsonb_to_recordset($1) AS given (id bigint, at timestamptz)\n"
        " WHERE finding.id = given.id AND (expires_at <> at OR NOT judged)";
    TRY(db_execute(ledger->db, declare, DB_ARGS(ledger->now, DB_FLAG(all))));
    return walk_rows(&(Walk){ledger}, judge_finding, update);
}

Error *ledger_judge_all(Ledger *ledger)
{
    TRY(db_script(ledger->db, "UPDATE retention_rule SET grown = true;\n"
                              "UPDATE retention_state SET all_judged = true"));
    TRY(read_rules(ledger, ledger->db));
    TRY(judge_captures(ledger, DECLARE_CAPTURES("true"), DB_ARGS(ledger->now)));
    TRY(ledger_judge_baseline(ledger, 0));
    TRY(ledger_judge_findings(ledger, true));
    return ledger_enforce_budgets(ledger);
}

Error *ledger_enforce_budgets(Ledger *ledger)
{
    static const char sql[] =
        "WITH due AS (UPDATE retention_rule SET grown = false WHERE name = $2 AND grown RETURNING "
        "1)\n"
        "UPDATE capture\n"
        "   SET artefact_expires_at = $1, artefact_why = 'max-bytes ' || $2, budgets = '[]'\n"
        " WHERE EXISTS (SELECT FROM due) AND id = ANY (ARRAY(\n"
        "       SELECT id\n"
        "         FROM (SELECT id, sum(bytes) OVER (ORDER BY started_at DESC, received_at DESC)\n"
        "                 FROM capture\n"
        "                WHERE budgets <> '[]' AND budgets ? $2 AND artefact_expires_at > $1) AS "
        "line\n"
        "        WHERE sum > $3::bigint))";
    const Retention *retention = &ledger->retention;
    for (size_t i = 0; i < retention->count; i++) {
        const RetentionRule *rule = &retention->rules[i];
        int64_t max_bytes = retention_limits(retention, rule).max_bytes;
        if (max_bytes)
            TRY(db_execute(ledger->db, sql,
                           DB_ARGS(ledger->now, rule->name, DB_NUMBER(max_bytes))));
    }
    return NULL;
}

/* A preview is the change itself, rolled back, so the two cannot differ. */
static Error *find_deletions(const Ledger *ledger, json_t **ret)
{
    static const char groups_sql[] =
        "SELECT labels ->> 'service' AS service, kind,\n"
        "       count(*) FILTER (WHERE expires_at <= $1) AS captures,\n"
        "       count(*) FILTER (WHERE has_artefact) AS artefacts,\n"
        "       coalesce(sum(bytes) FILTER (WHERE has_artefact), 0)::bigint AS bytes,\n"
        "       count(*) FILTER (WHERE pinned) AS pinned,\n"
        "       min(started_at) AS oldest, max(started_at) AS newest\n"
        "  FROM capture\n"
        " WHERE (expires_at <= $1 OR (has_artefact AND artefact_expires_at <= $1))\n"
        "   AND xmin = pg_current_xact_id()::xid\n"
        " GROUP BY 1, 2\n"
        " ORDER BY 1, 2";
    static const char parts_sql[] =
        "SELECT count(*) AS baseline_profiles,\n"
        "       (SELECT count(*) FROM finding\n"
        "         WHERE expires_at <= $1 AND xmin = pg_current_xact_id()::xid) AS findings,\n"
        "       coalesce(json_agg(DISTINCT name), '[]') AS baselines\n"
        "  FROM baseline_part\n"
        "  JOIN baseline ON baseline.id = baseline_id\n"
        " WHERE expires_at <= $1 AND baseline_part.xmin = pg_current_xact_id()::xid";
    g_autoptr(json_t) groups = NULL;
    TRY(db_rows(ledger->db, groups_sql, DB_ARGS(ledger->now), &groups));
    TRY(db_row(ledger->db, parts_sql, DB_ARGS(ledger->now), ret));
    for (const char *const *key = (const char *[]){"captures", "artefacts", "bytes", NULL}; *key;
         key++) {
        int64_t sum = 0;
        for (size_t i = 0; i < json_array_size(groups); i++)
            sum += json_get_integer(json_array_get(groups, i), *key);
        json_object_set_new(*ret, *key, json_integer(sum));
    }
    json_object_set(*ret, "groups", groups);
    return NULL;
}

Error *ledger_review(Ledger *ledger, Consent consent, json_t **ret)
{
    g_autoptr(json_t) deletes = NULL;
    TRY(find_deletions(ledger, &deletes));
    int64_t captures = json_get_integer(deletes, "captures"),
            artefacts = json_get_integer(deletes, "artefacts"),
            copies = json_get_integer(deletes, "baseline_profiles"),
            findings = json_get_integer(deletes, "findings");
    if (!consent.dry_run && !consent.confirmed && captures + artefacts + copies + findings > 0)
        return error_hint(error_new(ERROR_CONFLICT,
                                    "this would delete stored data (captures: %" PRId64
                                    ", artefacts: %" PRId64 ", profiles of baselines: %" PRId64
                                    ", findings: %" PRId64 ")",
                                    captures, artefacts, copies, findings),
                          "'dry-run' shows what, and 'yes' goes ahead");
    *ret = json_pack("{sb sO s[]}", "dry_run", consent.dry_run, "deletes", deletes, "warnings");
    return NULL;
}

Error *ledger_close(Ledger *ledger, Consent consent, json_t **ret)
{
    g_autoptr(json_t) answer = NULL;
    TRY(ledger_review(ledger, consent, &answer));
    if (!consent.dry_run)
        TRY(db_commit(ledger->db));
    *ret = g_steal_pointer(&answer);
    return NULL;
}
