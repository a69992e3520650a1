#include "lib/views/by.h"

#include <math.h>
#include <string.h>

#include "lib/base/terminal.h"
#include "lib/views/report.h"

enum { MAX_WIDTH = WHEN_BUCKETS };

typedef struct {
    SliceId slice;
    const char *name;
    double total;
} Value;

static const char *value_name(const Analysis *analysis, SliceId slice)
{
    const char *pair = analysis->slices->frames[slice].name;
    return slice ? pair + strlen(analysis->by) + 1 : pair;
}

static int compare_totals(const void *a, const void *b)
{
    const Value *left = a, *right = b;
    return compare_costs(left->total, left->name, right->total, right->name);
}

/* As people count: web-2 comes before web-10. */
static int compare_names(const void *a, const void *b)
{
    return strverscmp(((const Value *)a)->name, ((const Value *)b)->name);
}

static GArray *values_of(const ByLabel *by, uint32_t key)
{
    GArray *values = g_array_new(false, false, sizeof(Value));
    for (const BreakdownCell *cell = NULL; (cell = breakdown_next(by->costs, key, cell));) {
        Value value = {cell->slice, value_name(by->analysis, cell->slice), cell->value};
        g_array_append_val(values, value);
    }
    return values;
}

void by_init(ByLabel *by, const Analysis *analysis, const Breakdown *costs, uint32_t total_key,
             json_t *report)
{
    *by = (ByLabel){analysis, costs};
    if (!analysis->by)
        return;
    /* The heaviest get a position each, and any others share the last. */
    g_autoptr(GArray) values = values_of(by, total_key);
    g_array_sort(values, compare_totals);
    by->width = MIN(values->len, MAX_WIDTH);
    if (values->len > 0) {
        by->full = fabs(g_array_index(values, Value, 0).total);
        qsort(values->data, by->width - (values->len > MAX_WIDTH), sizeof(Value), compare_names);
    }

    by->positions = g_new0(uint8_t, analysis->slices->count);
    json_t *list = json_array();
    for (unsigned i = 0; i < values->len; i++) {
        const Value *value = &g_array_index(values, Value, i);
        by->positions[value->slice] = MIN(i, MAX_WIDTH - 1);
        json_t *entry = json_pack("{so si}", "name", json_text(value->name), "position",
                                  by->positions[value->slice] + 1);
        analysis_set_cost(analysis, entry, "total", value->total);
        json_array_append_new(list, entry);
    }
    json_object_set_new(report, "by", json_pack("{ss so}", "label", analysis->by, "values", list));
}

void by_fill_row(const ByLabel *by, uint32_t key, json_t *row)
{
    if (!by->positions)
        return;
    g_autoptr(GArray) values = values_of(by, key);
    g_array_sort(values, compare_names);
    double sums[MAX_WIDTH] = {0};
    json_t *costs = json_object();
    for (unsigned i = 0; i < values->len; i++) {
        const Value *value = &g_array_index(values, Value, i);
        sums[by->positions[value->slice]] += value->total;
        json_object_set_new(costs, value->name, analysis_amount(by->analysis, value->total));
    }
    char histogram[MAX_WIDTH + 1] = "";
    for (unsigned i = 0; i < by->width; i++)
        histogram[i] = when_character(sums[i] / by->full);
    json_object_set_new(row, "by", costs);
    json_object_set_new(row, "histogram", json_string(histogram));
}

void by_clear(ByLabel *by)
{
    g_clear_pointer(&by->positions, g_free);
}

void by_print_legend(FILE *out, const json_t *report)
{
    static const Column columns[] = {
        {"Place", "position", CELL_NUMBER},
        {"%", "total_percent", CELL_PERCENT},
        {"Total", "total", CELL_AMOUNT},
        {"Value", "name"},
        {0},
    };
    const json_t *by = json_object_get(report, "by"), *values = json_object_get(by, "values");
    size_t count = json_array_size(values), listed = count > MAX_WIDTH ? MAX_WIDTH - 1 : count;
    if (count == 0)
        return;
    fputc('\n', out);
    terminal_print_prose(
        out, "By %s: inclusive cost in tenths of the largest total (_ none, A all of it)",
        json_get_text_or(by, "label", ""));
    g_autoptr(json_t) legend =
        json_pack("{so s[]}", "unit", json_text(json_get_text(report, "unit")), "rows");
    for (size_t i = 0; i < listed; i++)
        json_array_append(json_object_get(legend, "rows"), json_array_get(values, i));
    table_print_text(out, &(Table){"rows", columns}, legend);
    if (listed < count)
        fprintf(out, "Place %d sums %zu more; --json and --csv have each\n", MAX_WIDTH,
                count - listed);
    if (g_strcmp0(json_get_text(by, "label"), "request") == 0)
        fputs("(none) is idle threads, and all work that could be traced to no request\n", out);
}

void by_print_csv(FILE *out, const Table *table, const json_t *report)
{
    const json_t *by = json_object_get(report, "by"), *values = json_object_get(by, "values");
    if (json_array_size(values) == 0) {
        table_print_csv(out, table, report);
        return;
    }
    g_autoptr(GArray) columns = g_array_new(true, true, sizeof(Column));
    for (const Column *column = table->columns; column->key; column++)
        g_array_append_val(columns, *column);

    g_autoptr(json_t) wide = json_object();
    json_t *rows = json_deep_copy(json_object_get(report, table->rows));
    json_object_set_new(wide, table->rows, rows);
    const char *label = json_get_text_or(by, "label", "");
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    for (size_t i = 0; i < json_array_size(rows); i++)
        json_object_set_new(json_array_get(rows, i), "cells", json_object());

    for (size_t i = 0; i < json_array_size(values); i++) {
        const char *value = json_get_text_or(json_array_get(values, i), "name", "");
        g_autofree char *heading =
            g_strconcat(g_ascii_isalpha(*label) ? "" : "_", label, "=", value, NULL);
        g_ptr_array_add(keys, g_strconcat("cells.", heading, NULL));
        g_array_append_val(columns, ((Column){.key = keys->pdata[i]}));
        for (size_t line = 0; line < json_array_size(rows); line++) {
            json_t *row = json_array_get(rows, line);
            double cost = json_get_number(json_object_get(row, "by"), value);
            json_object_set_new(json_object_get(row, "cells"), heading, json_amount(cost));
        }
    }
    table_print_csv(out, &(Table){table->rows, (const void *)columns->data}, wide);
}
