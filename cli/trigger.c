/* trigger: captures that wait across the fleet for a condition. */
#include <inttypes.h>
#include <string.h>

#include "cli/connection.h"
#include "cli/pausing.h"
#include "lib/base/selector.h"
#include "lib/base/text.h"
#include "lib/spec/standing.h"

enum { DEFAULT_FIRINGS_SHOWN = 10 };

static const OptionSpec rule_options[] = {
    {"fleet-limit", "N", "take at most N captures over all hosts in any --fleet-window"},
    {"fleet-window", "D",
     "the time for which --fleet-limit holds (default " DEFAULT_FLEET_WINDOW ")"},
    {"expires", "D", "disarm after this long (default: never)"},
    {"webhook", "URL", "post each capture there as JSON"},
    {"label", "KEY=VALUE", "add a label to the captures", .repeats = true},
    {0},
};

static const OptionSpec show_options[] = {
    {"limit", "N", "show at most N captures, and N suppressed firings; 0 for 100 (default 10)"},
    {0},
};

static Error *call_trigger(const Invocation *invocation, const char *method, json_t *body,
                           json_t **ret)
{
    g_autofree char *path = NULL;
    TRY(command_path(invocation, "triggers", "trigger:", "", &path));
    return connection_call(invocation, method, path, json_incref(body), ret);
}

static char *describe_state(const json_t *trigger)
{
    if (!json_get_text(trigger, "expires_at"))
        return g_strdup("is set until it is removed");
    g_autofree char *end =
        table_format_cell(CELL_TIME, json_object_get(trigger, "expires_at"), NULL);
    bool expired = g_strcmp0(json_get_text(trigger, "state"), "expired") == 0;
    return g_strconcat(expired ? "expired at " : "is set until ", end, NULL);
}

/* Checked here too, so that misuse shows without a collector. */
static Error *describe_request(Options *options, json_t **ret)
{
    g_autoptr(json_t) body = options_to_json(options, OPTION_GROUPS(standing_options));
    g_autoptr(json_t) given = options_to_json(options, OPTION_GROUPS(spec_options));
    g_autoptr(json_t) labels = json_object();
    g_autoptr(CaptureSpec) spec = NULL;
    g_autoptr(Selector) selector = NULL;
    int64_t fleet_limit = 0;
    TRY(standing_spec_parse(options_argument(options, 1), options, &spec));
    TRY(selector_parse(options_argument(options, 2), &selector));
    TRY(options_labels(options, "label", labels));
    TRY(options_integer(options, "fleet-limit", 1, MAX_FLEET_LIMIT, &fleet_limit));
    json_object_update_new(
        body, json_pack("{ss so sO sO so so so so}", "kind", spec->kind->name, "selector",
                        json_text(options_argument(options, 2)), "options", given, "labels", labels,
                        "fleet_limit", fleet_limit ? json_integer(fleet_limit) : json_null(),
                        "fleet_window", json_text(options_text(options, "fleet-window")), "expires",
                        json_text(options_text(options, "expires")), "webhook",
                        json_text(options_text(options, "webhook"))));
    TRY(standing_limits_parse(body, &(StandingLimits){0}));
    *ret = g_steal_pointer(&body);
    return NULL;
}

static Error *set_trigger(Invocation *invocation)
{
    g_autoptr(json_t) body = NULL;
    TRY(describe_request(invocation->options, &body));
    g_autoptr(json_t) job = json_pack("{sO sO so}", "kind", json_object_get(body, "kind"),
                                      "selector", json_object_get(body, "selector"), "options",
                                      standing_plain_settings(json_object_get(body, "options")));
    TRY(pausing_confirm_standing(invocation, job));
    g_autoptr(json_t) trigger = NULL;
    TRY(call_trigger(invocation, "PUT", body, &trigger));
    g_autofree char *state = describe_state(trigger);
    const char *name = json_get_text_or(trigger, "name", "");
    command_confirm(invocation, trigger,
                    "Trigger %s %s; 'fleetprof trigger show %s' says where it is armed", name,
                    state, name);
    return NULL;
}

