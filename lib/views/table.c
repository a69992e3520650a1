#include "lib/views/table.h"

#include <math.h>
#include <string.h>

#include "lib/base/labels.h"
#include "lib/base/terminal.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

static const json_t *member_of(const json_t *row, const char *key)
{
    const char *dot = strchr(key, '.');
    const json_t *value = dot ? json_object_get(json_object_getn(row, key, dot - key), dot + 1)
                              : json_object_get(row, key);
    return json_is_null(value) ? NULL : value;
}

static char *format_grouped(double value, int decimals, const char *suffix)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%.*f", decimals, value);
    gssize sign = text->str[0] == '-';
    for (gssize at = (gssize)strcspn(text->str, ".") - 3; at > sign; at -= 3)
        g_string_insert_c(text, at, ',');
    return g_string_free(g_string_append(text, suffix), false);
}

/* Enough decimals that a small value does not read as zero. */
static int decimals_for(double value, int usual)
{
    return value != 0 && fabs(value) < 0.1 ? 3 : usual;
}

/* A plain number may be in any unit, such as a request's length in seconds: keep two digits. */
static int decimals_for_plain(double value)
{
    if (value == floor(value))
        return 0;
    return fabs(value) < 0.01 ? (int)fmin(1 - floor(log10(fabs(value))), 9)
                              : decimals_for(value, 2);
}

static char *format_local_time(const char *rfc3339)
{
    g_autoptr(GDateTime) moment = g_date_time_new_from_iso8601(rfc3339, NULL);
    g_autoptr(GDateTime) local = moment ? g_date_time_to_local(moment) : NULL;
    return local ? g_date_time_format(local, "%Y-%m-%d %H:%M:%S") : g_strdup(rfc3339);
}

static char *format_number(CellType type, double value, const char *unit)
{
    if (type == CELL_AMOUNT && g_strcmp0(unit, "ms") == 0)
        type = CELL_MILLISECONDS;
    if (type == CELL_AMOUNT && g_strcmp0(unit, "bytes") == 0)
        type = CELL_BYTES;

    if (type == CELL_PERCENT)
        return g_strdup_printf("%.1f%%", value);
    if (type == CELL_CHANGE)
        return g_strdup_printf("%+.1f%%", value);
    if (type == CELL_MILLISECONDS)
        return format_grouped(value, decimals_for(value, 1), " ms");
    if (type == CELL_BYTES && value >= 0 && value < 0x1p63)
        return size_format((uint64_t)value);
    if (type == CELL_BYTES && value < 0 && value > -0x1p63) {
        g_autofree char *size = size_format((uint64_t)-value);
        return g_strconcat("-", size, NULL);
    }
    return format_grouped(value, decimals_for_plain(value), "");
}

static char *format_plain(const json_t *value)
{
    if (!value || json_is_null(value))
        return g_strdup("");
    if (json_is_string(value))
        return g_strdup(json_string_value(value));
    return json_is_object(value) ? labels_format(value) : json_to_text(value);
}

char *table_format_cell(CellType type, const json_t *value, const char *unit)
{
    if (json_is_number(value) && type != CELL_TEXT)
        return format_number(type, json_number_value(value), unit);
    if (json_is_boolean(value))
        return g_strdup(json_is_true(value) ? "yes" : "no");
    g_autofree char *text = json_is_string(value) && type == CELL_TIME
                                ? format_local_time(json_string_value(value))
                                : format_plain(value);
    return text_printable(text);
}

static GPtrArray *shown_columns(const Table *table, const json_t *rows, bool for_text)
{
    GPtrArray *shown = g_ptr_array_new();
    for (const Column *column = table->columns; column->key; column++) {
        bool show = !column->optional;
        for (size_t i = 0; !show && i < json_array_size(rows); i++)
            show = member_of(json_array_get(rows, i), column->key) != NULL;
        if (show && (column->heading || !for_text))
            g_ptr_array_add(shown, (void *)column);
    }
    return shown;
}

bool column_is_numeric(const Column *column)
{
    return column->type != CELL_TEXT && column->type != CELL_TIME && column->type != CELL_LABELS;
}

