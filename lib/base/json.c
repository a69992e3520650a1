#include "lib/base/json.h"

#include <math.h>

#include "lib/base/text.h"

json_t *json_text(const char *text)
{
    if (!text)
        return json_null();
    json_t *value = json_string(text);
    if (value)
        return value;
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

json_t *json_amount(double value)
{
    if (!isfinite(value))
        return json_null();
    if (value == floor(value) && fabs(value) < 0x1p63)
        return json_integer((json_int_t)value);
    return json_real(value);
}

const char *json_get_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

const char *json_get_text_or(const json_t *object, const char *key, const char *fallback)
{
    return json_get_text(object, key) ?: fallback;
}

double json_get_number(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

int64_t json_get_integer(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

bool json_get_flag(const json_t *object, const char *key)
{
    const json_t *member = json_object_get(object, key);
    return json_is_true(member);
}

const char *json_nth_text(const json_t *one_or_many, size_t index)
{
    if (json_is_array(one_or_many))
        return json_string_value(json_array_get(one_or_many, index));
    return index == 0 ? json_string_value(one_or_many) : NULL;
}

void json_append_once(json_t *array, const char *format, ...)
{
    g_autofree char *text = TEXT_FORMATTED(format);

    g_autoptr(json_t) added = json_text(text);
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_equal(json_array_get(array, i), added))
            return;
    json_array_append(array, added);
}

char *json_to_text(const json_t *value)
{
    return json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_DIGITS);
}

Error *json_parse_object(const char *text, size_t size, json_t **ret)
{
    json_error_t fault;
    g_autoptr(json_t) value = json_loadb(text ?: "", size, 0, &fault);
    if (!value)
        return error_new(ERROR_BAD_DATA, "invalid JSON at line %d, column %d: %s", fault.line,
                         fault.column, fault.text);
    if (!json_is_object(value))
        return error_new(ERROR_BAD_DATA, "expected a JSON object");
    *ret = g_steal_pointer(&value);
    return NULL;
}
