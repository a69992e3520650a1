/* Events and their fields. */
#include "lib/views/events.h"

#include "lib/base/text.h"
#include "lib/dotnet/event_rows.h"
#include "lib/views/inquiry.h"
#include "lib/views/report.h"

Error *events_read_filters(const Options *options, json_t *query)
{
    TRY(inquiry_pass_on(options, "provider", query, "providers"));
    TRY(inquiry_pass_on(options, "name", query, "names"));
    TRY(inquiry_pass_on(options, "thread", query, "threads"));
    TRY(inquiry_pass_on(options, "text", query, "texts"));
    json_object_set_new(query, "all", json_boolean(options_has(options, "all")));

    g_autoptr(json_t) columns = json_array();
    g_auto(GStrv) names = g_strsplit(options_text(options, "columns") ?: "", ",", 0);
    for (char **name = names; *name; name++)
        if (*g_strstrip(*name))
            json_append_once(columns, "%s", *name);
    if (options_has(options, "columns") && json_array_size(columns) == 0)
        return error_new(ERROR_MISUSE, "--columns takes the names of fields, between commas");
    json_object_set(query, "columns", columns);
    return NULL;
}

static Error *add_part(const Profile *part, void *types)
{
    const char *key;
    json_t *type;
    json_object_foreach (json_object_get(part->origin.answer, "types"), key, type) {
        inquiry_add_numbers(inquiry_member(types, key), type);
    }
    return NULL;
}

static json_t *commonest_first(json_t *types)
{
    g_auto(BestRows) rows = best_rows_new(0);
    const char *key;
    json_t *type;
    json_object_foreach (types, key, type) {
        best_rows_add(&rows, -json_get_number(type, "count"), json_incref(type));
    }
    return best_rows_list(&rows);
}

static void reverse(json_t *array)
{
    for (size_t low = 0, high = json_array_size(array); low + 1 < high; low++) {
        json_t *first = json_incref(json_array_get(array, low));
        json_array_set(array, low, json_array_get(array, --high));
        json_array_set_new(array, high, first);
    }
}

static void warn_of_absent_columns(const json_t *columns, json_t *report)
{
    const json_t *rows = json_object_get(report, "rows");
    const char *column;
    for (size_t i = 0; json_array_size(rows) > 0 && (column = json_nth_text(columns, i)); i++) {
        size_t at = 0;
        while (at < json_array_size(rows) &&
               !json_object_get(json_object_get(json_array_get(rows, at), "fields"), column))
            at++;
        if (at == json_array_size(rows))
            json_append_once(json_object_get(report, "warnings"),
                             "none of these events has a field '%s'", column);
    }
}

static Error *run(const ViewRequest *request, json_t *report)
{
    const Options *options = request->options;
    g_auto(Inquiry) inquiry = {0};
    TRY(inquiry_init(&inquiry, request, "events", "events"));
    TRY(events_read_filters(options, inquiry.query));
    bool last = options_has(options, "last");
    inquiry.order = last ? LATEST_FIRST : EARLIEST_FIRST;
    json_object_set_new(inquiry.query, "last", json_boolean(last));
    json_object_set_new(inquiry.query, "stacks", json_boolean(options_has(options, "stacks")));

    g_autoptr(json_t) types = json_object();
    TRY(inquiry_run(&inquiry, add_part, types, report));
    if (last)
        reverse(json_object_get(report, "rows"));
    json_object_set_new(report, "types", commonest_first(types));
    json_object_set(report, "columns", json_object_get(inquiry.query, "columns"));
    json_object_set_new(report, "lists",
                        json_string(options_has(options, "types") ? "types" : "rows"));
    warn_of_absent_columns(json_object_get(report, "columns"), report);
    return NULL;
}

/* The rows as a table can show them: a cell for each chosen field, or one for all. */
typedef struct {
    json_t *report;
    GArray *columns;
    GPtrArray *texts;
} Sheet;

static void sheet_clear(Sheet *sheet)
{
    json_decref(sheet->report);
    g_array_unref(sheet->columns);
    g_ptr_array_unref(sheet->texts);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sheet, sheet_clear)

/* Text prints a heading as it is, so it keeps only what is harmless on a terminal. */
static void add_field_column(Sheet *sheet, const char *field)
{
    char *key = g_strconcat("cells.", g_ascii_isalpha(*field) ? "" : "_", field, NULL);
    char *heading = g_strcanon(strchr(key, '.') + 1, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS, '_');
    g_ptr_array_add(sheet->texts, key);
    g_array_append_val(sheet->columns, ((Column){heading, key}));
}

static json_t *flatten(const Sheet *sheet, const json_t *row, const json_t *chosen)
{
    json_t *flat = json_copy((json_t *)row);
    const json_t *fields = json_object_get(row, "fields"), *stack = json_object_get(row, "stack");
    g_autofree char *all = json_array_size(chosen) ? NULL : event_fields_format(fields);
    json_object_set_new(flat, "fields", json_text(all));
    for (size_t i = 0; i < json_array_size(chosen); i++) {
        json_t *value = json_object_get(fields, json_nth_text(chosen, i) ?: "");
        g_autofree char *nested = json_is_object(value) ? event_fields_format(value) : NULL;
        json_t *cell = nested ? json_text(nested) : json_incref(value);
        json_object_set_new(inquiry_member(flat, "cells"), strchr(sheet->texts->pdata[i], '.') + 1,
                            cell);
    }
    g_autoptr(GString) frames = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(stack); i++)
        g_string_append_printf(frames, "%s%s", i ? ";" : "", json_nth_text(stack, i) ?: "");
    if (stack)
        json_object_set_new(flat, "stack", json_text(frames->str));
    return flat;
}

