/* schedule: captures that repeat. */
#include "cli/job.h"
#include "cli/pausing.h"
#include "lib/base/text.h"
#include "lib/spec/cadence.h"
#include "lib/spec/continuous.h"
#include "lib/spec/spec.h"
#include "lib/views/criteria.h"
#include "lib/views/stored.h"

enum { DEFAULT_RUNS_SHOWN = 10, MAX_HOSTS_SHOWN = 8 };

static const OptionSpec timing_options[] = {
    {"every", "D", "run now, and then at this interval"},
    {"cron", "SPEC", "run at these times: minute hour day month weekday, or @daily"},
    {"timezone", "ZONE", "where the cron times hold, like Europe/Berlin (default UTC)"},
    {"jitter", "D", "spread starts over this long (default: a tenth of the interval, up to 30s)"},
    {"continuous", NULL, "sample all the time at a low rate, into a profile for each minute"},
    {"budget", "PERCENT",
     "most that --continuous may cost each process (default " DEFAULT_BUDGET ")"},
    {0},
};

static const OptionSpec target_options[] = {
    {"max-targets", "N", "capture at most N of the matches in a run; they take turns"},
    {"parallel", "N", "capture at most N at a time (default: all; heap, dump: one of a service)"},
    {"label", "KEY=VALUE", "add a label to the captures", .repeats = true},
    {0},
};

static const OptionSpec watch_options[] = {
    {"watch", "SOURCE", "after each run, look for regressions against this, or previous-version"},
    {"webhook", "URL", "post each regression there as JSON"},
    {0},
};

static const OptionSpec show_options[] = {
    {"limit", "N", "show at most N runs; 0 for all that are kept (default 10)"}, {0}};

static Error *call_schedule(const Invocation *invocation, const char *method, const char *suffix,
                            json_t *body, json_t **ret)
{
    g_autofree char *path = NULL;
    TRY(command_path(invocation, "schedules", "schedule:", suffix, &path));
    return connection_call(invocation, method, path, json_incref(body), ret);
}

static char *describe_state(const json_t *schedule)
{
    if (json_get_text(schedule, "paused_reason"))
        return g_strconcat("is paused: ", json_get_text(schedule, "paused_reason"), NULL);
    if (json_get_flag(schedule, "continuous"))
        return g_strdup("runs continuously");
    g_autofree char *next =
        table_format_cell(CELL_TIME, json_object_get(schedule, "next_run_at"), NULL);
    return g_strconcat("runs next at ", next, NULL);
}

static Error *change_schedule(const Invocation *invocation, const char *method, const char *suffix,
                              json_t *body)
{
    g_autoptr(json_t) schedule = NULL;
    TRY(call_schedule(invocation, method, suffix, body, &schedule));
    g_autofree char *state = describe_state(schedule);
    command_confirm(invocation, schedule, "Schedule %s %s", json_get_text_or(schedule, "name", ""),
                    state);
    return NULL;
}

/* So that misuse shows without a collector. Which time zones exist is for that to say. */
static Error *check_timing(json_t *body)
{
    bool continuous = false;
    TRY(continuous_check_schedule(body, &continuous));
    if (continuous)
        return NULL;
    g_autoptr(json_t) timing = json_copy(body);
    g_autoptr(Cadence) cadence = NULL;
    json_object_del(timing, "timezone");
    return cadence_parse(timing, &cadence);
}

static Error *set_schedule(Invocation *invocation)
{
    const Options *options = invocation->options;
    g_autoptr(json_t) body = NULL;
    TRY(job_describe(options, 1, &body));
    g_autoptr(json_t) job = json_copy(body);
    FOR_EACH_SPEC (spec, OPTION_GROUPS(timing_options, watch_options))
        if (options_has(options, spec->name))
            json_object_set_new(body, spec->name,
                                spec->value_name ? json_text(options_text(options, spec->name))
                                                 : json_true());
    json_object_set_new(body, "criteria",
                        options_to_json(options, OPTION_GROUPS(criteria_options)));
    TRY(check_timing(body));

    const char *watch = options_text(options, "watch");
    if (watch && source_is_stored(watch)) {
        g_autofree char *pinned = NULL;
        TRY(error_wrap(stored_source_pin(watch, &pinned), "--watch"));
        json_object_set_new(body, "watch", json_text(pinned));
    }
    if (kind_find(json_get_text(job, "kind"))->loads_code)
        print_note("note: " COUNTING_NOTICE);
    TRY(pausing_confirm(invocation, job, " in every run"));
    return change_schedule(invocation, "PUT", "", body);
}