static Error *remove_trigger(Invocation *invocation)
{
    g_autoptr(json_t) answer = NULL;
    TRY(call_trigger(invocation, "DELETE", NULL, &answer));
    command_confirm(invocation, answer, "Removed the trigger %s; its captures stay",
                    json_get_text_or(answer, "removed", ""));
    return NULL;
}

static bool is_in_state(const json_t *row, const char *state)
{
    return g_strcmp0(json_get_text(row, "state"), state) == 0;
}

/* Adds what a table needs as text or numbers. */
static void summarise(json_t *trigger)
{
    const json_t *when = json_object_get(trigger, "when");
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 0; json_nth_text(when, i); i++)
        g_string_append_printf(text, "%s%s", i ? " or " : "", json_nth_text(when, i));
    json_object_set_new(trigger, "when", json_text(text->str));

    int armed = 0, failing = 0;
    const json_t *failure = NULL;
    size_t index;
    json_t *target;
    json_array_foreach (json_object_get(trigger, "targets"), index, target) {
        armed += is_in_state(target, "armed");
        failing += is_in_state(target, "failed");
        failure = failure ?: (is_in_state(target, "failed") ? target : NULL);
    }
    json_object_update_new(trigger, json_pack("{si si si}", "processes", (int)index, "armed", armed,
                                              "failing", failing));
    if (failure)
        json_object_set_new(trigger, "failure",
                            json_sprintf("%s: %s", json_get_text_or(failure, "host", ""),
                                         json_get_text_or(failure, "reason", "")));
    if (json_get_integer(trigger, "fleet_limit"))
        json_object_set_new(trigger, "fleet_limit",
                            json_sprintf("%" PRId64 " in %s",
                                         json_get_integer(trigger, "fleet_limit"),
                                         json_get_text_or(trigger, "fleet_window", "")));
}

static Error *list_triggers(Invocation *invocation)
{
    g_autoptr(HttpClient) client = NULL;
    g_autoptr(json_t) query = json_object();
    g_autoptr(json_t) list = NULL;
    TRY(connection_open(invocation, &client));
    TRY(connection_fetch_list(client, "/triggers", "triggers", query, 0, &list));
    const json_t *triggers = json_object_get(list, "triggers");
    for (size_t i = 0; i < json_array_size(triggers) && !wants_json(invocation); i++)
        summarise(json_array_get(triggers, i));
    command_print(invocation, list);
    return NULL;
}

static void print_heading(json_t *trigger)
{
    static const Column facts[] = {
        {"Kind", "kind"},
        {"Selector", "selector"},
        {"When", "when"},
        {"Settings", "settings"},
        {"Labels", "labels"},
        {"Fleet limit", "fleet_limit"},
        {"Webhook", "webhook"},
        {"Set by", "set_by"},
        {"Set at", "set_at", CELL_TIME},
        {"Fired", "fired", CELL_NUMBER},
        {"Suppressed", "suppressed", CELL_NUMBER},
        {0},
    };
    g_autofree char *state = describe_state(trigger);
    text_print_line(stdout, "Trigger %s %s", json_get_text_or(trigger, "name", ""), state);
    summarise(trigger);
    json_object_del(json_object_get(trigger, "settings"), "stop-on");
    json_object_del(json_object_get(trigger, "settings"), "start-on");
    print_facts(facts, trigger);
    putchar('\n');
}

static const Column firing_columns[] = {
    {"FIRED", "at", CELL_TIME},
    {"HOST", "host"},
    {"PID", "pid"},
    {"CAUSE", "cause"},
    {"STATE", "state"},
    {"CAPTURE", "capture", .optional = true},
    {"WEBHOOK", "delivery", .optional = true},
    {"WHY", "reason", .optional = true},
    {"WEBHOOK ERROR", "delivery_error", .optional = true},
    {0},
};

static void keep_latest(json_t *firings, int64_t limit)
{
    int64_t seen[2] = {0};
    for (size_t i = 0; limit && i < json_array_size(firings);)
        if (++seen[is_in_state(json_array_get(firings, i), "suppressed")] > limit)
            json_array_remove(firings, i);
        else
            i++;
}

