#include "collector/store/triggers.h"

#include "collector/store/rules.h"
#include "lib/base/clock.h"
#include "lib/wire/secret.h"

static Error *no_such_trigger(const char *name)
{
    return error_hint(error_new(ERROR_NOT_FOUND, "there is no trigger '%.300s'", name),
                      "'fleetprof trigger list' shows them");
}

static Error *choose_tally(Store *store, const json_t *trigger, char **ret, bool *ret_anew)
{
    static const char sql[] =
        "SELECT tally, kind = $1::jsonb ->> 'kind'\n"
        "              AND conditions @> ($1 -> 'conditions') AND conditions <@ ($1 -> "
        "'conditions')\n"
        "              AND coalesce(expires_at > ($1 ->> 'set_at')::timestamptz, true) AS goes_on\n"
        "  FROM standing_trigger\n"
        "  JOIN rule ON rule.id = rule_id\n"
        " WHERE name = $1 ->> 'name'";
    g_autofree char *text = json_to_text(trigger);
    g_autoptr(json_t) earlier = NULL;
    TRY(db_row(store->db, sql, DB_ARGS(text), &earlier));
    bool goes_on = json_get_flag(earlier, "goes_on");
    *ret = goes_on ? g_strdup(json_get_text(earlier, "tally")) : id_new();
    *ret_anew = earlier && !goes_on;
    return NULL;
}

#define DEFINITION                                                                                 \
    "name, rule_id, conditions, count, fleet_limit, fleet_window_ms, expires_at, webhook,\n"       \
    "       collector_url, set_by, set_at"

Error *store_set_trigger(Store *store, json_t *trigger, bool *ret_counts_anew)
{
    static const char sql[] =
        "INSERT INTO standing_trigger AS kept (" DEFINITION ")\n"
        "SELECT " DEFINITION "\n"
        "  FROM jsonb_populate_record(NULL::standing_trigger, $1)\n"
        "    ON CONFLICT (name) DO UPDATE\n"
        "   SET (" DEFINITION ") = (SELECT " DEFINITION " FROM (SELECT excluded.*) AS given),\n"
        "       fired = CASE WHEN $2 THEN 0 ELSE kept.fired END,\n"
        "       suppressed = CASE WHEN $2 THEN 0 ELSE kept.suppressed END";
    g_autofree char *tally = NULL;
    g_autofree char *rule_id = NULL;
    TRY(choose_tally(store, trigger, &tally, ret_counts_anew));
    g_autoptr(json_t) rule = json_pack(
        "{sO sO sO sO si ss}", "kind", json_object_get(trigger, "kind"), "selector",
        json_object_get(trigger, "selector"), "settings", json_object_get(trigger, "settings"),
        "labels", json_object_get(trigger, "labels"), "budget_ppm", 0, "tally", tally);
    TRY(store_add_rule(store, rule, &rule_id));
    json_object_set_new(trigger, "rule_id", json_string(rule_id));
    g_autofree char *text = json_to_text(trigger);
    return db_execute(store->db, sql, DB_ARGS(text, DB_FLAG(*ret_counts_anew)));
}

#define TRIGGER_SUMMARY(now)                                                                       \
    "name, kind, selector, conditions AS when, settings, labels - '{kind,trigger}'::text[] AS "    \
    "labels,\n"                                                                                    \
    "       count, fleet_limit, fleet_window_ms, expires_at, webhook, set_by, set_at,\n"           \
    "       fired, suppressed,\n"                                                                  \
    "       CASE WHEN expires_at <= " now " THEN 'expired' ELSE 'active' END AS state,\n"          \
    "       (SELECT max(fired_at) FROM firing WHERE trigger = name AND taken) AS last_fired_at,\n" \
    "       coalesce(reported.targets, '[]') AS targets\n"                                         \
    "  FROM standing_trigger\n"                                                                    \
    "  JOIN rule ON rule.id = rule_id\n"                                                           \
    "  LEFT JOIN (\n"                                                                              \
    "       SELECT rule, json_agg(json_build_object(\n"                                            \
    "              'host', host.name, 'pid', target.pid, 'service', process.labels -> "            \
    "'service',\n"                                                                                 \
    "              'state', CASE WHEN online_until > now() THEN state ELSE 'offline' END,\n"       \
    "              'reason', nullif(reason, ''), 'fired', profiles,\n"                             \
    "              'suppressed', coalesce(target.suppressed, 0))\n"                                \
    "              ORDER BY host.name, target.pid) AS targets\n"                                   \
    "         FROM rule_report\n"                                                                  \
    "         JOIN host ON host.id = host_id AND revoked_at IS NULL\n"                             \
    "        CROSS JOIN jsonb_to_recordset(rule_report.targets)\n"                                 \
    "              AS target (rule text, pid bigint, state text, reason text, profiles bigint,\n"  \
    "                         suppressed bigint)\n"                                                \
    "         LEFT JOIN process ON process.host_id = host.id AND process.pid = target.pid\n"       \
    "        WHERE rule IN (SELECT rule_id FROM standing_trigger)\n"                               \
    "        GROUP BY rule) AS reported ON reported.rule = rule_id\n"

Error *store_list_triggers(Store *store, const Page *page, json_t **ret)
{
    static const char sql[] =
        "SELECT name AS cursor, " TRIGGER_SUMMARY("$3") " WHERE $1::text IS NULL OR name > $1\n"
                                                        " ORDER BY name\n"
                                                        " LIMIT $2";
    g_autofree char *now = clock_now_text();
    return db_page(store->db, sql, DB_ARGS(now), page, "triggers", ret);
}

Error *store_get_trigger(Store *store, const char *name, json_t **ret)
{
    g_autofree char *now = clock_now_text();
    TRY(db_row(store->db, "SELECT " TRIGGER_SUMMARY("$2") " WHERE name = $1", DB_ARGS(name, now),
               ret));
    return *ret ? NULL : no_such_trigger(name);
}

Error *store_remove_trigger(Store *store, const char *name)
{
    g_autoptr(json_t) row = NULL;
    TRY(db_row(store->db, "DELETE FROM standing_trigger WHERE name = $1 RETURNING name",
               DB_ARGS(name), &row));
    return row ? NULL : no_such_trigger(name);
}