static Error *pause_schedule(Invocation *invocation)
{
    return change_schedule(invocation, "POST", "/pause", NULL);
}

static Error *resume_schedule(Invocation *invocation)
{
    return change_schedule(invocation, "POST", "/resume", NULL);
}

static Error *remove_schedule(Invocation *invocation)
{
    g_autoptr(json_t) answer = NULL;
    TRY(call_schedule(invocation, "DELETE", "", NULL, &answer));
    command_confirm(invocation, answer, "Removed the schedule %s; its captures and findings stay",
                    json_get_text_or(answer, "removed", ""));
    return NULL;
}

static Error *list_schedules(Invocation *invocation)
{
    g_autoptr(json_t) query = json_object();
    return connection_print_list(invocation, "/schedules", query, 0);
}

static void print_verdict(const json_t *verdict)
{
    const char *comparison = json_get_text(verdict, "comparison");
    text_print_line(stdout, "Watch: %s%s%s", json_get_text_or(verdict, "gate", ""),
                    comparison ? ", " : "", comparison ?: "");
    print_facts((Column[]){{"Checked", "checked_at", CELL_TIME}, {"Reason", "reason"}, {0}},
                verdict);
    const json_t *warnings = json_object_get(verdict, "warnings");
    const char *reason = json_get_text(verdict, "reason");
    for (size_t i = 0; json_nth_text(warnings, i); i++)
        if (!reason || !g_str_has_suffix(json_nth_text(warnings, i), reason))
            text_print_line(stdout, "  %-12s %s", "Warning", json_nth_text(warnings, i));
    print_facts((Column[]){{"Finding", "finding"}, {"Reproduce", "command"}, {0}}, verdict);
    putchar('\n');
}

static void print_heading(json_t *schedule)
{
    static const Column facts[] = {
        {"Kind", "kind"},
        {"Selector", "selector"},
        {"Settings", "settings"},
        {"Labels", "labels"},
        {"Every", "every"},
        {"Cron", "cron"},
        {"Time zone", "timezone"},
        {"Jitter", "jitter"},
        {"Max targets", "max_targets"},
        {"Parallel", "parallel"},
        {"Budget", "budget"},
        {"Watch", "watch"},
        {"Criteria", "criteria"},
        {"Webhook", "webhook"},
        {"Set by", "set_by"},
        {"Set at", "set_at", CELL_TIME},
        {0},
    };
    g_autofree char *state = describe_state(schedule);
    text_print_line(stdout, "Schedule %s %s", json_get_text_or(schedule, "name", ""), state);
    if (json_get_flag(schedule, "continuous")) {
        json_object_del(schedule, "timezone");
        json_object_del(schedule, "jitter");
    }
    print_facts(facts, schedule);
    putchar('\n');

    const json_t *verdicts = json_object_get(schedule, "verdicts");
    if (json_get_text(schedule, "watch") && json_array_size(verdicts) == 0)
        puts("Watch: no run has been judged yet\n");
    for (size_t i = 0; i < json_array_size(verdicts); i++)
        print_verdict(json_array_get(verdicts, i));
}

static void join_offline_hosts(json_t *run, size_t most)
{
    const json_t *hosts = json_object_get(run, "offline");
    size_t count = json_array_size(hosts);
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; i < MIN(count, most); i++)
        g_string_append_printf(text, "%s%s", i ? " " : "", json_nth_text(hosts, i));
    if (count > most)
        g_string_append_printf(text, " and %zu more", count - most);
    json_object_set_new(run, "offline", json_text(text->str));
}

static const Column follower_columns[] = {
    {"HOST", "host"},
    {"PID", "pid"},
    {"SERVICE", "service"},
    {"STATE", "state"},
    {"ENGINE", "engine"},
    {"HZ", "rate_hz", CELL_NUMBER, .optional = true},
    {"BURST", "burst_ms", CELL_MILLISECONDS, .optional = true},
    {"COST %", "cost_percent"},
    {"PROFILES", "profiles", CELL_NUMBER},
    {"WHY", "reason", .optional = true},
    {0},
};

