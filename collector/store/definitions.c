#include "collector/store/definitions.h"

#include "lib/spec/retention.h"

#define NAMED " WHERE $1::text IS NULL OR name = $1\n ORDER BY name COLLATE \"C\""

static const struct {
    const char *section, *sql;
} queries[] = {
    {"presets", "SELECT name, kind, description, nullif(options, '{}') AS options\n"
                "  FROM preset\n" NAMED},
    {"schedules",
     "SELECT name, kind, selector, every, cron, nullif(rule_id IS NOT NULL, false) AS continuous,\n"
     "       CASE WHEN cron IS NOT NULL THEN timezone END AS timezone,\n"
     "       CASE WHEN rule_id IS NULL THEN jitter END AS jitter, budget, max_targets, parallel,\n"
     "       settings AS options, nullif(labels, '{}') AS labels, watch,\n"
     "       nullif(criteria, '{}') AS criteria, webhook\n"
     "  FROM schedule\n" NAMED},
    {"triggers",
     "SELECT name, kind, selector, conditions AS when, count, fleet_limit, fleet_window_ms,\n"
     "       expires_at AS expires, nullif(settings - '{stop-on,count}'::text[], '{}') AS "
     "options,\n"
     "       nullif(labels - '{kind,trigger}'::text[], '{}') AS labels, webhook\n"
     "  FROM standing_trigger\n"
     "  JOIN rule ON rule.id = rule_id\n" NAMED},
    {"retention",
     "SELECT name, selector, artefacts_ms, profiles_ms, nullif(max_bytes, 0) AS max_bytes,\n"
     "       nullif(keep_last, 0) AS keep_last, nullif(ceiling, false) AS ceiling\n"
     "  FROM retention_rule\n" NAMED},
};

/* Without nulls, and with a duration for each column of milliseconds that is not 0. */
static json_t *tidy(json_t *row)
{
    json_t *definition = json_object(), *value;
    const char *column;
    json_object_foreach (row, column, value) {
        g_autofree char *member = g_strndup(column, strlen(column) - MIN(strlen(column), 3));
        bool is_duration = g_str_has_suffix(column, "_ms");
        if (is_duration && json_integer_value(value))
            json_object_set_new(definition, member, lifetime_to_json(json_integer_value(value)));
        else if (!is_duration && !json_is_null(value) && !g_str_equal(column, "name"))
            json_object_set(definition, column, value);
    }
    return definition;
}

Error *store_find_definitions(Db *db, const char *section, const char *name, json_t **ret)
{
    g_autoptr(json_t) rows = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(queries); i++)
        if (g_str_equal(queries[i].section, section))
            TRY(db_rows(db, queries[i].sql, DB_ARGS(name), &rows));
    *ret = json_object();
    for (size_t i = 0; i < json_array_size(rows); i++)
        json_object_set_new(*ret, json_get_text(json_array_get(rows, i), "name"),
                            tidy(json_array_get(rows, i)));
    return NULL;
}
