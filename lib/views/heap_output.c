#include "lib/views/heap_output.h"

#include <math.h>

#include "lib/base/text.h"
#include "lib/views/report.h"

enum { MAX_ROW_PATHS = 5, MAX_INDENT = 12 };

static int compare_rows(const void *a, const void *b, void *context)
{
    const json_t *left = *(json_t *const *)a, *right = *(json_t *const *)b;
    const char *const *keys = context;
    double first = json_get_number(left, keys[0]), second = json_get_number(right, keys[0]);
    return (first < second) - (first > second)
               ?: g_strcmp0(json_get_text(left, keys[1]), json_get_text(right, keys[1]));
}

size_t heap_rank(json_t *rows, const char *key, const char *name_key, uint32_t limit)
{
    g_autoptr(json_t) all = json_copy(rows);
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(all); i++)
        g_ptr_array_add(sorted, json_array_get(all, i));
    g_ptr_array_sort_with_data(sorted, compare_rows, (const char *[]){key, name_key});
    json_array_clear(rows);
    for (uint32_t i = 0; i < MIN(sorted->len, limit); i++)
        json_array_append(rows, sorted->pdata[i]);
    return sorted->len;
}

char *heap_summary(const json_t *about)
{
    double objects = round(json_get_number(about, "objects"));
    g_autofree char *bytes = table_format_cell(CELL_BYTES, json_object_get(about, "bytes"), NULL);
    g_autofree char *count = report_count(objects);
    g_autofree char *source = report_source(about);
    const char *joint = json_get_number(about, "captures") > 1 ? ", the mean of " : ", ";
    return g_strdup_printf("%s in %s object%s%s%s", bytes, count, objects == 1 ? "" : "s",
                           source ? joint : "", source ?: "");
}

void heap_print_path(FILE *out, const json_t *path)
{
    for (size_t i = 0; i < json_array_size(path); i++)
        text_print_line(out, "  %*s%s", (int)MIN(i, MAX_INDENT), "", json_nth_text(path, i) ?: "");
}

static json_t *notable_rows(const json_t *report)
{
    json_t *notable = json_array(), *row;
    size_t index;
    json_array_foreach (json_object_get(report, "rows"), index, row)
        if (json_array_size(notable) < MAX_ROW_PATHS && json_get_flag(row, "notable"))
            json_array_append(notable, row);
    return notable;
}

static char *join_path(const json_t *row, const char *separator)
{
    const json_t *path = json_object_get(row, "path");
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(path); i++)
        g_string_append_printf(text, "%s%s", i ? separator : "", json_nth_text(path, i) ?: "");
    return g_string_free(text, false);
}

json_t *heap_row_paths(const json_t *report)
{
    g_autoptr(json_t) rows = notable_rows(report);
    json_t *lines = json_array();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        g_autofree char *path = join_path(json_array_get(rows, i), " -> ");
        json_array_append_new(lines, json_text(path));
    }
    return lines;
}

void heap_print_row_paths(FILE *out, const json_t *report)
{
    g_autoptr(json_t) rows = notable_rows(report);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        fputc('\n', out);
        text_print_line(out, "%s is held by:", json_get_text_or(row, "name", ""));
        heap_print_path(out, json_object_get(row, "path"));
    }
}

void heap_print_csv(FILE *out, const char *member, const Column *columns, const json_t *report)
{
    json_t *rows = json_deep_copy(json_object_get(report, member)), *row;
    size_t index;
    json_array_foreach (rows, index, row) {
        g_autofree char *path = join_path(row, ";");
        json_object_set_new(row, "path", json_text(path));
    }
    g_autoptr(json_t) flat = json_pack("{so*}", member, rows);
    table_print_csv(out, &(Table){member, columns}, flat);
}
