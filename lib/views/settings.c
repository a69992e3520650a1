#include "lib/views/settings.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/views/table.h"

/* Files can say anything, and more than this would not be read. */
enum { MAX_SETTINGS = 32, MAX_VALUES = 8 };

static void add_value(json_t *settings, const char *name, const char *value)
{
    if (!value || (!json_object_get(settings, name) && json_object_size(settings) >= MAX_SETTINGS))
        return;
    if (!json_object_get(settings, name))
        json_object_set_new(settings, name, json_array());
    json_t *values = json_object_get(settings, name);
    if (json_array_size(values) < MAX_VALUES)
        json_append_once(values, "%s", value);
}

void settings_add(json_t *settings, const Origin *origin)
{
    const char *engine = json_get_text(origin->labels, "engine");
    add_value(settings, "kind", origin->kind);
    add_value(settings, "engine", engine);
    if (g_strcmp0(origin->kind, "heap") == 0) /* no setting changes a complete snapshot */
        return;
    const char *name;
    json_t *value;
    json_object_foreach (origin->settings, name, value) {
        g_autofree char *text = table_format_cell(CELL_TEXT, value, NULL);
        if (strcmp(name, "title") != 0 && !(engine && strcmp(name, "engine") == 0))
            add_value(settings, name, text);
    }
}

char *settings_format(const json_t *values)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_new_null_terminated(1, NULL, true);
    for (size_t i = 0; i < json_array_size(values); i++)
        g_ptr_array_add(sorted, (char *)json_nth_text(values, i) ?: "");
    g_ptr_array_sort(sorted, text_compare_elements);
    return g_strjoinv(", ", (char **)sorted->pdata);
}

void settings_compare(const json_t *base, const json_t *test, json_t *warnings)
{
    const char *name;
    json_t *values;
    json_object_foreach ((json_t *)base, name, values) {
        g_autofree char *of_base = settings_format(values);
        g_autofree char *of_test = settings_format(json_object_get(test, name));
        bool decisive = strcmp(name, "engine") == 0 || strcmp(name, "kind") == 0;
        if (*of_test && strcmp(of_base, of_test) != 0)
            json_append_once(warnings,
                             "the sides were captured with different settings: %s is %s in base "
                             "and %s in test%s",
                             name, of_base, of_test,
                             decisive ? ", so they measure different things" : "");
    }
}
