/* hosts and ps. */
#include "cli/connection.h"

static Error *list_hosts(Invocation *invocation)
{
    g_autoptr(json_t) query = json_object();
    TRY(query_add_selector(query, invocation->options));
    return connection_print_list(invocation, "/hosts", query, 0);
}

static Error *revoke_host(Invocation *invocation)
{
    return connection_revoke(invocation, "hosts", "host");
}

static const OptionSpec ps_options[] = {{"all", NULL, "list native processes too"}, {0}};

static void word_triggers(json_t *process)
{
    g_autoptr(GString) text = g_string_new(NULL);
    size_t index;
    json_t *trigger;
    json_array_foreach (json_object_get(process, "triggers"), index, trigger) {
        const char *reason = json_get_text(trigger, "reason");
        g_string_append_printf(
            text, "%s%s (%s%s%s)", index ? ", " : "", json_get_text_or(trigger, "name", ""),
            json_get_text_or(trigger, "state", ""), reason ? ": " : "", reason ?: "");
    }
    json_object_set_new(process, "triggers", json_text(text->len ? text->str : NULL));
}

static Error *list_processes(Invocation *invocation)
{
    g_autoptr(json_t) query = options_to_json(invocation->options, OPTION_GROUPS(ps_options));
    TRY(query_add_selector(query, invocation->options));
    g_autoptr(HttpClient) client = NULL;
    g_autoptr(json_t) list = NULL;
    TRY(connection_open(invocation, &client));
    TRY(connection_fetch_list(client, "/processes", "processes", query, 0, &list));
    const json_t *processes = json_object_get(list, "processes");
    for (size_t i = 0; i < json_array_size(processes) && !wants_json(invocation); i++)
        word_triggers(json_array_get(processes, i));
    command_print(invocation, list);
    return NULL;
}

static const Column host_columns[] = {
    {"HOST", "name"},
    {"STATE", "state"},
    {".NET", "dotnet_processes", CELL_NUMBER},
    {"AGENT", "agent_version"},
    {"LAST SEEN", "last_seen_at", CELL_TIME},
    {"LABELS", "labels", CELL_LABELS},
    {0},
};

static const Column process_columns[] = {
    {"HOST", "host"},
    {"PID", "pid"},
    {"SERVICE", "labels.service"},
    {"VERSION", "labels.version"},
    {"RUNTIME", "labels.runtime"},
    {"PROCESS", "labels.process"},
    {"CONTAINER", "labels.container", .optional = true},
    {"POD", "labels.pod", .optional = true},
    {"UNIT", "labels.unit", .optional = true},
    {"PROBLEM", "problem", .optional = true},
    {NULL, "labels", CELL_LABELS},
    {"TRIGGERS", "triggers", .optional = true},
    {0},
};

const Command fleet_commands[] = {
    {"hosts", "[SELECTOR]", 0, 1, "List enrolled hosts",
     .examples = "fleetprof hosts 'host=~web-.*'",
     .table = &(Table){"hosts", host_columns, "No hosts match."}, .run = list_hosts},
    {"hosts revoke", "NAME", 1, 1, "Cut off one enrolled agent",
     .details = "It can come back only with a join token that is made afterwards.\n",
     .run = revoke_host},
    {"ps", "[SELECTOR]", 0, 1, "List the .NET processes of online hosts",
     .examples = "fleetprof ps service=orders", .options = OPTION_GROUPS(ps_options),
     .table = &(Table){"processes", process_columns, "No processes match."}, .run = list_processes},
    {0},
};
