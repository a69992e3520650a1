#include "lib/base/options.h"

#include <inttypes.h>
#include <string.h>

#include "lib/base/labels.h"
#include "lib/base/terminal.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

Options *options_new(void)
{
    Options *options = g_new0(Options, 1);
    options->values = json_object();
    options->arguments = g_ptr_array_new_with_free_func(g_free);
    return options;
}

void options_free(Options *options)
{
    if (!options)
        return;
    json_decref(options->values);
    g_ptr_array_unref(options->arguments);
    g_free(options);
}

const OptionSpec *options_find(OptionGroups groups, const char *name)
{
    FOR_EACH_SPEC (spec, groups)
        if (strcmp(spec->name, name) == 0)
            return spec;
    return NULL;
}

static Error *unknown_option(OptionGroups groups, const char *dashes, const char *name)
{
    Error *error = error_new(ERROR_MISUSE, "unknown option %s%s", dashes, name);
    FOR_EACH_SPEC (spec, groups)
        if (text_resembles(name, spec->name))
            return error_hint(error, "did you mean --%s?", spec->name);
    return error;
}

static Error *parse_flag(const char *name, const char *value, bool *ret)
{
    static const char *const on[] = {"", "true", "yes", "on", "1", NULL};
    static const char *const off[] = {"false", "no", "off", "0", NULL};
    g_autofree char *lower = g_ascii_strdown(value ?: "", -1);
    *ret = g_strv_contains(on, lower);
    if (!*ret && !g_strv_contains(off, lower))
        return error_new(ERROR_MISUSE, "--%s is true or false, not '%s'", name, value);
    return NULL;
}

Error *options_add(Options *options, OptionGroups groups, const char *name, const char *value)
{
    const OptionSpec *spec = options_find(groups, name);
    if (!spec)
        return unknown_option(groups, "--", name);
    if (!spec->value_name) {
        bool on = false;
        TRY(parse_flag(name, value, &on));
        json_object_del(options->values, name);
        if (!on)
            return NULL;
        value = "true";
    }
    if (!value)
        return error_new(ERROR_MISUSE, "--%s needs a value: %s", name, spec->value_name);
    if (options_has(options, name) && !spec->repeats)
        return error_new(ERROR_MISUSE, "--%s is given more than once", name);

    if (!options_has(options, name))
        json_object_set_new(options->values, name, json_array());
    /* Unchecked, because a path need not be UTF-8. */
    json_array_append_new(json_object_get(options->values, name), json_string_nocheck(value));
    return NULL;
}

/* Finds the option that `word` names, and the value if it is attached: --name=V or -nV. */
static Error *split_word(OptionGroups groups, const char *word, const OptionSpec **ret_spec,
                         const char **ret_value)
{
    if (word[1] == '-') {
        const char *equals = strchr(word, '=');
        g_autofree char *name =
            equals ? g_strndup(word + 2, equals - word - 2) : g_strdup(word + 2);
        *ret_spec = options_find(groups, name);
        *ret_value = equals ? equals + 1 : NULL;
        return *ret_spec ? NULL : unknown_option(groups, "--", name);
    }
    FOR_EACH_SPEC (spec, groups) {
        if (spec->letter == word[1] && (spec->value_name || !word[2])) {
            *ret_spec = spec;
            *ret_value = word[2] ? word + 2 : NULL;
            return NULL;
        }
    }
    return unknown_option(groups, "-", word + 1);
}

/* Not getopt_long: it accepts abbreviations, which every option added later could break. */
Error *options_add_words(Options *options, OptionGroups groups, char *const *words)
{
    bool only_arguments = false;
    for (; *words; words++) {
        const char *word = *words;
        if (only_arguments || word[0] != '-' || !word[1]) {
            g_ptr_array_add(options->arguments, g_strdup(word));
            options->literal += only_arguments;
            continue;
        }
        if (strcmp(word, "--") == 0) {
            only_arguments = true;
            continue;
        }
        const OptionSpec *spec = NULL;
        const char *value = NULL;
        TRY(split_word(groups, word, &spec, &value));
        g_assert(spec);
        if (spec->value_name && !value && words[1])
            value = *++words;
        TRY(options_add(options, groups, spec->name, value));
    }
    return NULL;
}

