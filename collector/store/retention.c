#include "collector/store/retention.h"

#include <string.h>

#include "collector/store/captures.h"

enum { MAX_RULES = 1000 };

static const RetentionRule *find_rule(const Ledger *ledger, const char *name)
{
    for (size_t i = 0; i < ledger->retention.count; i++)
        if (strcmp(ledger->retention.rules[i].name, name) == 0)
            return &ledger->retention.rules[i];
    return NULL;
}

static json_t *count_or_null(int64_t count)
{
    return count ? json_integer(count) : json_null();
}

static json_t *describe_limits(Limits limits)
{
    return json_pack("{so so so so}", "artefacts", lifetime_to_json(limits.artefacts_ms),
                     "profiles", lifetime_to_json(limits.profiles_ms), "max_bytes",
                     count_or_null(limits.max_bytes), "keep_last", count_or_null(limits.keep_last));
}

/* "own" leaves out what the default fills in, so that a client can change a rule and keep that. */
static json_t *describe_rule(const Ledger *ledger, const RetentionRule *rule)
{
    const json_t *row = json_array_get(ledger->rule_rows, rule - ledger->retention.rules);
    json_t *described = json_pack("{ss sO sb}", "name", rule->name, "selector",
                                  json_object_get(row, "selector"), "ceiling", rule->ceiling);
    json_object_update_new(described, describe_limits(retention_limits(&ledger->retention, rule)));
    json_object_set_new(described, "own", describe_limits(rule->limits));
    return described;
}

static void warn_of_cut_artefacts(const Retention *retention, json_t *warnings)
{
    for (size_t i = 0; i < retention->count; i++) {
        const RetentionRule *rule = &retention->rules[i];
        if (!rule->ceiling &&
            rule->limits.artefacts_ms > retention_limits(retention, rule).profiles_ms)
            json_append_once(warnings,
                             "under the rule '%s', artefacts go early, with their profiles; "
                             "give it a longer --profiles",
                             rule->name);
    }
}

Error *retention_put_rule(Db *db, const Ledger *ledger, const RetentionRule *rule,
                          const char *selector)
{
    static const char sql[] =
        "INSERT INTO retention_rule\n"
        "       (name, selector, artefacts_ms, profiles_ms, max_bytes, keep_last, ceiling)\n"
        "VALUES ($1, $2, $3, $4, $5, $6, $7)\n"
        "    ON CONFLICT (name) DO UPDATE\n"
        "   SET selector = $2, artefacts_ms = $3, profiles_ms = $4, max_bytes = $5,\n"
        "       keep_last = $6, ceiling = $7";
    if (ledger->retention.count >= MAX_RULES && !find_rule(ledger, rule->name))
        return error_new(ERROR_LIMIT, "there are %d rules already, which is the limit", MAX_RULES);
    Limits limits = selector ? rule->limits : retention_limits(&ledger->retention, rule);
    return db_execute(db, sql,
                      DB_ARGS(rule->name, selector, DB_NUMBER(limits.artefacts_ms),
                              DB_NUMBER(limits.profiles_ms), DB_NUMBER(rule->limits.max_bytes),
                              DB_NUMBER(rule->limits.keep_last), DB_FLAG(rule->ceiling)));
}

Error *retention_drop_rule(Db *db, const char *name)
{
    return db_execute(db, "DELETE FROM retention_rule WHERE name = $1", DB_ARGS(name));
}

Error *store_set_rule(Store *store, const RetentionRule *rule, const char *selector,
                      Consent consent, json_t **ret)
{
    g_autoptr(Ledger) ledger = NULL;
    TRY(ledger_open(store, &ledger) ?: retention_put_rule(ledger->db, ledger, rule, selector));
    TRY(ledger_judge_all(ledger));
    TRY(ledger_close(ledger, consent, ret));
    json_object_set_new(*ret, "rule", describe_rule(ledger, find_rule(ledger, rule->name)));
    warn_of_cut_artefacts(&ledger->retention, json_object_get(*ret, "warnings"));
    return NULL;
}

Error *store_remove_rule(Store *store, const char *name, Consent consent, json_t **ret)
{
    if (strcmp(name, DEFAULT_RULE) == 0)
        return error_hint(error_new(ERROR_MISUSE, "the rule 'default' cannot be removed"),
                          "to keep everything, give it --artefacts forever --profiles forever");
    g_autoptr(Ledger) ledger = NULL;
    TRY(ledger_open(store, &ledger));
    if (!find_rule(ledger, name))
        return error_hint(error_new(ERROR_NOT_FOUND, "there is no retention rule '%s'", name),
                          "'fleetprof retention list' shows them");
    TRY(retention_drop_rule(ledger->db, name));
    return ledger_judge_all(ledger) ?: ledger_close(ledger, consent, ret);
}

