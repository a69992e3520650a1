#include "cli/command.h"

#include "lib/base/text.h"

bool wants_json(const Invocation *invocation)
{
    return options_has(invocation->options, "json");
}

bool wants_csv(const Invocation *invocation)
{
    return options_has(invocation->options, "csv");
}

void print_warnings(const json_t *report)
{
    fflush(stdout);
    size_t index;
    json_t *warning;
    json_array_foreach (json_object_get(report, "warnings"), index, warning)
        text_print_line(stderr, "warning: %s", json_string_value(warning) ?: "");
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
