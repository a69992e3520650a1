#include "lib/views/inquiry.h"

#include <math.h>
#include <string.h>

#include "lib/base/json_sum.h"
#include "lib/base/terminal.h"
#include "lib/base/text.h"
#include "lib/views/fired.h"
#include "lib/views/report.h"

const OptionSpec inquiry_options[] = {
    {"from-offset", "D", "start this far into each capture"},
    {"to-offset", "D", "end this far into each capture"},
    {"limit", "N", "show N rows; 0 for all (default 25)"},
    {0},
};

Error *inquiry_init(Inquiry *inquiry, const ViewRequest *request, const char *about,
                    const char *kind)
{
    *inquiry = (Inquiry){.length_key = "duration_ms", .limit = DEFAULT_LIMIT, .request = request};
    g_auto(Analysis) shared = {0};
    TRY(analysis_init(&shared, request));
    TRY(analysis_limit(request->options, &inquiry->limit));
    inquiry->rows = best_rows_new(inquiry->limit);
    inquiry->query = json_pack("{ss sI}", "about", about, "limit", (json_int_t)inquiry->limit);
    inquiry->read = shared.read;
    inquiry->read.threads = false;
    inquiry->read.kind = kind;
    inquiry->read.query = inquiry->query;
    return NULL;
}

void inquiry_clear(Inquiry *inquiry)
{
    json_decref(inquiry->query);
    best_rows_clear(&inquiry->rows);
    trust_clear(&inquiry->trust);
    g_free(inquiry->unanswered_format);
}

Error *inquiry_sort(Inquiry *inquiry, const char *longest, RowOrder usual)
{
    int by_length = usual == LONGEST_FIRST;
    TRY(options_choice(inquiry->request->options, "sort", (const char *[]){"time", longest, NULL},
                       &by_length));
    inquiry->order = by_length ? LONGEST_FIRST : EARLIEST_FIRST;
    json_object_set_new(inquiry->query, "longest_first", json_boolean(by_length));
    return NULL;
}

Error *inquiry_pass_on(const Options *options, const char *option, json_t *query, const char *key)
{
    json_t *values = json_array();
    json_object_set_new(query, key, values);
    for (size_t i = 0; i < options_count(options, option); i++) {
        if (!*options_nth(options, option, i))
            return error_new(ERROR_MISUSE, "--%s is empty (an unset shell variable?)", option);
        json_array_append_new(values, json_text(options_nth(options, option, i)));
    }
    return NULL;
}

static double moment_us(const Profile *part, const json_t *row)
{
    return (double)part->origin.started_at_us + 1000 * json_get_number(row, "time_ms");
}

void inquiry_place_row(const Profile *part, json_t *row)
{
    const json_t *labels = part->origin.labels;
    double at_us = moment_us(part, row);
    bool timed = json_object_get(row, "time_ms") && part->origin.started_at_us > 0;
    if (timed && at_us > 0 && at_us < 2e17) { /* some 6,000 years */
        g_autofree char *time = time_format((int64_t)at_us);
        json_object_set_new(row, "time", json_text(time));
    }
    json_object_set(row, "capture",
                    json_object_get(labels, "capture") ?: json_object_get(labels, "file"));
    json_object_set(row, "host", json_object_get(labels, "host"));
}

static Error *add_part(const Profile *part, void *context)
{
    Inquiry *inquiry = context;
    const json_t *answer = part->origin.answer;
    if (json_object_size(answer) == 0) {
        inquiry->unanswered += origin_captures(&part->origin);
        g_free(inquiry->unanswered_format);
        inquiry->unanswered_format = g_strdup(part->origin.format);
        return NULL;
    }
    trust_add(&inquiry->trust, part);
    const json_t *rows = json_object_get(answer, "rows");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        double key = inquiry->order == LONGEST_FIRST  ? -json_get_number(row, inquiry->length_key)
                     : inquiry->order == LATEST_FIRST ? -moment_us(part, row)
                                                      : moment_us(part, row);
        if (!best_rows_offer(&inquiry->rows, key))
            break;
        inquiry_place_row(part, row);
        best_rows_add(&inquiry->rows, key, json_incref(row));
    }
    inquiry->row_count += json_get_number(answer, "row_count");
    return inquiry->visit(part, inquiry->context);
}

