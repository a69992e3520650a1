#include "lib/base/labels.h"

#include <string.h>

#include "lib/base/text.h"

size_t label_name_length(const char *text)
{
    if (!g_ascii_isalpha(*text) && *text != '_')
        return 0;
    size_t length = 1;
    while (g_ascii_isalnum(text[length]) || (text[length] && strchr("_.-", text[length])))
        length++;
    return length;
}

bool label_name_is_valid(const char *name)
{
    size_t length = label_name_length(name);
    return length > 0 && length <= MAX_LABEL_NAME && !name[length];
}

void labels_set(json_t *labels, const char *name, const char *value)
{
    if (!value || !*value) {
        json_object_del(labels, name);
        return;
    }
    g_autofree char *valid = g_utf8_make_valid(value, -1);
    if (strlen(valid) > MAX_LABEL_VALUE)
        *g_utf8_find_prev_char(valid, valid + MAX_LABEL_VALUE + 1) = '\0';
    json_object_set_new(labels, name, json_string(valid));
}

static Error *check_label(const char *name, const char *value)
{
    if (!label_name_is_valid(name))
        return error_hint(error_new(ERROR_MISUSE, "'%.140s' is not a label name", name),
                          "a name starts with a letter and has up to %d letters, digits, "
                          "'_', '.' or '-'",
                          MAX_LABEL_NAME);
    if (!value || !*value)
        return error_new(ERROR_MISUSE, "the label %s needs a text value", name);
    if (strlen(value) > MAX_LABEL_VALUE)
        return error_new(ERROR_MISUSE, "the value of the label %s is longer than %d bytes", name,
                         MAX_LABEL_VALUE);
    if (!g_utf8_validate(value, -1, NULL))
        return error_new(ERROR_MISUSE, "the value of the label %s is not valid UTF-8", name);
    return NULL;
}

Error *labels_add_pair(json_t *labels, const char *pair)
{
    g_auto(GStrv) parts = g_strsplit(pair, "=", 2);
    if (g_strv_length(parts) != 2)
        return error_hint(error_new(ERROR_MISUSE, "'%s' is not a label", pair),
                          "write KEY=VALUE, like env=prod");
    TRY(check_label(g_strstrip(parts[0]), g_strstrip(parts[1])));
    labels_set(labels, parts[0], parts[1]);
    return labels_check(labels);
}

Error *labels_check(const json_t *labels)
{
    if (!json_is_object(labels))
        return error_new(ERROR_MISUSE, "labels must be an object of strings");
    if (json_object_size(labels) > MAX_LABELS)
        return error_new(ERROR_MISUSE, "there are more than %d labels", MAX_LABELS);
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)labels, name, value)
        TRY(check_label(name, json_string_value(value)));
    return NULL;
}

char *labels_format(const json_t *labels)
{
    g_autoptr(GPtrArray) pairs = g_ptr_array_new_with_free_func(g_free);
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)labels, name, value) {
        g_autofree char *other = json_is_string(value) ? NULL : json_to_text(value);
        g_ptr_array_add(pairs, g_strconcat(name, "=", other ?: json_string_value(value), NULL));
    }
    g_ptr_array_sort(pairs, text_compare_elements);
    g_ptr_array_add(pairs, NULL);
    return g_strjoinv(",", (char **)pairs->pdata);
}
