#include "collector/store/rules.h"

#include "collector/store/ledger.h"
#include "lib/base/clock.h"
#include "lib/base/labels.h"

Error *store_add_rule(Store *store, const json_t *rule, char **ret_id)
{
    static const char sql[] =
        "WITH given AS (SELECT left(encode(sha256(convert_to($1::jsonb::text, 'UTF8')), 'hex'), "
        "32)\n"
        "               AS id),\n"
        "     added AS (INSERT INTO rule\n"
        "               SELECT given.id, kind, selector, settings, labels, budget_ppm, tally\n"
        "                 FROM given, jsonb_populate_record(NULL::rule, $1)\n"
        "                   ON CONFLICT DO NOTHING)\n"
        "SELECT id FROM given";
    g_autofree char *text = json_to_text(rule);
    g_autoptr(json_t) row = NULL;
    TRY(db_row(store->db, sql, DB_ARGS(text), &row));
    *ret_id = g_strdup(json_get_text(row, "id"));
    return NULL;
}

/* Which processes a rule will meet is not known here, so only its own labels rule a ceiling out. */
static bool may_govern(const RetentionRule *ceiling, const json_t *rule)
{
    g_autoptr(json_t) required = selector_required_labels(ceiling->selector);
    const char *name;
    json_t *value;
    json_object_foreach (required, name, value) {
        const json_t *own = json_object_get(json_object_get(rule, "labels"), name);
        if (own && !json_equal(own, value))
            return false;
    }
    return true;
}

static int64_t spool_lifetime_ms(const Retention *retention, const json_t *rule)
{
    int64_t shortest_ms = FOREVER;
    for (size_t i = 0; i < retention->count; i++) {
        const RetentionRule *ceiling = &retention->rules[i];
        if (!ceiling->ceiling || (ceiling->selector && !may_govern(ceiling, rule)))
            continue;
        shortest_ms = MIN(shortest_ms, ceiling->limits.artefacts_ms ?: FOREVER);
        shortest_ms = MIN(shortest_ms, ceiling->limits.profiles_ms ?: FOREVER);
    }
    return shortest_ms == FOREVER ? 0 : shortest_ms;
}

Error *store_list_standing_rules(Store *store, json_t **ret)
{
    static const char sql[] =
        "SELECT rule.*, name, NULL AS expires_at_ms, NULL AS fleet_limit, NULL AS fleet_window_ms\n"
        "  FROM schedule\n"
        "  JOIN rule ON rule.id = rule_id\n"
        " WHERE paused_reason IS NULL\n"
        " UNION ALL\n"
        "SELECT rule.*, name, (extract(epoch FROM expires_at) * 1000)::bigint, fleet_limit,\n"
        "       fleet_window_ms\n"
        "  FROM standing_trigger\n"
        "  JOIN rule ON rule.id = rule_id\n"
        " WHERE coalesce(expires_at > $1, true)\n"
        " ORDER BY name, id";
    g_autofree char *now = clock_now_text();
    g_autoptr(json_t) rules = NULL;
    g_autoptr(Ledger) ledger = NULL;
    TRY(db_rows(store->db, sql, DB_ARGS(now), &rules));
    if (json_array_size(rules) > 0)
        TRY(ledger_peek(store, &ledger));
    size_t index;
    json_t *rule;
    json_array_foreach (rules, index, rule)
        json_object_set_new(rule, "keep_ms",
                            json_integer(spool_lifetime_ms(&ledger->retention, rule)));
    *ret = g_steal_pointer(&rules);
    return NULL;
}

Error *store_report_rule_targets(Db *db, const json_t *hosts)
{
    static const char sql[] =
        "INSERT INTO rule_report\n"
        "SELECT * FROM jsonb_to_recordset($1) AS given (host_id bigint, targets jsonb)\n"
        "    ON CONFLICT (host_id) DO UPDATE SET targets = excluded.targets";
    return db_execute_list(db, sql, hosts);
}

Error *store_list_rule_targets(Store *store, const char *schedule, json_t **ret)
{
    static const char sql[] =
        "SELECT host.name AS host, target.pid, process.labels ->> 'service' AS service,\n"
        "       CASE WHEN online_until > now() THEN state ELSE 'offline' END AS state,\n"
        "       nullif(engine, '') AS engine, nullif(rate_hz, 0) AS rate_hz,\n"
        "       nullif(burst_ms, 0) AS burst_ms, profiles, nullif(reason, '') AS reason,\n"
        "       to_jsonb(round(nullif(cost_ppm, -1) / 1e4, 3)) AS cost_percent\n"
        "  FROM rule_report\n"
        "  JOIN host ON host.id = rule_report.host_id AND revoked_at IS NULL\n"
        " CROSS JOIN jsonb_to_recordset(targets)\n"
        "       AS target (rule text, pid bigint, state text, reason text, engine text,\n"
        "                  rate_hz bigint, burst_ms bigint, cost_ppm bigint, profiles bigint)\n"
        "  LEFT JOIN process ON process.host_id = host.id AND process.pid = target.pid\n"
        " WHERE rule = (SELECT rule_id FROM schedule WHERE name = $1)\n"
        " ORDER BY host.name, target.pid";
    return db_rows(store->db, sql, DB_ARGS(schedule), ret);
}

Error *store_warn_of_old_agents(Store *store, const char *ability, const char *task,
                                json_t *warnings)
{
    static const char sql[] = "SELECT name\n"
                              "  FROM host\n"
                              " WHERE online_until > now() AND NOT abilities ? $1\n"
                              " ORDER BY name";
    g_autoptr(json_t) hosts = NULL;
    TRY(db_rows(store->db, sql, DB_ARGS(ability), &hosts));
    if (json_array_size(hosts) > 0)
        json_append_once(
            warnings, "the agents of some hosts, such as %s (%zu in all), are too old to %s",
            json_get_text(json_array_get(hosts, 0), "name"), json_array_size(hosts), task);
    return NULL;
}

Error *store_describe_rule_capture(Store *store, const char *rule, int64_t host_id,
                                   const json_t *labels, json_t *details)
{
    static const char sql[] =
        "SELECT kind, selector, rule.labels AS added, tally,\n"
        "       ($3::jsonb - '{kind,engine,trigger}'::text[]) || host.labels AS labels\n"
        "  FROM rule, host\n"
        " WHERE rule.id = $1 AND host.id = $2";
    TRY(labels_check(labels));
    g_autofree char *text = json_to_text(labels);
    g_autoptr(json_t) row = NULL;
    g_autoptr(Selector) selector = NULL;
    TRY(db_row(store->db, sql, DB_ARGS(rule, DB_NUMBER(host_id), text), &row));
    if (row)
        TRY(selector_parse(json_get_text(row, "selector"), &selector));
    json_t *own = json_object_get(row, "labels");
    if (!row || !selector_matches(selector, own))
        return error_new(ERROR_FORBIDDEN, "this host was given no rule for that process");
    bool triggered = json_get_text(row, "tally") != NULL;
    if (triggered)
        json_object_del(own, "schedule"); /* or it would enter that one's watch */
    json_object_update(own, json_object_get(row, "added"));
    json_object_update_new(details,
                           json_pack("{sO sO sb}", "kind", json_object_get(row, "kind"), "labels",
                                     own, triggered ? "triggered" : "continuous", true));
    return NULL;
}
