/* Methods by cost: PerfView's By Name. */
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/terminal.h"
#include "lib/base/text.h"
#include "lib/views/by.h"
#include "lib/views/fired.h"
#include "lib/views/locator.h"
#include "lib/views/report.h"

typedef enum { SORT_EXCLUSIVE, SORT_INCLUSIVE, SORT_NAME, SORT_FIRST, SORT_LAST } SortColumn;
static const char *const sort_columns[] = {"exclusive", "inclusive", "name", "first", "last", NULL};

typedef struct {
    const Analysis *analysis;
    const Tally *tally;
    Locator *locator;
    int sort;
    bool has_when;
    double
        full[WHEN_BUCKETS]; /* the cost that When shows as 100%; NAN where nothing was captured */
} Top;

static Span times_of(const Top *top, FrameId name)
{
    return g_array_index(top->tally->times, Span, name);
}

static int compare_names(const void *a, const void *b, void *context)
{
    const Top *top = context;
    FrameId left = *(const FrameId *)a, right = *(const FrameId *)b;
    if (top->sort == SORT_FIRST && times_of(top, left).start_ns != times_of(top, right).start_ns)
        return times_of(top, left).start_ns < times_of(top, right).start_ns ? -1 : 1;
    if (top->sort == SORT_LAST && times_of(top, left).end_ns != times_of(top, right).end_ns)
        return times_of(top, left).end_ns > times_of(top, right).end_ns ? -1 : 1;

    NameCost left_cost = tally_cost(top->tally, left), right_cost = tally_cost(top->tally, right);
    int order = 0;
    if (top->sort == SORT_EXCLUSIVE)
        order = compare_costs(left_cost.exclusive, "", right_cost.exclusive, "");
    if (!order && (top->sort == SORT_EXCLUSIVE || top->sort == SORT_INCLUSIVE))
        order = compare_costs(left_cost.inclusive, "", right_cost.inclusive, "");
    return order
               ?: strcmp(tree_name(top->analysis->names, left),
                         tree_name(top->analysis->names, right));
}

/* Sets "KEY_ms", from the start of the earliest capture, and "KEY_at" where the clock is known. */
static void set_time(const Top *top, json_t *object, const char *key, uint64_t time_ns)
{
    g_autofree char *offset_key = g_strconcat(key, "_ms", NULL);
    json_object_set_new(object, offset_key,
                        json_amount((double)(time_ns - top->tally->origin_ns) / NS_PER_MS));
    if (top->tally->origin_ns) {
        g_autofree char *clock_key = g_strconcat(key, "_at", NULL);
        g_autofree char *moment = time_format(time_ns / NS_PER_US);
        json_object_set_new(object, clock_key, json_text(moment));
    }
}

/* For time, 100% is one thread busy in each process captured; else half the fullest bucket. */
static void scale_when(Top *top, json_t *report)
{
    const When *when = &top->tally->when;
    double covered_ns[WHEN_BUCKETS], totals[WHEN_BUCKETS], fullest = 0;
    when_coverage(when, covered_ns);
    when_costs(when, 0, totals);
    for (int i = 0; i < WHEN_BUCKETS; i++)
        fullest = MAX(fullest, fabs(totals[i]));
    top->has_when = fullest != 0; /* a balance, such as net memory, belongs to no moment */
    if (!top->has_when)
        return;
    double unit_ns = analysis_unit_ns(top->analysis);
    for (int i = 0; i < WHEN_BUCKETS; i++)
        top->full[i] = covered_ns[i] == 0 ? NAN
                       : unit_ns > 0      ? covered_ns[i] / unit_ns
                                          : fullest / 2;

    json_t *range = json_object();
    set_time(top, range, "start", when->range.start_ns);
    set_time(top, range, "end", when->range.end_ns);
    json_object_set_new(report, "when", range);
}

static json_t *when_of(const Top *top, FrameId name)
{
    double costs[WHEN_BUCKETS];
    when_costs(&top->tally->when, name, costs);
    char text[WHEN_BUCKETS + 1] = "";
    for (int i = 0; i < WHEN_BUCKETS; i++)
        text[i] = isnan(top->full[i]) ? ' ' : when_character(costs[i] / top->full[i]);
    return json_string(text);
}

