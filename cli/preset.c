#include "cli/preset.h"

#include <string.h>

#include "cli/connection.h"
#include "lib/base/terminal.h"
#include "lib/spec/preset.h"
#include "lib/spec/spec.h"

/* -1 when the command has none. */
static int find_kind_argument(const Command *command)
{
    g_auto(GStrv) words = g_strsplit(command->arguments, " ", 0);
    for (int i = 0; words[i]; i++)
        if (strcmp(words[i], "KIND") == 0)
            return i;
    return -1;
}

static Error *fetch_preset(const Invocation *invocation, const char *name, json_t **ret)
{
    g_autoptr(HttpClient) client = NULL;
    g_autoptr(Error) no_collector = connection_open(invocation, &client);
    if (no_collector || !g_ascii_isalnum(*name) || strchr(name, '/'))
        return preset_unknown(name);
    g_autofree char *path = http_path("presets", name, "");
    g_autoptr(Error) error = http_call(client, "GET", path, NULL, ret);
    if (error && error->code == ERROR_NOT_FOUND)
        return preset_unknown(name);
    return error_wrap(g_steal_pointer(&error), "'%s' is no kind of capture; looking for a preset",
                      name);
}

Error *preset_expand(const Invocation *invocation)
{
    int index = find_kind_argument(invocation->command);
    const char *name = index < 0 ? NULL : options_argument(invocation->options, index);
    if (!name || kind_find(name))
        return NULL;
    g_autoptr(json_t) preset = preset_find_built_in(name);
    if (!preset)
        TRY(fetch_preset(invocation, name, &preset));
    if (options_find(invocation->command->options, "when")) /* a trigger has no duration */
        json_object_del(json_object_get(preset, "options"), "duration");
    TRY(preset_apply(preset, invocation->options));
    void **argument = &invocation->options->arguments->pdata[index];
    g_free(*argument);
    *argument = g_strdup(json_get_text_or(preset, "kind", ""));
    return NULL;
}

void preset_print_help(const Command *command)
{
    if (find_kind_argument(command) < 0 && !g_str_has_prefix(command->name, "preset "))
        return;
    puts("\nA preset can stand for KIND. The built-in ones are named for symptoms:");
    g_autoptr(json_t) presets = presets_built_in();
    size_t index;
    json_t *preset;
    json_array_foreach (presets, index, preset) {
        const char *duration = json_get_text(json_object_get(preset, "options"), "duration");
        g_autofree char *text =
            g_strdup_printf("%s (%s%s%s)", json_get_text(preset, "description"),
                            json_get_text(preset, "kind"), duration ? " for " : "", duration ?: "");
        g_autofree char *lead = g_strdup_printf("  %-16s ", json_get_text(preset, "name"));
        terminal_print_wrapped(stdout, lead, text);
    }
}

static Error *set_preset(Invocation *invocation)
{
    const Options *options = invocation->options;
    const char *kind = options_argument(options, 1);
    g_autofree char *path = NULL;
    g_autoptr(json_t) preset = NULL;
    TRY(command_path(invocation, "presets", "", "", &path));
    TRY(preset_check(options_argument(options, 0), kind, options));
    json_t *body = json_pack("{ss so so}", "kind", kind, "options",
                             options_to_json(options, OPTION_GROUPS(spec_options)), "description",
                             json_text(options_text(options, "description")));
    TRY(connection_call(invocation, "PUT", path, body, &preset));
    const char *name = json_get_text_or(preset, "name", "");
    command_confirm(invocation, preset,
                    "Saved the preset %s; use it as in 'fleetprof capture %s SELECTOR'", name,
                    name);
    return NULL;
}

static Error *list_presets(Invocation *invocation)
{
    g_autoptr(HttpClient) client = NULL;
    g_autoptr(Error) no_collector = connection_open(invocation, &client);
    g_autoptr(json_t) query = json_object();
    if (!no_collector)
        return connection_print_list(invocation, "/presets", query, 0);
    g_autoptr(json_t) list =
        json_pack("{so s[o]}", "presets", presets_built_in(), "warnings",
                  json_sprintf("these are only the built-in presets: %s", no_collector->message));
    command_print(invocation, list);
    return NULL;
}

static Error *remove_preset(Invocation *invocation)
{
    g_autofree char *path = NULL;
    g_autoptr(json_t) answer = NULL;
    TRY(command_path(invocation, "presets", "", "", &path));
    TRY(connection_call(invocation, "DELETE", path, NULL, &answer));
    command_confirm(invocation, answer, "Removed the preset %s",
                    json_get_text_or(answer, "removed", ""));
    return NULL;
}

static const OptionSpec set_options[] = {{"description", "TEXT", "what it is for"}, {0}};

static const Column preset_columns[] = {
    {"NAME", "name"},
    {"KIND", "kind"},
    {"OPTIONS", "options", CELL_LABELS},
    {"SET BY", "set_by", .optional = true},
    {"DESCRIPTION", "description"},
    {0},
};

const Command preset_commands[] = {
    {"preset set", "NAME KIND", 2, 2, "Save a kind of capture and its options under a name",
     .details = "Options given beside a preset replace its own, and add to its providers.\n",
     .examples = "fleetprof preset set sql cpu --duration 1m --provider "
                 "Microsoft.Data.SqlClient.EventSource\n"
                 "fleetprof capture sql service=orders",
     .options = OPTION_GROUPS(spec_options, set_options), .run = set_preset},
    {"preset list", "", 0, 0, "List presets, with built-in ones for common symptoms",
     .table = &(Table){"presets", preset_columns, "No presets."}, .run = list_presets},
    {"preset rm", "NAME", 1, 1, "Remove a preset; schedules that were set from it stay",
     .run = remove_preset},
    {0},
};