static Sheet sheet_of(const json_t *report)
{
    static const Column first[] = {
        PLACE_COLUMNS,     {"Offset", "time_ms", CELL_MILLISECONDS},
        {"Thread", "tid"}, {"Provider", "provider"},
        {"Name", "name"},
    };
    static const Column last[] = {
        {"Fields", "fields", CELL_TEXT, true},
        {NULL, "activity", CELL_TEXT, true},
        {NULL, "stack", CELL_TEXT, true},
    };
    Sheet sheet = {json_copy((json_t *)report), g_array_new(true, true, sizeof(Column)),
                   g_ptr_array_new_with_free_func(g_free)};
    const json_t *chosen = json_object_get(report, "columns"),
                 *rows = json_object_get(report, "rows");
    g_array_append_vals(sheet.columns, first, G_N_ELEMENTS(first));
    for (size_t i = 0; i < json_array_size(chosen); i++)
        add_field_column(&sheet, json_nth_text(chosen, i) ?: "");
    g_array_append_vals(sheet.columns, last, G_N_ELEMENTS(last));
    json_t *flat = json_array();
    for (size_t i = 0; i < json_array_size(rows); i++)
        json_array_append_new(flat, flatten(&sheet, json_array_get(rows, i), chosen));
    json_object_set_new(sheet.report, "rows", flat);
    return sheet;
}

/* The table has one line for each row, and the stacks go between them. */
static void print_with_stacks(FILE *out, const Table *table, const Sheet *sheet, const json_t *rows)
{
    g_autofree char *text = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&text, &size);
    inquiry_print_rows(memory ?: out, table, sheet->report);
    if (!memory || fclose(memory) != 0)
        return;
    const char *line = text;
    for (size_t i = 0; *line; i++) {
        size_t length = strcspn(line, "\n");
        fprintf(out, "%.*s\n", (int)length, line);
        line += length + (line[length] != '\0');
        const json_t *stack = i > 0 ? json_object_get(json_array_get(rows, i - 1), "stack") : NULL;
        for (size_t at = json_array_size(stack); at-- > 0;)
            text_print_line(out, "        at %s", json_nth_text(stack, at) ?: "");
    }
}

static const Column type_columns[] = {
    {"Count", "count", CELL_NUMBER},
    {"Provider", "provider"},
    {"Name", "name"},
    {0},
};

static bool lists_types(const json_t *report)
{
    return g_strcmp0(json_get_text(report, "lists"), "types") == 0;
}

static void print_text(FILE *out, const json_t *report)
{
    size_t types = json_array_size(json_object_get(report, "types"));
    g_autofree char *count = report_count(json_get_number(report, "row_count"));
    inquiry_print_heading(out, report, "Events: %s of %zu type%s", count, types,
                          text_plural(types));
    if (types == 0)
        return;
    fputc('\n', out);
    if (lists_types(report)) {
        table_print_text(out, &(Table){"types", type_columns, ""}, report);
        return;
    }
    g_auto(Sheet) sheet = sheet_of(report);
    print_with_stacks(out, &(Table){"rows", (const void *)sheet.columns->data, ""}, &sheet,
                      json_object_get(report, "rows"));
    report_print_cut(out, report, "rows", "row_count", "events");
}

static void print_csv(FILE *out, const json_t *report)
{
    if (lists_types(report)) {
        table_print_csv(out, &(Table){"types", type_columns}, report);
        return;
    }
    g_auto(Sheet) sheet = sheet_of(report);
    table_print_csv(out, &(Table){"rows", (const void *)sheet.columns->data}, sheet.report);
}

static const OptionSpec events_options[] = {
    {"provider", "TEXT", "keep events with this in their provider's name", .repeats = true},
    {"name", "TEXT", "keep events with this in their name", .repeats = true},
    {"thread", "TID|TEXT", "keep only these threads", .repeats = true},
    {"text", "TEXT", "keep events with this in their NAME=VALUE fields; all must match",
     .repeats = true},
    {"columns", "FIELD,FIELD", "show only these fields; Outer.Inner is a nested one"},
    {"stacks", NULL, "show each event's stack"},
    {"types", NULL, "count the events of each type in place of listing them"},
    {"last", NULL, "show the last rows in place of the first"},
    {"all", NULL, "include the sampler's events, the list of methods and the agent's notes"},
    {"raw", NULL, "spell the stacks' names as the file has them"},
    {0},
};

const View events_view = {
    .name = "events",
    .summary = "List events and their fields",
    .details = "TEXT matches any part, in any case; * and ? are wildcards. --provider and --name\n"
               "find what --all adds, too.\n",
    .examples =
        "fleetprof events trace.nettrace --types\n"
        "fleetprof events trace.nettrace --name Exception/Start --text timeout --stacks\n"
        "fleetprof events trace.nettrace --provider Shop --columns Id,Total --limit 0 --csv\n",
    .options = OPTION_GROUPS(events_options, inquiry_options),
    .run = run,
    .print_text = print_text,
    .print_csv = print_csv,
};
