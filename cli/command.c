#include "cli/command.h"

#include <string.h>

#include "lib/base/terminal.h"
#include "lib/base/text.h"
#include "lib/wire/http.h"

const OptionSpec output_options[] = {{"output", "FILE", "where to write it; - is stdout", 'o'},
                                     {0}};

Error *command_output(const Invocation *invocation, OutputFile **ret)
{
    const char *path = options_text(invocation->options, "output");
    if (!path || !*path)
        return error_new(ERROR_MISUSE, "%s needs -o FILE (- for stdout)",
                         invocation->command->name);
    if (strcmp(path, "-") == 0 && wants_json(invocation))
        return error_new(ERROR_MISUSE, "--json and -o - would both write to stdout");
    return output_open(path, ret);
}

Error *command_path(const Invocation *invocation, const char *collection, const char *prefix,
                    const char *suffix, char **ret)
{
    const char *given = options_argument(invocation->options, 0);
    g_autofree char *name =
        g_strstrip(g_strdup(given + (g_str_has_prefix(given, prefix) ? strlen(prefix) : 0)));
    if (!*name || strchr(name, '/'))
        return error_new(ERROR_MISUSE, "%s needs %s, not '%s'", invocation->command->name,
                         invocation->command->arguments, given);
    *ret = http_path(collection, name, suffix);
    return NULL;
}

bool wants_json(const Invocation *invocation)
{
    return options_has(invocation->options, "json");
}

bool wants_csv(const Invocation *invocation)
{
    return options_has(invocation->options, "csv");
}

bool wants_text(const Invocation *invocation)
{
    return !wants_json(invocation) && !wants_csv(invocation);
}

void print_facts(const Column *facts, const json_t *object)
{
    for (const Column *fact = facts; fact->key; fact++) {
        g_autofree char *value =
            table_format_cell(fact->type, json_object_get(object, fact->key), NULL);
        g_autofree char *lead = g_strdup_printf("  %-12s ", fact->heading);
        if (*value)
            terminal_print_wrapped(stdout, lead, value);
    }
}

void print_warnings(const json_t *report)
{
    fflush(stdout);
    size_t index;
    json_t *warning;
    json_array_foreach (json_object_get(report, "warnings"), index, warning)
        terminal_print_wrapped(stderr, "warning: ", json_string_value(warning) ?: "");
}

void print_json(const json_t *report)
{
    /* ASCII only, so that no control or direction mark in a name reaches a terminal. */
    json_dumpf(report, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_DIGITS);
    putchar('\n');
}

void command_print(const Invocation *invocation, const json_t *report)
{
    if (wants_json(invocation))
        print_json(report);
    else if (wants_csv(invocation))
        table_print_csv(stdout, invocation->command->table, report);
    else
        table_print_text(stdout, invocation->command->table, report);
    print_warnings(report);
}

void command_confirm(const Invocation *invocation, const json_t *report, const char *format, ...)
{
    g_autofree char *line = TEXT_FORMATTED(format);
    if (wants_json(invocation))
        print_json(report);
    else
        text_print_line(stdout, "%s", line);
    print_warnings(report);
}

void print_note(const char *format, ...)
{
    g_autofree char *line = TEXT_FORMATTED(format);
    fflush(stdout);
    text_print_line(stderr, "%s", line);
}

/* Warnings come last, where a long table cannot scroll them away. */
void print_view(const Invocation *invocation, const View *view, const json_t *report)
{
    if (wants_json(invocation))
        print_json(report);
    else if (wants_csv(invocation))
        view->print_csv(stdout, report);
    else
        view->print_text(stdout, report);
    print_warnings(report);
}