/* The columns that a line has no room for go on below it, indented and still aligned. */
static void print_row(FILE *out, size_t room, bool is_outline, const GPtrArray *columns,
                      const size_t *widths, char **cells)
{
    enum { INDENT = 4, GAP = 2 };
    g_autoptr(GString) lines = g_string_new(NULL);
    size_t used = 0;
    for (unsigned i = 0; i < columns->len; i++) {
        bool left = !column_is_numeric(columns->pdata[i]);
        bool is_last = i + 1 == columns->len;
        size_t width = left && is_last ? text_width(cells[i]) : widths[i];
        int padding = (int)(width - text_width(cells[i]));
        if (i > 0 && used + width > room && !(is_last && is_outline)) {
            g_string_truncate(lines, strlen(g_strchomp(lines->str)));
            g_string_append_printf(lines, "\n%*s", INDENT, "");
            used = INDENT;
        }
        g_string_append_printf(lines, "%*s%s%*s", left ? 0 : padding, "", cells[i],
                               (left ? padding : 0) + GAP, "");
        used += width + GAP;
    }
    fprintf(out, "%s\n", g_strchomp(lines->str));
}

GPtrArray *table_cells(const Table *table, const json_t *report, GPtrArray **ret_columns)
{
    const json_t *rows = json_object_get(report, table->rows);
    GPtrArray *columns = *ret_columns = shown_columns(table, rows, true);
    GPtrArray *cells = g_ptr_array_new_with_free_func(g_free);
    const char *unit = json_get_text(report, "unit");
    for (size_t line = 0; line <= json_array_size(rows); line++) {
        for (unsigned i = 0; i < columns->len; i++) {
            const Column *column = columns->pdata[i];
            char *cell = line == 0
                             ? g_strdup(column->heading)
                             : table_format_cell(
                                   column->type,
                                   member_of(json_array_get(rows, line - 1), column->key), unit);
            g_ptr_array_add(cells, cell);
        }
    }
    return cells;
}

void table_print_text(FILE *out, const Table *table, const json_t *report)
{
    if (json_array_size(json_object_get(report, table->rows)) == 0) {
        fprintf(out, "%s\n", table->empty);
        return;
    }
    g_autoptr(GPtrArray) columns = NULL;
    g_autoptr(GPtrArray) cells = table_cells(table, report, &columns);
    g_autofree size_t *widths = g_new0(size_t, columns->len);
    for (unsigned at = 0; at < cells->len; at++)
        widths[at % columns->len] = MAX(widths[at % columns->len], text_width(cells->pdata[at]));
    size_t room = terminal_columns(out);
    for (unsigned at = 0; at < cells->len; at += columns->len)
        print_row(out, room, table->is_outline, columns, widths, (char **)cells->pdata + at);
}

static void print_csv_field(FILE *out, const char *plain, bool is_number)
{
    g_autofree char *safe = text_printable(plain); /* CSV is read on terminals too */
    g_autoptr(GString) field = g_string_new(safe);
    char first = safe[strspn(safe, " ")];
    if (!is_number && first && strchr("=+-@", first))
        g_string_prepend_c(field, '\'');
    if (strpbrk(field->str, ",;\"")) {
        g_string_replace(field, "\"", "\"\"", 0);
        g_string_append_c(g_string_prepend_c(field, '"'), '"');
    }
    fputs(field->str, out);
}

static void print_csv_value(FILE *out, const json_t *value)
{
    g_autofree char *plain = format_plain(value);
    print_csv_field(out, plain, json_is_number(value));
}

void table_print_csv(FILE *out, const Table *table, const json_t *report)
{
    const json_t *rows = json_object_get(report, table->rows);
    g_autoptr(GPtrArray) columns = shown_columns(table, rows, false);
    for (size_t line = 0; line <= json_array_size(rows); line++) {
        for (unsigned i = 0; i < columns->len; i++) {
            const char *key = ((const Column *)columns->pdata[i])->key;
            if (line == 0)
                print_csv_field(out, strchr(key, '.') ? strchr(key, '.') + 1 : key, false);
            else
                print_csv_value(out, member_of(json_array_get(rows, line - 1), key));
            fputc(i + 1 < columns->len ? ',' : '\n', out);
        }
    }
}
