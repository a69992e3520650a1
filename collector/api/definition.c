#include "collector/api/definition.h"

#include "lib/base/units.h"

#define IS_ONE_OF(text, ...) g_strv_contains((const char *const[]){__VA_ARGS__, NULL}, text)

static Error *convert(const char *member, const char *text, json_t **ret)
{
    uint64_t number = 0;
    if (IS_ONE_OF(member, "max_targets", "parallel", "count", "fleet_limit", "keep_last")) {
        if (!g_ascii_string_to_unsigned(text, 10, 0, INT64_MAX, &number, NULL))
            return error_new(ERROR_MISUSE, "'%.100s' is not a whole number", text);
        *ret = json_integer((json_int_t)number);
    } else if (g_str_equal(member, "max_bytes")) {
        TRY(size_parse(text, &number));
        *ret = json_integer((json_int_t)MIN(number, INT64_MAX));
    } else if (IS_ONE_OF(member, "continuous", "ceiling")) {
        g_autofree char *word = g_ascii_strdown(text, -1);
        if (!IS_ONE_OF(word, "true", "yes", "on", "false", "no", "off"))
            return error_new(ERROR_MISUSE, "'%.100s' is neither true nor false", text);
        *ret = json_boolean(IS_ONE_OF(word, "true", "yes", "on"));
    } else if (g_str_equal(member, "expires") && !time_from_rfc3339(text)) {
        return error_hint(error_new(ERROR_MISUSE, "'%.100s' is no time with a zone", text),
                          "write it like 2026-03-01T08:00:00Z; a duration would begin again "
                          "whenever the file is applied");
    } else {
        *ret = json_string(text);
    }
    return NULL;
}

Error *definition_to_body(const json_t *entry, json_t **ret)
{
    if (!json_is_object(entry))
        return error_new(ERROR_MISUSE, "it needs its settings, indented below it as 'name: value'");
    g_autoptr(json_t) body = json_object();
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)entry, name, value) {
        g_autofree char *member = g_strdelimit(g_strdup(name), "-", '_');
        if (json_object_get(body, member))
            return error_new(ERROR_MISUSE, "'%.100s' is there twice", member);
        if (json_is_object(value) && IS_ONE_OF(member, "selector", "watch"))
            return error_hint(error_new(ERROR_MISUSE, "the %s must be text", member),
                              "put it in quotes, as in '{service=\"orders\"}'");
        if (json_is_null(value))
            return error_hint(error_new(ERROR_MISUSE, "'%.100s' has no value", name),
                              "give it one, or leave it out");
        json_t *converted = json_is_string(value) ? NULL : json_incref(value);
        if (!converted)
            TRY(error_wrap(convert(member, json_string_value(value), &converted), "%s", name));
        json_object_set_new(body, member, converted);
    }
    *ret = g_steal_pointer(&body);
    return NULL;
}
