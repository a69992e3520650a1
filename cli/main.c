/* The fleetprof command: finds the command, parses its options, and prints help. */
#include <string.h>

#include "cli/dumps.h"
#include "cli/follow.h"
#include "cli/manual.h"
#include "cli/preset.h"
#include "lib/base/describe.h"
#include "lib/base/terminal.h"
#include "lib/base/text.h"
#include "lib/dumps/helper.h"
#include "lib/spec/preset.h"
#include "lib/spec/spec.h"
#include "lib/spec/standing.h"
#include "lib/symbols/symbol_path.h"
#include "lib/views/stored.h"

static const struct {
    const char *title; /* NULL continues the section before */
    const Command *commands;
} sections[] = {
    {"Capturing", capture_commands}, {NULL, record_commands},
    {NULL, fleet_commands},          {NULL, job_commands},
    {NULL, manual_commands},         {NULL, preset_commands},
    {NULL, schedule_commands},       {NULL, trigger_commands},
    {NULL, provider_commands},       {"Views, of a file or of stored captures", NULL},
    {"History", history_commands},   {NULL, label_commands},
    {NULL, baseline_commands},       {NULL, finding_commands},
    {NULL, symbol_commands},         {NULL, retention_commands},
    {"Running", up_commands},        {NULL, doctor_commands},
    {NULL, access_commands},         {NULL, configuration_commands},
};

static const OptionSpec common_options[] = {
    {"json", NULL, "print the result as JSON"},
    {"help", NULL, "show this help", 'h'},
    {0},
};
static const OptionSpec csv_options[] = {{"csv", NULL, "print the table as CSV"}, {0}};
static const OptionSpec collector_options[] = {
    {"url", "URL", "the collector, in place of FLEETPROF_URL or the saved one"},
    {0},
};

static const char source_help[] =
    "A source is a file, a directory of files, - for stdin, capture:ID, job:ID,\n"
    "baseline:NAME, or a selector, which may carry a range: service=orders@7d..6d.";

static void append_section(GArray *commands, size_t section)
{
    for (const Command *row = sections[section].commands; row && row->name; row++)
        g_array_append_val(commands, *row);
    for (size_t i = 0; !sections[section].commands && views[i]; i++) {
        Command command = view_command(views[i]);
        g_array_append_val(commands, command);
    }
}

static GArray *new_command_list(void)
{
    return g_array_new(true, true, sizeof(Command));
}

static void print_summary(FILE *out, const Command *command)
{
    g_autofree char *lead = g_strdup_printf("  %-18s ", command->name);
    terminal_print_wrapped(out, lead, command->summary);
}

static void print_overview(FILE *out)
{
    fputs("fleetprof profiles fleets of .NET and native services.\n\n"
          "usage: fleetprof COMMAND [ARGUMENTS] [OPTIONS]\n",
          out);
    for (size_t section = 0; section < G_N_ELEMENTS(sections); section++) {
        if (sections[section].title)
            fprintf(out, "\n%s:\n", sections[section].title);
        g_autoptr(GArray) commands = new_command_list();
        append_section(commands, section);
        for (const Command *command = (Command *)commands->data; command->name; command++)
            print_summary(out, command);
    }
    fputs("\n'fleetprof COMMAND --help' has options and examples.\n", out);
}

static GPtrArray *option_groups_of(const Command *command)
{
    GPtrArray *groups = g_ptr_array_new_null_terminated(8, NULL, true);
    const View *view = command->view;
    if (view && view->writes_file)
        g_ptr_array_add(groups, (void *)output_options);
    for (OptionGroups group = command->options; group && *group; group++)
        g_ptr_array_add(groups, (void *)*group);
    if (view && view->local_options)
        g_ptr_array_add(groups, (void *)view->local_options);
    if (view && view == view_find("events"))
        g_ptr_array_add(groups, (void *)follow_options);
    if (view_shows_lines(view))
        g_ptr_array_add(groups, (void *)symbol_path_options);
    if (view && view_reads_dumps(view))
        g_ptr_array_add(groups, (void *)dump_options);
    if (view)
        g_ptr_array_add(groups, (void *)range_options);
    if (!command->local)
        g_ptr_array_add(groups, (void *)collector_options);
    if (command->table || (view && view->print_csv))
        g_ptr_array_add(groups, (void *)csv_options);
    g_ptr_array_add(groups, (void *)common_options);
    return groups;
}

static void print_kinds(void)
{
    puts("\nKinds:");
    for (const CaptureKind *kind = capture_kinds; kind->name; kind++) {
        g_autofree char *lead = g_strdup_printf("  %-12s ", kind->name);
        terminal_print_wrapped(stdout, lead, kind->summary);
    }
}

static bool is_offered(OptionGroups groups, const OptionSpec *spec)
{
    bool is_trigger = options_find(groups, standing_options->name) == standing_options;
    return !is_trigger || standing_offers(spec->name);
}

static void print_options(OptionGroups groups)
{
    puts("\nOptions:");
    FOR_EACH_SPEC (spec, groups)
        if (is_offered(groups, spec))
            options_print_help(stdout, OPTION_GROUPS((OptionSpec[]){*spec, {0}}));
}

static void print_help(const Command *command, OptionGroups groups)
{
    printf("usage: fleetprof %s %s%s[OPTIONS]\n\n%c%s.\n", command->name, command->arguments,
           *command->arguments ? " " : "", g_ascii_toupper(*command->summary),
           command->summary + 1);
    if (command->details)
        printf("\n%s", command->details);
    preset_print_help(command);
    if (command->view)
        printf("\n%s\n", source_help);
    if (strstr(command->arguments, "KIND"))
        print_kinds();
    print_options(groups);
    if (!command->examples)
        return;
    puts("\nExamples:");
    g_auto(GStrv) lines = g_strsplit(command->examples, "\n", -1);
    for (char **line = lines; *line; line++)
        if (**line)
            printf("  %s\n", *line);
}