static json_t *row_of(const Top *top, FrameId name)
{
    NameCost cost = tally_cost(top->tally, name);
    json_t *row = json_pack("{so}", "name", json_text(tree_name(top->analysis->names, name)));
    analysis_set_cost(top->analysis, row, "exclusive", cost.exclusive);
    analysis_set_cost(top->analysis, row, "inclusive", cost.inclusive);
    Site home = locator_find_home(top->locator, tree_name(top->analysis->names, name));
    if (home.line) {
        json_object_set(row, "file",
                        json_object_get(site_document(top->locator->own, home), "path"));
        json_object_set_new(row, "line", json_integer(home.line));
    }
    if (top->has_when)
        json_object_set_new(row, "when", when_of(top, name));
    if (tally_has_times(top->tally)) {
        set_time(top, row, "first", times_of(top, name).start_ns);
        set_time(top, row, "last", times_of(top, name).end_ns - 1);
    }
    return row;
}

static Error *run(const ViewRequest *request, json_t *report)
{
    g_auto(Analysis) analysis = {0};
    g_auto(Tally) tally = {.wants_times = true};
    g_auto(Locator) locator = {request->resolver};
    Top top = {&analysis, &tally, &locator};
    uint32_t limit = DEFAULT_LIMIT;
    TRY(analysis_init(&analysis, request));
    TRY(analysis_limit(request->options, &limit));
    TRY(options_choice(request->options, "sort", sort_columns, &top.sort));
    analysis.read.when = analysis.read.homes = true;
    analysis.watch = locator_watch_homes;
    analysis.watch_context = &locator;
    TRY(analysis_tally(&analysis, &tally, report));
    if (top.sort >= SORT_FIRST && !tally_has_times(&tally))
        return error_new(ERROR_CONFLICT, "the source has no sample times to sort by");

    g_autoptr(GArray) names = tally_names(&tally);
    g_array_sort_with_data(names, compare_names, &top);
    if (tally_has_when(&tally))
        scale_when(&top, report);
    g_auto(ByLabel) by = {0};
    by_init(&by, &analysis, &tally.by_slice, 0, report);

    json_t *rows = json_array();
    for (unsigned i = 0; i < MIN(names->len, limit); i++) {
        json_t *row = row_of(&top, g_array_index(names, FrameId, i));
        by_fill_row(&by, g_array_index(names, FrameId, i), row);
        json_array_append_new(rows, row);
    }
    json_object_set_new(report, "row_count", json_integer(names->len));
    json_object_set_new(report, "rows", rows);
    return NULL;
}

/* Offsets suit one capture, and the clock several. */
static void print_rows(FILE *out, const json_t *report,
                       void (*print)(FILE *, const Table *, const json_t *))
{
    bool several = json_get_number(report, "captures") > 1;
    const Column columns[] = {
        {"Exc %", "exclusive_percent", CELL_PERCENT},
        {"Exclusive", "exclusive", CELL_AMOUNT},
        {"Inc %", "inclusive_percent", CELL_PERCENT},
        {"Inclusive", "inclusive", CELL_AMOUNT},
        BY_COLUMN,
        {"When", "when", CELL_TEXT, true},
        {"First", several ? "first_at" : "first_ms", several ? CELL_TIME : CELL_MILLISECONDS, true},
        {"Last", several ? "last_at" : "last_ms", several ? CELL_TIME : CELL_MILLISECONDS, true},
        {"Name", "name"},
        {NULL, "file", CELL_TEXT, true},
        {NULL, "line", CELL_NUMBER, true},
        {0},
    };
    print(out, &(Table){"rows", columns, NO_SAMPLES}, report);
}

/* A column of their own would begin where the longest name ends, far to the right. */
static json_t *with_places_in_names(const json_t *report)
{
    json_t *copy = json_deep_copy(report), *row;
    size_t index;
    json_array_foreach (json_object_get(copy, "rows"), index, row) {
        if (!json_get_text(row, "file"))
            continue;
        g_autofree char *place = report_place(row);
        json_object_set_new(row, "name",
                            json_sprintf("%s  %s", json_get_text_or(row, "name", ""), place));
    }
    return copy;
}

