#include "collector/store/activity.h"

#include <math.h>

static json_t *percent_of(int64_t ppm)
{
    return ppm < 0 ? json_null() : json_real(round((double)ppm / 100) / 100);
}

static json_t *bytes_of(uint64_t bytes)
{
    return bytes == 0 || bytes > INT64_MAX ? json_null() : json_integer((json_int_t)bytes);
}

json_t *usage_to_json(const Pb__Usage *usage)
{
    g_autoptr(json_t) totals =
        json_pack("{so sI so so}", "cpu_percent", percent_of(usage->cpu_ppm), "cores",
                  (json_int_t)usage->cores, "memory_used_bytes", bytes_of(usage->memory_used_bytes),
                  "memory_total_bytes", bytes_of(usage->memory_total_bytes));
    g_autoptr(json_t) processes = json_array();
    for (size_t i = 0; i < usage->n_processes; i++) {
        const Pb__ProcessUsage *process = usage->processes[i];
        json_array_append_new(processes, json_pack("[I I o o]", (json_int_t)process->pid,
                                                   (json_int_t)process->start_ticks,
                                                   percent_of(process->cpu_ppm),
                                                   bytes_of(process->rss_bytes)));
    }
    return json_pack("{sO sO}", "totals", totals, "processes", processes);
}

Error *store_set_usage(Db *db, const json_t *hosts)
{
    static const char sql[] =
        "INSERT INTO host_usage (host_id, measured_at, totals, processes)\n"
        "SELECT host_id, now(), totals, processes\n"
        "  FROM jsonb_to_recordset($1) AS given (host_id bigint, totals jsonb, processes jsonb)\n"
        "    ON CONFLICT (host_id) DO UPDATE\n"
        "   SET measured_at = now(), totals = excluded.totals, processes = excluded.processes";
    return db_execute_list(db, sql, hosts);
}

/* An agent that was replaced by one too old to measure must not leave its last reading for ever. */
#define RECENT_USAGE                                                                               \
    "  JOIN host_usage ON host_usage.host_id = host.id\n"                                          \
    "   AND online_until > now() AND measured_at > now() - interval '2 minutes'\n"

#define RULE_TARGETS                                                                               \
    "  FROM host\n"                                                                                \
    "  JOIN rule_report ON host_id = host.id\n"                                                    \
    " CROSS JOIN jsonb_to_recordset(targets)\n"                                                    \
    "       AS target (rule text, pid bigint, state text, reason text, profiles bigint)\n"

#define NAMED_HOSTS " WHERE host.name IN (SELECT jsonb_object_keys($1))\n"

/* Runs `sql` on the hosts of `rows`, and sets `member` of each row to the `value` of its `key`. */
static Error *attach(Store *store, const char *sql, json_t *rows, const char *member,
                     const json_t *fallback)
{
    g_autoptr(json_t) hosts = json_object(), by_key = json_object(), found = NULL;
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        const char *host = json_get_text(row, "host") ?: json_get_text(row, "name");
        g_autofree char *key = g_strdup_printf("%s %" JSON_INTEGER_FORMAT, host,
                                               (json_int_t)json_get_integer(row, "pid"));
        json_object_set(by_key, key, row);
        json_object_set_new(hosts, host, json_null());
        json_object_set_new(row, member, json_deep_copy(fallback));
    }
    g_autofree char *hosts_text = json_to_text(hosts);
    TRY(db_rows(store->db, sql, DB_ARGS(hosts_text), &found));
    json_array_foreach (found, index, row)
        json_object_set(json_object_get(by_key, json_get_text(row, "key")), member,
                        json_object_get(row, "value"));
    return NULL;
}

Error *store_add_host_activity(Store *store, json_t *hosts)
{
    static const char sql[] = "SELECT name || ' 0' AS key, totals AS value\n"
                              "  FROM host\n" RECENT_USAGE NAMED_HOSTS;
    return attach(store, sql, hosts, "usage", json_null());
}

Error *store_add_process_activity(Store *store, json_t *processes)
{
    static const char usage[] =
        "SELECT name || ' ' || pid AS key,\n"
        "       jsonb_build_object('cpu_percent', used -> 2, 'rss_bytes', used -> 3) AS value\n"
        "  FROM host\n" RECENT_USAGE " CROSS JOIN jsonb_array_elements(processes) AS used\n"
        "  JOIN process ON process.host_id = host.id AND pid = (used -> 0)::bigint\n"
        "   AND start_ticks = (used -> 1)::bigint\n" NAMED_HOSTS;
    static const char jobs[] =
        "SELECT host.name || ' ' || pid AS key,\n"
        "       json_agg(json_build_object('id', job.id::text, 'kind', kind, 'state', state)\n"
        "                ORDER BY job.id) AS value\n"
        "  FROM host\n"
        "  JOIN run ON host_id = host.id AND active\n"
        "  JOIN job ON job.id = job_id AND NOT dry_run\n" NAMED_HOSTS " GROUP BY 1";
    static const char schedules[] =
        "SELECT host.name || ' ' || pid AS key,\n"
        "       json_agg(json_build_object('name', schedule.name, 'state', state,\n"
        "                                  'reason', nullif(reason, ''))\n"
        "                ORDER BY schedule.name) AS value\n" RULE_TARGETS
        "  JOIN schedule ON rule_id = rule\n" NAMED_HOSTS " GROUP BY 1";
    static const char triggers[] =
        "SELECT host.name || ' ' || pid AS key,\n"
        "       json_agg(json_build_object('name', standing_trigger.name, 'state', state,\n"
        "                                  'reason', nullif(reason, ''), 'fired', profiles)\n"
        "                ORDER BY standing_trigger.name) AS value\n" RULE_TARGETS
        "  JOIN standing_trigger ON rule_id = rule\n" NAMED_HOSTS " GROUP BY 1";
    g_autoptr(json_t) none = json_array();
    TRY(attach(store, usage, processes, "usage", json_null()));
    TRY(attach(store, jobs, processes, "jobs", none));
    TRY(attach(store, schedules, processes, "schedules", none));
    return attach(store, triggers, processes, "triggers", none);
}