/* *ret maps a rule's name, or "(pin)", "(ttl)" and "(baseline)", to what it keeps. */
static Error *find_usage(Store *store, const char *now, json_t **ret)
{
    static const char sql[] =
        "WITH kept (why, captures, profile_bytes, artefacts, artefact_bytes) AS (\n"
        "    SELECT why, count(*), sum(octet_length(data)), 0, 0\n"
        "      FROM capture\n"
        "      LEFT JOIN profile ON capture_id = id\n"
        "     WHERE expires_at > $1 AND why IS NOT NULL\n"
        "     GROUP BY why\n"
        "     UNION ALL\n"
        "    SELECT artefact_why, 0, 0, count(*), sum(bytes)\n"
        "      FROM capture\n"
        "     WHERE has_artefact AND artefact_expires_at > $1 AND why IS NOT NULL\n"
        "     GROUP BY artefact_why\n"
        "     UNION ALL\n"
        "    SELECT 'baseline', count(*), sum(octet_length(data)), 0, 0\n"
        "      FROM baseline_part\n"
        "     WHERE expires_at > $1\n"
        "), summed AS (\n"
        "    SELECT coalesce(nullif(split_part(why, ' ', 2), ''), '(' || why || ')') AS name,\n"
        "           sum(captures) AS captures, coalesce(sum(profile_bytes), 0) AS profile_bytes,\n"
        "           sum(artefacts) AS artefacts, sum(artefact_bytes) AS artefact_bytes\n"
        "      FROM kept\n"
        "     GROUP BY 1\n"
        ")\n"
        "SELECT jsonb_object_agg(name, to_jsonb(summed) - 'name') AS usage FROM summed";
    g_autoptr(json_t) row = NULL;
    TRY(db_row(store->db, sql, DB_ARGS(now), &row));
    *ret = json_incref(json_object_get(row, "usage"));
    return NULL;
}

static json_t *with_usage(json_t *row, const json_t *usage)
{
    json_t *own = json_incref(json_object_get(usage, json_get_text(row, "name")))
                      ?: json_pack("{si si si si}", "captures", 0, "profile_bytes", 0, "artefacts",
                                   0, "artefact_bytes", 0);
    json_object_set_new(row, "usage", own);
    return row;
}

Error *store_list_rules(Store *store, json_t **ret)
{
    static const char *const override_names[] = {"(pin)", "(ttl)", "(baseline)"};
    g_autoptr(Ledger) ledger = NULL;
    g_autoptr(json_t) usage = NULL;
    TRY(ledger_peek(store, &ledger));
    TRY(find_usage(store, ledger->now, &usage));
    json_t *rules = json_array(), *overrides = json_array(), *warnings = json_array();
    for (size_t i = 0; i < ledger->retention.count; i++)
        json_array_append_new(
            rules, with_usage(describe_rule(ledger, &ledger->retention.rules[i]), usage));
    for (size_t i = 0; i < G_N_ELEMENTS(override_names); i++)
        json_array_append_new(overrides,
                              with_usage(json_pack("{ss}", "name", override_names[i]), usage));
    warn_of_cut_artefacts(&ledger->retention, warnings);
    *ret = json_pack("{so so so}", "rules", rules, "overrides", overrides, "warnings", warnings);
    return NULL;
}

/* Ingest holds a capture's row before it opens a ledger, so nothing here may wait for that row. */
static Error *open_on_capture(Store *store, const char *id, Ledger **ret_ledger, json_t **ret)
{
    TRY(ledger_open(store, ret_ledger));
    TRY(capture_find((*ret_ledger)->db, id, (*ret_ledger)->now, ret));
    return capture_check_ingested(*ret);
}

Error *store_pin_capture(Store *store, const char *id, bool pinned, Consent consent, json_t **ret)
{
    g_autoptr(Ledger) ledger = NULL;
    g_autoptr(json_t) before = NULL;
    TRY(open_on_capture(store, id, &ledger, &before));
    TRY(db_execute(ledger->db, "UPDATE capture SET pinned = $2 WHERE id = $1",
                   DB_ARGS(id, DB_FLAG(pinned))));
    TRY(ledger_judge_capture(ledger, id) ?: ledger_enforce_budgets(ledger));
    g_autoptr(json_t) after = NULL;
    if (pinned)
        TRY(capture_find(ledger->db, id, ledger->now, &after));
    TRY(ledger_close(ledger, consent, ret));

    json_t *warnings = json_object_get(*ret, "warnings");
    if (json_get_text(after, "expires_at"))
        json_append_once(warnings, "%s beats the pin: the capture still goes at %s",
                         json_get_text(after, "why"), json_get_text(after, "expires_at"));
    else if (json_get_text(after, "artefact_expires_at"))
        json_append_once(
            warnings, "the pin keeps only the profile: the artefact's time ends %s (%s)",
            json_get_text(after, "artefact_expires_at"), json_get_text(after, "artefact_why"));
    return NULL;
}

