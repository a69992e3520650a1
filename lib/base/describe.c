#include "lib/base/describe.h"

json_t *describe_option(const OptionSpec *option)
{
    json_t *choices = option->choices ? json_array() : NULL;
    for (const char *const *choice = option->choices; choice && *choice; choice++)
        json_array_append_new(choices, json_string(*choice));
    return json_pack("{ss ss? ss sb so* ss*}", "name", option->name, "value", option->value_name,
                     "help", option->help, "repeats", option->repeats, "choices", choices, "letter",
                     option->letter ? (char[]){option->letter, '\0'} : NULL);
}

int describe_print(json_t *description)
{
    g_autoptr(json_t) owned = description;
    json_object_set_new(owned, "version", json_string(FLEETPROF_VERSION));
    return json_dumpf(owned, stdout, JSON_INDENT(1)) < 0 || fflush(stdout) != 0;
}

int describe_daemon(const char *help, OptionGroups groups)
{
    json_t *options = json_array();
    FOR_EACH_SPEC (option, groups)
        json_array_append_new(options, describe_option(option));
    return describe_print(json_pack("{ss so}", "help", help, "options", options));
}