static json_t *describe_command(const Command *command, const char *section)
{
    g_autoptr(GPtrArray) group_list = option_groups_of(command);
    OptionGroups groups = (OptionGroups)group_list->pdata;
    json_t *options = json_array();
    FOR_EACH_SPEC (spec, groups)
        if (is_offered(groups, spec))
            json_array_append_new(options, describe_option(spec));
    return json_pack("{ss ss ss ss ss* ss* sb so}", "name", command->name, "section", section,
                     "arguments", command->arguments, "summary", command->summary, "details",
                     command->details, "examples", command->examples, "view", command->view != NULL,
                     "options", options);
}

static json_t *describe_tables(void)
{
    json_t *rows = json_array(), *kinds = json_array();
    const char *title = NULL;
    for (size_t section = 0; section < G_N_ELEMENTS(sections); section++) {
        title = sections[section].title ?: title;
        g_autoptr(GArray) commands = new_command_list();
        append_section(commands, section);
        for (const Command *command = (Command *)commands->data; command->name; command++)
            json_array_append_new(rows, describe_command(command, title));
    }
    for (const CaptureKind *kind = capture_kinds; kind->name; kind++)
        json_array_append_new(kinds,
                              json_pack("{ss ss}", "name", kind->name, "summary", kind->summary));
    return json_pack("{so so so ss}", "commands", rows, "kinds", kinds, "presets",
                     presets_built_in(), "sources", source_help);
}

static Error *check_arguments(const Invocation *invocation)
{
    const Command *command = invocation->command;
    unsigned given = invocation->options->arguments->len;
    if (given < command->min_arguments)
        return error_hint(error_new(ERROR_MISUSE, "%s needs %s", command->name, command->arguments),
                          "see 'fleetprof %s --help'", command->name);
    if (given > command->max_arguments)
        return error_hint(error_new(ERROR_MISUSE, "unexpected argument '%s'",
                                    options_argument(invocation->options, command->max_arguments)),
                          "if it belongs to the one before, put both in single quotes: the shell "
                          "splits at spaces and expands {a,b} and *");
    if (wants_json(invocation) && wants_csv(invocation))
        return error_new(ERROR_MISUSE, "--json and --csv exclude each other");
    return NULL;
}

static int run(const Command *command, char **words, bool help)
{
    g_autoptr(GPtrArray) group_list = option_groups_of(command);
    OptionGroups groups = (OptionGroups)group_list->pdata;
    g_autoptr(Options) options = options_new();
    Invocation invocation = {command, options};

    Error *error = options_add_words(options, groups, words);
    if (error && !error->hint)
        error = error_hint(error, "see 'fleetprof %s --help'", command->name);
    if (!error && (help || options_has(options, "help")))
        print_help(command, groups);
    else
        error = error ?: check_arguments(&invocation) ?: preset_expand(&invocation) ?: command->run(&invocation);

    if (!error && (fflush(stdout) != 0 || ferror(stdout)))
        error = error_errno("writing the output");
    return error ? error_report(error) : invocation.status;
}

static bool asks_for_help(const char *word)
{
    return word && g_strv_contains((const char *[]){"help", "--help", "-h", NULL}, word);
}

static int report_unknown(const Command *commands, const char *word)
{
    if (*word == '-')
        return error_report(
            error_new(ERROR_MISUSE, "the command comes first, and %s after it", word));
    Error *error = error_hint(error_new(ERROR_MISUSE, "unknown command '%s'", word),
                              "'fleetprof --help' lists the commands");
    for (const Command *command = commands; command->name; command++) {
        g_autofree char *first = g_strndup(command->name, strcspn(command->name, " "));
        if (text_resembles(word, first))
            return error_report(error_hint(error, "did you mean '%s'?", first));
    }
    return error_report(error);
}

static int dispatch(const Command *commands, char **words, bool help)
{
    g_autofree char *family = g_strconcat(words[0], " ", NULL);
    g_autofree char *two_words = words[1] ? g_strconcat(family, words[1], NULL) : NULL;
    const Command *single = NULL;
    bool has_family = false;
    for (const Command *command = commands; command->name; command++) {
        if (g_strcmp0(command->name, two_words) == 0)
            return run(command, words + 2, help);
        if (strcmp(command->name, words[0]) == 0)
            single = command;
        has_family |= g_str_has_prefix(command->name, family);
    }
    if (single)
        return run(single, words + 1, help);
    if (!has_family)
        return report_unknown(commands, words[0]);

    help |= asks_for_help(words[1]);
    FILE *out = help ? stdout : stderr;
    fprintf(out, "%s: fleetprof %s takes one of these:\n", help ? "usage" : "error", words[0]);
    for (const Command *command = commands; command->name; command++)
        if (g_str_has_prefix(command->name, family))
            print_summary(out, command);
    return help ? 0 : 2;
}

int main(int argc, char **argv)
{
    if (g_strcmp0(argv[1], DUMP_HELPER_COMMAND) == 0)
        dump_helper_main();
    bool help = asks_for_help(argv[1]);
    if (!argv[1 + help]) {
        print_overview(help ? stdout : stderr);
        return help ? 0 : 2;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("fleetprof " FLEETPROF_VERSION);
        return 0;
    }
    if (strcmp(argv[1], DESCRIBE_FLAG) == 0)
        return describe_print(describe_tables());
    g_autoptr(GArray) commands = new_command_list();
    for (size_t section = 0; section < G_N_ELEMENTS(sections); section++)
        append_section(commands, section);
    return dispatch((Command *)commands->data, argv + 1 + help, help);
}