static Error *show_schedule(Invocation *invocation)
{
    int64_t limit = DEFAULT_RUNS_SHOWN;
    TRY(options_integer(invocation->options, "limit", 0, INT32_MAX, &limit));
    g_autoptr(json_t) schedule = NULL;
    TRY(call_schedule(invocation, "GET", "", NULL, &schedule));
    json_t *runs = json_object_get(schedule, "runs");
    while (limit && (int64_t)json_array_size(runs) > limit)
        json_array_remove(runs, json_array_size(runs) - 1);

    for (size_t i = 0; i < json_array_size(runs) && !wants_json(invocation); i++)
        join_offline_hosts(json_array_get(runs, i),
                           wants_csv(invocation) ? SIZE_MAX : MAX_HOSTS_SHOWN);
    if (wants_text(invocation))
        print_heading(schedule);
    Command command = *invocation->command;
    static const Table followers = {"targets", follower_columns, "No process is being profiled."};
    if (json_get_flag(schedule, "continuous"))
        command.table = &followers;
    command_print(&(Invocation){&command, invocation->options}, schedule);
    return NULL;
}

static const Column schedule_columns[] = {
    {"NAME", "name"},
    {"STATE", "state"},
    {"KIND", "kind"},
    {"SELECTOR", "selector"},
    {"EVERY", "every", .optional = true},
    {"CRON", "cron", .optional = true},
    {"BUDGET", "budget", .optional = true},
    {"ZONE", "timezone"},
    {"NEXT RUN", "next_run_at", CELL_TIME},
    {"LAST RUN", "last_run_state"},
    {"WATCH", "watch", .optional = true},
    {"PAUSED", "paused_reason", .optional = true},
    {0},
};

static const Column run_columns[] = {
    {"STARTED", "started_at", CELL_TIME},
    {NULL, "due_at", CELL_TIME},
    {"JOB", "job"},
    {"STATE", "state"},
    {"MATCHED", "matched", CELL_NUMBER},
    {"TARGETS", "targets", CELL_NUMBER},
    {"DONE", "done", CELL_NUMBER},
    {"FAILED", "failed", CELL_NUMBER},
    {"SKIPPED", "skipped", CELL_NUMBER},
    {"OFFLINE", "offline"},
    {"NOTE", "note", .optional = true},
    {"ERROR", "error", .optional = true},
    {0},
};

const Command schedule_commands[] = {
    {"schedule set", "NAME KIND SELECTOR (--every D | --cron SPEC | --continuous)", 3, 3,
     "Capture again and again, and watch for regressions",
     .details = "The selector is resolved at each run, and captures get the label schedule=NAME.\n"
                "Setting a name again replaces that schedule. The thresholds are for --watch.\n"
                "With --continuous, KIND is cpu or wall, --rate is 19 by default, and --duration\n"
                "is the length of each profile. The agent lowers the rate to stay within\n"
                "--budget, a share of the process's CPU time, or of one core where it uses less.\n",
     .examples = "fleetprof schedule set always cpu '{}' --continuous\n"
                 "fleetprof schedule set orders cpu service=orders --every 10m --max-targets 5\n"
                 "fleetprof schedule set noon cpu '{}' --cron '0 12 * * mon-fri' --timezone "
                 "Europe/Berlin\n"
                 "fleetprof schedule set releases cpu service=orders --every 15m --watch "
                 "previous-version --webhook \"$HOOK\"",
     .options = OPTION_GROUPS(timing_options, spec_options, target_options, pausing_options,
                              watch_options, criteria_options),
     .run = set_schedule},
    {"schedule list", "", 0, 0, "List schedules",
     .table = &(Table){"schedules", schedule_columns, "No schedules."}, .run = list_schedules},
    {"schedule show", "NAME", 1, 1, "Show a schedule, its latest runs and what its watch says",
     .details =
         "SKIPPED counts the times that came due while that run was still going.\n"
         "For a continuous schedule it lists the processes, and what profiling costs each.\n",
     .options = OPTION_GROUPS(show_options), .table = &(Table){"runs", run_columns, "No runs yet."},
     .run = show_schedule},
    {"schedule pause", "NAME", 1, 1, "Pause a schedule, and stop its running job",
     .run = pause_schedule},
    {"schedule resume", "NAME", 1, 1, "Resume a paused schedule", .run = resume_schedule},
    {"schedule rm", "NAME", 1, 1, "Remove a schedule, and stop its running job",
     .run = remove_schedule},
    {0},
};