static Error *explain_no_answer(const Inquiry *inquiry)
{
    const char *source = inquiry->request->source, *format = inquiry->unanswered_format;
    if (format && strcmp(format, "nettrace") != 0)
        return error_new(ERROR_CONFLICT, "%s is %s, and only a nettrace has events", source,
                         format);
    return error_hint(error_new(ERROR_NOT_FOUND,
                                "%s has no artefact, or none any more, and so no events", source),
                      "its summary figures are still there, for 'fleetprof trend' and 'diff'");
}

Error *inquiry_run(Inquiry *inquiry, PartVisitor visit, void *context, json_t *report)
{
    const ViewRequest *request = inquiry->request;
    inquiry->visit = visit;
    inquiry->context = context;
    TRY(request->resolver->read(request->resolver, request->source, &inquiry->read, add_part,
                                inquiry, report));
    if (inquiry->trust.parts == 0)
        return explain_no_answer(inquiry);

    json_t *warnings = json_object_get(report, "warnings");
    if (inquiry->unanswered)
        json_append_once(warnings,
                         "left out %.0f capture%s with no nettrace, or whose artefact is gone",
                         (double)inquiry->unanswered, text_plural(inquiry->unanswered));
    if (inquiry->row_count > MAX_ANSWER_ROWS && inquiry->limit > MAX_ANSWER_ROWS)
        json_append_once(warnings,
                         "a view has at most %d rows, so the rest is left out; "
                         "--from-offset and --to-offset choose a part",
                         MAX_ANSWER_ROWS);
    trust_warn(&inquiry->trust, 0, warnings);
    json_object_set_new(report, "captures", json_amount((double)inquiry->trust.parts));
    json_object_set_new(report, "row_count", json_amount(inquiry->row_count));
    json_object_set_new(report, "rows", best_rows_list(&inquiry->rows));
    return NULL;
}

void inquiry_add_numbers(json_t *sums, const json_t *more)
{
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)more, key, value) {
        if (json_is_number(value))
            json_add(sums, key, json_number_value(value));
        else if (!json_object_get(sums, key))
            json_object_set(sums, key, value);
    }
}

json_t *inquiry_member(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

void inquiry_print_heading(FILE *out, const json_t *report, const char *format, ...)
{
    g_autofree char *text = TEXT_FORMATTED(format);
    g_autofree char *source = report_source(report);
    fired_print_heading(out, report);
    terminal_print_prose(out, "%s%s%s", text, source ? ", in " : "", source ?: "");
}

static bool differs(const json_t *rows, const char *key)
{
    const json_t *first = json_object_get(json_array_get(rows, 0), key);
    for (size_t i = 1; first && i < json_array_size(rows); i++)
        if (!json_equal(first, json_object_get(json_array_get(rows, i), key)))
            return true;
    return false;
}

void inquiry_print_rows(FILE *out, const Table *table, const json_t *report)
{
    static const Column distance = {"Since firing", FIRED_DISTANCE, CELL_MILLISECONDS, true};
    const json_t *rows = json_object_get(report, table->rows);
    bool several = json_get_number(report, "captures") > 1;
    g_autoptr(GArray) columns = g_array_new(true, true, sizeof(Column));
    for (const Column *column = table->columns; column->key; column++) {
        const char *key = column->key;
        bool shown = !strcmp(key, "time") || !strcmp(key, "capture") ? several
                     : !strcmp(key, "host") || !strcmp(key, "pid")   ? differs(rows, key)
                                                                     : true;
        if (shown)
            g_array_append_val(columns, *column);
        if (!strcmp(key, "time_ms"))
            g_array_append_val(columns, distance);
    }
    g_autoptr(json_t) placed = fired_add_distances(report, table->rows);
    table_print_text(out, &(Table){table->rows, (const void *)columns->data, table->empty}, placed);
}

char *inquiry_format(const json_t *object, const char *key, CellType type)
{
    return table_format_cell(type, json_object_get(object, key), NULL);
}
