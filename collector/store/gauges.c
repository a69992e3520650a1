#include "collector/store/gauges.h"

#include "lib/base/metrics.h"

enum { FRESH_MS = 2000 };

static const Meter database_up = {"fleetprof_database_up", "Whether the database answers"};

/* Each is a column of the statement below. */
static const Meter meters[] = {
    {"fleetprof_hosts_online", "Hosts in touch with any collector"},
    {"fleetprof_hosts_offline", "Enrolled hosts that are silent"},
    {"fleetprof_runs_active", "Targets of jobs that have not ended"},
    {"fleetprof_uploads_open", "Uploads that have begun and not ended"},
    {"fleetprof_ingest_queue_captures", "Captures that wait to be read"},
    {"fleetprof_ingest_queue_age_seconds", "How long the oldest of them has waited"},
    {"fleetprof_erasure_queue_files", "Expired artefacts that are still in the store"},
    {"fleetprof_database_size_bytes", "The size of the database"},
};

void store_measure(Store *store)
{
    static const char sql[] =
        "SELECT hosts.*, queue.*,\n"
        "       (SELECT count(*) FROM run WHERE active) AS fleetprof_runs_active,\n"
        "       (SELECT count(*) FROM upload) AS fleetprof_uploads_open,\n"
        "       (SELECT count(*) FROM doomed_artefact) AS fleetprof_erasure_queue_files,\n"
        "       pg_database_size(current_database()) AS fleetprof_database_size_bytes\n"
        "  FROM (SELECT count(*) FILTER (WHERE online_until > now()) AS fleetprof_hosts_online,\n"
        "               count(*) FILTER (WHERE online_until <= now()) AS fleetprof_hosts_offline\n"
        "          FROM host WHERE revoked_at IS NULL) AS hosts,\n"
        "       (SELECT count(*) AS fleetprof_ingest_queue_captures,\n"
        "               extract(epoch FROM now() - min(received_at))::float8\n"
        "                   AS fleetprof_ingest_queue_age_seconds\n"
        "          FROM capture WHERE state = 'ingesting') AS queue";
    static GMutex measuring;
    static int64_t fresh_until_ms;
    if (!g_mutex_trylock(&measuring))
        return;
    if (monotonic_ms() >= fresh_until_ms) {
        g_autoptr(json_t) row = NULL;
        g_autoptr(Error) away = db_row(store->db, sql, DB_NO_ARGS, &row);
        meter_set(&database_up, !away, UNLABELLED);
        for (const Meter *meter = meters; meter < meters + G_N_ELEMENTS(meters); meter++)
            if (away)
                meter_clear(meter);
            else
                meter_set(meter, json_get_number(row, meter->name), UNLABELLED);
        fresh_until_ms = monotonic_ms() + FRESH_MS;
    }
    g_mutex_unlock(&measuring);
}