static Error *show_trigger(Invocation *invocation)
{
    int64_t limit = DEFAULT_FIRINGS_SHOWN;
    TRY(options_integer(invocation->options, "limit", 0, INT32_MAX, &limit));
    g_autoptr(json_t) trigger = NULL;
    TRY(call_trigger(invocation, "GET", NULL, &trigger));
    json_t *firings = json_object_get(trigger, "firings"), *firing;
    keep_latest(firings, limit);
    bool as_text = wants_text(invocation);
    if (as_text)
        print_heading(trigger);
    command_print(invocation, trigger);
    if (!as_text)
        return NULL;

    size_t index;
    json_array_foreach (firings, index, firing) {
        g_autofree char *cause = trigger_word_cause(firing);
        json_object_set_new(firing, "cause", json_text(cause));
    }
    putchar('\n');
    table_print_text(stdout, &(Table){"firings", firing_columns, "It has not fired."}, trigger);
    return NULL;
}

static const Column trigger_columns[] = {
    {"NAME", "name"},
    {"STATE", "state"},
    {"KIND", "kind"},
    {"SELECTOR", "selector"},
    {"WHEN", "when"},
    {NULL, "processes", CELL_NUMBER},
    {"ARMED", "armed", CELL_NUMBER},
    {"FAILING", "failing", CELL_NUMBER},
    {"FIRED", "fired", CELL_NUMBER},
    {"SUPPRESSED", "suppressed", CELL_NUMBER},
    {"FLEET LIMIT", "fleet_limit", .optional = true},
    {"LAST FIRED", "last_fired_at", CELL_TIME, .optional = true},
    {"EXPIRES", "expires_at", CELL_TIME, .optional = true},
    {"FIRST FAILURE", "failure", .optional = true},
    {0},
};

static const Column target_columns[] = {
    {"HOST", "host"},
    {"PID", "pid"},
    {"SERVICE", "service"},
    {"STATE", "state"},
    {"FIRED", "fired", CELL_NUMBER},
    {"SUPPRESSED", "suppressed", CELL_NUMBER},
    {"WHY", "reason", .optional = true},
    {0},
};

const Command trigger_commands[] = {
    {"trigger set", "NAME KIND SELECTOR --when CONDITION", 3, 3,
     "Keep the seconds before trouble, on every match",
     .details = "Agents arm it on each process that matches, now or later, and keep it armed\n"
                "while the collector is down. Captures get the label trigger=NAME, and --count is\n"
                "for each process. Setting a name again replaces that trigger; its counts go on\n"
                "unless it had expired, or the kind or the conditions change. A heap or dump\n"
                "trigger always asks, or needs --yes.\n"
                "\n"
                "Conditions: cpu>80%, rss>2G, host-cpu>90%, host-memory>50G,\n"
                "counter:PROVIDER/NAME>N, gc-pause>200ms, gen2-gc, request>2s, request:/api/*>2s,\n"
                "exception:REGEX, log:REGEX, event:PROVIDER/NAME, exit!=0, crash. Quote them for\n"
                "the shell.\n",
     .examples =
         "fleetprof trigger set hot cpu service=orders --when 'cpu>80%' --expires 12h\n"
         "fleetprof trigger set slow timeline '{}' --when 'request>2s' --when 'gc-pause>200ms' "
         "--fleet-limit 3\n"
         "fleetprof trigger set big heap service=orders --when 'rss>2G' --webhook \"$HOOK\" --yes",
     .options = OPTION_GROUPS(standing_options, rule_options, spec_options, pausing_options),
     .run = set_trigger},
    {"trigger list", "", 0, 0, "List triggers",
     .table = &(Table){"triggers", trigger_columns, "No triggers."}, .run = list_triggers},
    {"trigger show", "NAME", 1, 1, "Show where a trigger is armed, and when it fired",
     .options = OPTION_GROUPS(show_options),
     .table = &(Table){"targets", target_columns, "It is armed on no process."},
     .run = show_trigger},
    {"trigger rm", "NAME", 1, 1, "Disarm and remove a trigger", .run = remove_trigger},
    {0},
};
