/* findings: the regressions that watching schedules found. */
#include "cli/connection.h"

static const OptionSpec finding_options[] = {
    {"schedule", "NAME", "only this schedule's"},
    {"since", "TIME", "leave out earlier ones"},
    {"limit", "N", "show at most N; 0 for all (default 25)"},
    {0},
};

static Error *list_findings(Invocation *invocation)
{
    const Options *options = invocation->options;
    int64_t limit = 25;
    TRY(options_integer(options, "limit", 0, INT32_MAX, &limit));
    g_autoptr(json_t) query = json_object();
    TRY(query_add_time(query, options, "since"));
    if (options_has(options, "schedule"))
        json_object_set_new(query, "schedule", json_text(options_text(options, "schedule")));
    return connection_print_list(invocation, "/findings", query, limit);
}

static const Column finding_columns[] = {
    {"ID", "id"},
    {"FOUND", "found_at", CELL_TIME},
    {"SCHEDULE", "schedule"},
    {"COMPARISON", "comparison"},
    {"METHODS", "regressed", CELL_NUMBER},
    {"WORST", "name"},
    {"CLEARED", "cleared_at", CELL_TIME, .optional = true},
    {"WEBHOOK", "delivery", .optional = true},
    {"WEBHOOK ERROR", "delivery_error", .optional = true},
    {"REPRODUCE", "command"},
    {0},
};

const Command finding_commands[] = {
    {"findings", "", 0, 0, "List the regressions that watching schedules found, newest first",
     .examples = "fleetprof findings --schedule releases --since 7d",
     .options = OPTION_GROUPS(finding_options),
     .table = &(Table){"findings", finding_columns, "No findings."}, .run = list_findings},
    {0},
};