static Error *find_baselines(Db *db, const char *id, const char *now, json_t **ret)
{
    static const char sql[] = "SELECT name, nullif(expires_at, 'infinity') AS expires_at\n"
                              "  FROM baseline_part\n"
                              "  JOIN baseline ON baseline.id = baseline_id\n"
                              " WHERE capture_id = $1 AND expires_at > $2\n"
                              " ORDER BY name";
    return db_rows(db, sql, DB_ARGS(id, now), ret);
}

Error *store_remove_capture(Store *store, const char *id, Consent consent, json_t **ret)
{
    static const char sql[] =
        "UPDATE capture\n"
        "   SET expires_at = $2, artefact_expires_at = least(artefact_expires_at, $2), why = 'rm'\n"
        " WHERE id = $1\n"
        "RETURNING among_newest, coalesce(labels ->> 'service', '') AS service, kind";
    g_autoptr(Ledger) ledger = NULL;
    g_autoptr(json_t) capture = NULL;
    g_autoptr(json_t) row = NULL;
    g_autoptr(json_t) baselines = NULL;
    TRY(open_on_capture(store, id, &ledger, &capture));
    TRY(db_row(ledger->db, sql, DB_ARGS(id, ledger->now), &row));
    if (json_get_flag(row, "among_newest"))
        TRY(ledger_judge_group(ledger, json_get_text(row, "service"), json_get_text(row, "kind")));
    TRY(find_baselines(ledger->db, id, ledger->now, &baselines));
    TRY(ledger_close(ledger, consent, ret));
    for (size_t i = 0; i < json_array_size(baselines); i++)
        json_append_once(json_object_get(*ret, "warnings"),
                         "the baseline '%s' keeps its own copy of the profile",
                         json_get_text(json_array_get(baselines, i), "name"));
    return NULL;
}

Error *store_explain_capture(Store *store, const char *id, json_t **ret)
{
    g_autoptr(Ledger) ledger = NULL;
    g_autoptr(json_t) capture = NULL;
    json_t *baselines = NULL;
    TRY(ledger_peek(store, &ledger));
    TRY(capture_find(store->db, id, ledger->now, &capture));
    TRY(capture_check_ingested(capture));
    TRY(find_baselines(store->db, id, ledger->now, &baselines));

    json_t *rules = json_array();
    for (size_t i = 0; i < ledger->retention.count; i++) {
        const RetentionRule *rule = &ledger->retention.rules[i];
        if (retention_applies(&ledger->retention, rule, json_object_get(capture, "labels")))
            json_array_append_new(rules, describe_rule(ledger, rule));
    }
    g_autofree char *ended_at =
        time_format(time_from_rfc3339(json_get_text(capture, "started_at")) +
                    json_get_integer(capture, "duration_ms") * 1000);
    *ret = json_pack("{ss ss s{sb sO sO} s{sb sO sO} so so}", "id", id, "ended_at", ended_at,
                     "artefact", "kept", json_get_flag(capture, "has_artefact"), "expires_at",
                     json_object_get(capture, "artefact_expires_at"), "why",
                     json_object_get(capture, "artefact_why"), "profile", "kept", true,
                     "expires_at", json_object_get(capture, "expires_at"), "why",
                     json_object_get(capture, "why"), "rules", rules, "baselines", baselines);
    return NULL;
}

/* The fate of a capture of this run that ended `age_ms` ago. */
static Error *fate_of_run(Store *store, const Ledger *ledger, const char *run, int64_t age_ms,
                          Fate *ret)
{
    static const char sql[] = "SELECT run.labels, ttl_ms\n"
                              "  FROM run\n"
                              "  JOIN job ON job.id = job_id\n"
                              " WHERE run.id = $1";
    g_autoptr(json_t) row = NULL;
    TRY(db_row(store->db, sql, DB_ARGS(run), &row));
    Candidate capture = {json_object_get(row, "labels"), ledger->now_us - age_ms * 1000,
                         json_get_integer(row, "ttl_ms")};
    *ret = retention_fate(&ledger->retention, &capture, NULL);
    return NULL;
}

Error *store_check_still_wanted(Store *store, const char *run, int64_t age_ms)
{
    g_autoptr(Ledger) ledger = NULL;
    Fate fate = {0};
    TRY(ledger_peek(store, &ledger) ?: fate_of_run(store, ledger, run, age_ms, &fate));
    if (fate.profile.at_us > ledger->now_us)
        return NULL;
    g_autofree char *why = expiry_why(&fate.profile);
    return error_new(ERROR_CONFLICT, "the capture expired before it arrived (%s)", why);
}