static Error *add_scalar(Options *options, OptionGroups groups, const char *name,
                         const json_t *value)
{
    if (json_is_string(value))
        return options_add(options, groups, name, json_string_value(value));
    if (!json_is_number(value) && !json_is_boolean(value))
        return error_new(ERROR_MISUSE, "the option %s must be a string, number or boolean", name);
    g_autofree char *text = json_to_text(value);
    return options_add(options, groups, name, text);
}

Error *options_add_json(Options *options, OptionGroups groups, const json_t *object)
{
    if (object && !json_is_object(object))
        return error_new(ERROR_MISUSE, "options must be an object");
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)object, name, value) {
        if (!json_is_array(value))
            TRY(add_scalar(options, groups, name, value));
        for (size_t i = 0; i < json_array_size(value); i++)
            TRY(add_scalar(options, groups, name, json_array_get(value, i)));
    }
    return NULL;
}

json_t *options_to_json(const Options *options, OptionGroups groups)
{
    json_t *object = json_object();
    FOR_EACH_SPEC (spec, groups) {
        g_autoptr(json_t) values = json_array();
        for (size_t i = 0; i < options_count(options, spec->name); i++)
            json_array_append_new(values, json_text(options_nth(options, spec->name, i)));
        if (json_array_size(values) > 0)
            json_object_set(object, spec->name, spec->repeats ? values : json_array_get(values, 0));
    }
    return object;
}

size_t options_count(const Options *options, const char *name)
{
    return json_array_size(json_object_get(options->values, name));
}

bool options_has(const Options *options, const char *name)
{
    return options_count(options, name) > 0;
}

const char *options_nth(const Options *options, const char *name, size_t index)
{
    return json_string_value(json_array_get(json_object_get(options->values, name), index));
}

const char *options_text(const Options *options, const char *name)
{
    return options_nth(options, name, 0);
}

const char *options_argument(const Options *options, size_t index)
{
    return index < options->arguments->len ? options->arguments->pdata[index] : NULL;
}

Error *options_integer(const Options *options, const char *name, int64_t min, int64_t max,
                       int64_t *value)
{
    const char *text = options_text(options, name);
    if (text && !g_ascii_string_to_signed(text, 10, min, max, value, NULL))
        return error_new(ERROR_MISUSE,
                         "--%s takes a whole number from %" PRId64 " to %" PRId64 ", not '%s'",
                         name, min, max, text);
    return NULL;
}

Error *options_duration(const Options *options, const char *name, int64_t *value_ns)
{
    const char *text = options_text(options, name);
    return text ? error_wrap(duration_parse(text, value_ns), "--%s", name) : NULL;
}

Error *options_size(const Options *options, const char *name, uint64_t *value_bytes)
{
    const char *text = options_text(options, name);
    return text ? error_wrap(size_parse(text, value_bytes), "--%s", name) : NULL;
}

Error *options_time(const Options *options, const char *name, int64_t now_us, int64_t *value_us)
{
    const char *text = options_text(options, name);
    return text ? error_wrap(time_parse(text, now_us, value_us), "--%s", name) : NULL;
}

Error *options_choice(const Options *options, const char *name, const char *const *choices,
                      int *index)
{
    const char *text = options_text(options, name);
    if (!text)
        return NULL;
    for (int i = 0; choices[i]; i++) {
        if (g_ascii_strcasecmp(text, choices[i]) == 0) {
            *index = i;
            return NULL;
        }
    }
    g_autofree char *list = g_strjoinv(", ", (char **)choices);
    return error_new(ERROR_MISUSE, "--%s takes one of %s, not '%s'", name, list, text);
}

Error *options_labels(const Options *options, const char *name, json_t *labels)
{
    for (size_t i = 0; i < options_count(options, name); i++)
        TRY(error_wrap(labels_add_pair(labels, options_nth(options, name, i)), "--%s", name));
    return NULL;
}

void options_print_help(FILE *out, OptionGroups groups)
{
    FOR_EACH_SPEC (spec, groups) {
        g_autoptr(GString) form = g_string_new(NULL);
        if (spec->letter)
            g_string_printf(form, "-%c, ", spec->letter);
        g_string_append_printf(form, "--%s %s", spec->name, spec->value_name ?: "");
        g_autofree char *lead = g_strdup_printf("  %-26s ", form->str);
        terminal_print_wrapped(out, lead, spec->help);
    }
}
