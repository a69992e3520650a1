/* config: schedules, triggers, presets and retention as one YAML file. */
#include "cli/consent.h"
#include "cli/yaml_json.h"
#include "lib/base/text.h"

static const OptionSpec apply_options[] = {
    {"prune", NULL, "remove what the file's sections do not name"},
    {"yes", NULL, "do not ask before deleting stored data, or arranging to pause processes", 'y'},
    {"dry-run", NULL, "only say what would change"},
    {0},
};

static const Table change_table = {
    "changes",
    (const Column[]){{"SECTION", "section"}, {"NAME", "name"}, {"CHANGE", "change"}, {0}},
    "Nothing differs.",
};

static void warn_of_webhooks(json_t *configuration)
{
    const char *section, *name;
    json_t *entries, *entry;
    json_object_foreach (configuration, section, entries)
        json_object_foreach (entries, name, entry)
            if (json_object_get(entry, "webhook"))
                print_note("warning: %s.%s has a webhook, whose URL may be a secret", section,
                           name);
}

static Error *export_configuration(Invocation *invocation)
{
    g_autoptr(json_t) configuration = NULL;
    g_autoptr(OutputFile) output = NULL;
    TRY(connection_call(invocation, "GET", "/config", NULL, &configuration));
    warn_of_webhooks(configuration);
    const char *path = options_text(invocation->options, "output");
    if (wants_json(invocation) && path)
        return error_new(ERROR_MISUSE, "--json goes to stdout, and takes no -o");
    if (wants_json(invocation)) {
        print_json(configuration);
        return NULL;
    }
    TRY(output_open(path ?: "-", &output));
    return yaml_write(output->stream, configuration) ?: output_commit(output);
}

static Error *read_configuration(const char *path, json_t **ret)
{
    g_autofree char *text = NULL;
    size_t size = 0;
    TRY(file_read(g_str_equal(path, "-") ? "/dev/stdin" : path, MAX_YAML_BYTES, &text, &size));
    g_autoptr(json_t) configuration = NULL;
    TRY(error_wrap(yaml_read(text, size, &configuration), "%s", path));
    if (json_object_size(configuration) == 0)
        return error_hint(error_new(ERROR_MISUSE,
                                    "%s has none of the sections presets, schedules, triggers and "
                                    "retention",
                                    path),
                          "'fleetprof config export' shows the form");
    *ret = g_steal_pointer(&configuration);
    return NULL;
}

static Error *send_configuration(const Invocation *invocation, const json_t *configuration,
                                 const char *flag, json_t **ret)
{
    g_autoptr(HttpClient) client = NULL;
    g_autoptr(json_t) query = flag ? json_pack("{ss}", flag, "true") : json_object();
    if (options_has(invocation->options, "prune"))
        json_object_set_new(query, "prune", json_string("true"));
    TRY(connection_open(invocation, &client));
    HttpRequest call = {"PUT", "/config", query, configuration, .patience_s = RETENTION_PATIENCE_S};
    return http_send(client, &call, ret);
}

/* Returns whether there is anything to agree to. */
static bool print_stakes(FILE *out, const json_t *plan)
{
    g_autofree char *deletes = deletions_format(json_object_get(plan, "deletes"));
    if (deletes)
        deletions_preview(out, json_object_get(plan, "deletes"));
    bool pauses = false;
    size_t index;
    json_t *change;
    json_array_foreach (json_object_get(plan, "changes"), index, change) {
        if (json_get_flag(change, "pauses"))
            text_print_line(out, "%s.%s would pause the processes that it captures.",
                            json_get_text(change, "section"), json_get_text(change, "name"));
        pauses |= json_get_flag(change, "pauses");
    }
    return deletes || pauses;
}

static Error *apply_configuration(Invocation *invocation)
{
    const char *path = options_argument(invocation->options, 0);
    g_autoptr(json_t) configuration = NULL, plan = NULL, done = NULL;
    TRY(read_configuration(path, &configuration));
    TRY(error_wrap(send_configuration(invocation, configuration, "dry-run", &plan),
                   "nothing was changed"));
    if (options_has(invocation->options, "dry-run")) {
        command_print(invocation, plan);
        print_stakes(stderr, plan);
        return NULL;
    }
    bool has_stakes = print_stakes(stderr, plan);
    if (has_stakes)
        TRY(consent_ask(invocation));
    bool confirmed = has_stakes || options_has(invocation->options, "yes");
    TRY(send_configuration(invocation, configuration, confirmed ? "yes" : NULL, &done));
    command_print(invocation, done);
    return NULL;
}

const Command configuration_commands[] = {
    {"config export", "", .summary = "Print the presets, schedules, triggers and retention as YAML",
     .examples = "fleetprof config export -o fleet.yaml", .options = OPTION_GROUPS(output_options),
     .run = export_configuration},
    {"config apply", "FILE", 1, 1, "Make the fleet's configuration that of a YAML file",
     "All of it is applied, or none. What is already so is left alone.\n",
     "fleetprof config apply fleet.yaml --dry-run\nfleetprof config apply fleet.yaml --prune --yes",
     OPTION_GROUPS(apply_options), .table = &change_table, .run = apply_configuration},
    {0},
};
