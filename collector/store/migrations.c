#include "collector/store/migrations.h"

#include <inttypes.h>

extern const char embedded_001_fleet_sql[];
extern const char embedded_002_history_sql[];
extern const char embedded_003_schedules_sql[];
extern const char embedded_004_checks_sql[];
extern const char embedded_005_findings_sql[];
extern const char embedded_006_pauses_sql[];
extern const char embedded_007_control_sql[];
extern const char embedded_008_conditions_sql[];
extern const char embedded_009_triggers_sql[];
extern const char embedded_010_sessions_sql[];
extern const char embedded_011_usage_sql[];
extern const char embedded_012_merging_sql[];
extern const char embedded_013_symbols_sql[];

/* In order. A released migration never changes. */
static const char *const migrations[] = {
    embedded_001_fleet_sql,    embedded_002_history_sql,    embedded_003_schedules_sql,
    embedded_004_checks_sql,   embedded_005_findings_sql,   embedded_006_pauses_sql,
    embedded_007_control_sql,  embedded_008_conditions_sql, embedded_009_triggers_sql,
    embedded_010_sessions_sql, embedded_011_usage_sql,      embedded_012_merging_sql,
    embedded_013_symbols_sql,
};

Error *migrate(Db *db)
{
    g_autoptr(Db) transaction = NULL;
    TRY(db_begin(db, &transaction));
    TRY(db_script(transaction, "SELECT pg_advisory_xact_lock(hashtext('fleetprof migration'));\n"
                               "CREATE TABLE IF NOT EXISTS migration (\n"
                               "    version integer PRIMARY KEY,\n"
                               "    applied_at timestamptz NOT NULL DEFAULT now())"));
    g_autoptr(json_t) row = NULL;
    TRY(db_row(transaction, "SELECT max(version) AS version FROM migration", DB_NO_ARGS, &row));

    int64_t version = json_get_integer(row, "version"), newest = G_N_ELEMENTS(migrations);
    if (version > newest)
        return error_hint(error_new(ERROR_CONFLICT,
                                    "the database has schema version %" PRId64
                                    ", and this collector knows only up to %" PRId64,
                                    version, newest),
                          "upgrade this collector");
    for (; version >= 0 && version < newest; version++) {
        TRY(error_wrap(db_script(transaction, migrations[version]),
                       "migrating to schema version %" PRId64, version + 1));
        TRY(db_execute(transaction, "INSERT INTO migration VALUES ($1)",
                       DB_ARGS(DB_NUMBER(version + 1))));
    }
    return db_commit(transaction);
}
