#include "lib/views/report.h"

#include <math.h>
#include <string.h>

#include "lib/base/terminal.h"
#include "lib/views/fired.h"

char *report_count(double count)
{
    g_autoptr(json_t) number = json_amount(count);
    return table_format_cell(CELL_NUMBER, number, NULL);
}

char *report_amount(const json_t *report, const json_t *object, const char *key)
{
    const char *unit = json_get_text_or(report, "unit", "");
    g_autofree char *amount = table_format_cell(CELL_AMOUNT, json_object_get(object, key), unit);
    bool has_unit = !*unit || strcmp(unit, "ms") == 0 || strcmp(unit, "bytes") == 0;
    return has_unit ? g_steal_pointer(&amount) : g_strconcat(amount, " ", unit, NULL);
}

char *report_range(const json_t *object, const char *start_key, const char *end_key)
{
    g_autofree char *start = table_format_cell(CELL_TIME, json_object_get(object, start_key), NULL);
    g_autofree char *end = table_format_cell(CELL_TIME, json_object_get(object, end_key), NULL);
    return g_strdup_printf("from %s to %s", start, end);
}

char *report_source(const json_t *report)
{
    const json_t *source = json_object_get(report, "source");
    double captures = json_get_number(report, "captures");
    if (!json_is_object(source) && captures <= 1)
        return NULL;

    g_autofree char *count = report_count(captures);
    GString *text = g_string_new(count);
    if (json_get_text(source, "kind"))
        g_string_append_printf(text, " %s", json_get_text(source, "kind"));
    g_string_append(text, captures == 1 ? " capture" : " captures");
    if (json_get_text(source, "since") && json_get_text(source, "until")) {
        g_autofree char *range = report_range(source, "since", "until");
        g_string_append_printf(text, " %s", range);
    }
    return g_string_free(text, false);
}

json_t *report_percent(double part, double whole)
{
    return json_amount(100 * part / fabs(whole));
}

char *report_summary(const json_t *report, const json_t *reading)
{
    g_autofree char *total = report_amount(report, reading, "total");
    g_autofree char *samples = report_count(round(json_get_number(reading, "samples")));
    g_autofree char *source = report_source(reading);
    GString *text = g_string_new(total);
    const char *unit = json_get_text_or(report, "unit", "");
    bool counts_itself = g_strv_contains((const char *[]){"samples", "calls", "hits", NULL}, unit);
    if (!counts_itself && strcmp(samples, "0") != 0)
        g_string_append_printf(text, " in %s sample%s", samples, strcmp(samples, "1") ? "s" : "");
    if (source)
        g_string_append_printf(text, ", %s", source);
    return g_string_free(text, false);
}

bool report_print_heading(FILE *out, const json_t *report)
{
    fired_print_heading(out, report);
    if (json_get_number(report, "samples") == 0 && json_get_number(report, "total") == 0) {
        g_autofree char *source = report_source(report);
        terminal_print_prose(out, NO_SAMPLES "%s%s", source ? " in " : "", source ?: "");
        return false;
    }
    g_autofree char *summary = report_summary(report, report);
    terminal_print_prose(out, "Total: %s", summary);
    fputc('\n', out);
    return true;
}

void report_print_cut(FILE *out, const json_t *report, const char *member, const char *count_member,
                      const char *things)
{
    size_t shown = json_array_size(json_object_get(report, member));
    if (json_get_number(report, count_member) <= shown)
        return;
    g_autofree char *count = report_count(json_get_number(report, count_member));
    fprintf(out, "%zu of %s %s; --limit 0 shows all\n", shown, count, things);
}

void report_print_written(FILE *out, const json_t *report)
{
    g_autofree char *summary = report_summary(report, report);
    terminal_print_prose(out, "Wrote %s as %s", summary,
                         json_get_text_or(report, "format", "a file"));
}

char *report_place(const json_t *row)
{
    g_autofree char *path = g_strdelimit(g_strdup(json_get_text_or(row, "file", "")), "\\", '/');
    g_autofree char *name = g_path_get_basename(path);
    return g_strdup_printf("%s:%" G_GINT64_FORMAT, name, json_get_integer(row, "line"));
}