static size_t width_before_names(const Table *table, const json_t *report)
{
    g_autoptr(GPtrArray) columns = NULL;
    g_autoptr(GPtrArray) cells = table_cells(table, report, &columns);
    size_t total = 0;
    for (unsigned column = 0; column + 1 < columns->len; column++) {
        size_t widest = 0;
        for (unsigned at = column; at < cells->len; at += columns->len)
            widest = MAX(widest, text_width(cells->pdata[at]));
        total += widest + 2;
    }
    return total;
}

/* Whether any row had it. */
static bool remove_column(const json_t *report, const char *key)
{
    bool was_shown = false;
    size_t index;
    json_t *row;
    json_array_foreach (json_object_get(report, "rows"), index, row) {
        was_shown |= json_object_get(row, key) && !json_is_null(json_object_get(row, key));
        json_object_del(row, key);
    }
    return was_shown;
}

/* Takes times out of the rows until the names have room. A trigger's mark needs When. */
static void print_fitted(FILE *out, const Table *table, const json_t *report)
{
    enum { ROOM_FOR_TIMES = 50, ROOM_FOR_WHEN = 30 };
    size_t columns = terminal_columns(out);
    g_autoptr(GString) hidden = g_string_new(NULL);
    bool times_fit = width_before_names(table, report) + ROOM_FOR_TIMES <= columns;
    for (const Column *column = table->columns; !times_fit && column->key; column++) {
        bool is_time = column->type == CELL_TIME || column->type == CELL_MILLISECONDS;
        if (is_time && remove_column(report, column->key))
            text_list_add(hidden, column->heading);
    }
    if (!json_is_object(json_object_get(report, "trigger")) &&
        width_before_names(table, report) + ROOM_FOR_WHEN > columns &&
        remove_column(report, "when"))
        text_list_add(hidden, "When");
    table_print_text(out, table, report);
    if (hidden->len)
        fprintf(out, "No room for %s; widen the terminal, or add '| less -S'\n", hidden->str);
}

static void print_text(FILE *out, const json_t *report)
{
    if (!report_print_heading(out, report))
        return;
    g_autoptr(json_t) placed = with_places_in_names(report);
    g_autoptr(json_t) marked = fired_add_caret(placed, "rows");
    print_rows(out, marked, isatty(fileno(out)) ? print_fitted : table_print_text);
    report_print_cut(out, report, "rows", "row_count", "names");

    const json_t *when = json_object_get(report, "when");
    bool shows_when = json_get_text(json_array_get(json_object_get(marked, "rows"), 0), "when");
    if (when && shows_when && json_get_number(report, "captures") > 1) {
        g_autofree char *range = report_range(when, "start_at", "end_at");
        terminal_print_prose(out, "When runs %s; a blank is time without a capture", range);
    }
    by_print_legend(out, report);
}

static void print_csv(FILE *out, const json_t *report)
{
    print_rows(out, report, by_print_csv);
}

static const OptionSpec top_options[] = {
    {"sort", "COLUMN", "exclusive (default), inclusive, name, first or last"},
    {"limit", "N", "show N rows; 0 for all (default 25)"},
    {0},
};

const View top_view = {
    .name = "top",
    .summary = "List methods by cost",
    .details = "Exclusive cost is spent in the method itself; inclusive cost adds its callees.\n"
               "When cuts the time range into 32 parts: _ is nothing, 0 to 9 are tenths of a\n"
               "core, A is one core, K two.\n",
    .examples = "fleetprof top trace.nettrace\n"
                "fleetprof top service=orders --just-my-code --by host\n"
                "fleetprof top runs/ --include 'Checkout' --fold '^System.' --sort inclusive\n",
    .options = OPTION_GROUPS(top_options, by_options, stack_options),
    .run = run,
    .print_text = print_text,
    .print_csv = print_csv,
};
