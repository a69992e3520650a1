/* What changed between two sources: a plain subtraction, with PerfView's overweight analysis. */
#include <math.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/views/analysis.h"
#include "lib/views/report.h"

typedef enum { SORT_EXCLUSIVE, SORT_INCLUSIVE, SORT_OVERWEIGHT, SORT_NAME } SortColumn;
static const char *const sort_columns[] = {"exclusive", "inclusive", "overweight", "name", NULL};

/* A name that explains less of the change than this, in percent, is noise to overweight analysis.
 */
#define MIN_RESPONSIBILITY 2

typedef struct {
    const char *name;
    double base, test; /* inclusive */
    double exclusive_delta;
    double responsibility, overweight; /* in percent; NAN where undefined */
    int interest;
} Change;

static void weigh(Change *change, double base_total, double test_total)
{
    double delta = change->test - change->base;
    change->responsibility = 100 * delta / (test_total - base_total);
    change->overweight = change->responsibility * base_total / change->base;
    double responsibility = fabs(change->responsibility), share = change->test / test_total;
    change->interest = (fabs(change->overweight) > 110) + (responsibility > 5) +
                       (responsibility > 20) + (responsibility > 100) + (share < 0.95) +
                       (share < 0.75);
}

static Change change_of(const Analysis *analysis, const Tally *tally, FrameId name)
{
    Change change = {tree_name(analysis->names, name), .responsibility = NAN, .overweight = NAN};
    change.exclusive_delta = tally_cost(tally, name).exclusive;
    for (const BreakdownCell *cell = NULL; (cell = breakdown_next(&tally->by_slice, name, cell));) {
        if (cell->slice == SLICE_BASE)
            change.base -= cell->value;
        else
            change.test += cell->value;
    }
    if (change.base != 0 && change.test != 0 && analysis->base.total != analysis->test.total)
        weigh(&change, analysis->base.total, analysis->test.total);
    return change;
}

static int compare_changes(const void *a, const void *b, void *context)
{
    const Change *left = a, *right = b;
    SortColumn sort = *(const int *)context;
    if (sort == SORT_NAME)
        return strcmp(left->name, right->name);
    if (sort == SORT_OVERWEIGHT && left->interest != right->interest)
        return right->interest - left->interest;
    if (sort == SORT_OVERWEIGHT && left->overweight != right->overweight)
        return left->overweight > right->overweight ? -1 : 1;
    int order = sort == SORT_EXCLUSIVE
                    ? compare_costs(left->exclusive_delta, "", right->exclusive_delta, "")
                    : 0;
    return order
               ?: compare_costs(left->test - left->base, left->name, right->test - right->base,
                                right->name);
}

static json_t *row_of(const Analysis *analysis, const Change *change)
{
    json_t *row = json_pack("{so}", "name", json_text(change->name));
    json_object_set_new(row, "base", analysis_amount(analysis, change->base));
    json_object_set_new(row, "test", analysis_amount(analysis, change->test));
    json_object_set_new(row, "delta", analysis_amount(analysis, change->test - change->base));
    json_object_set_new(row, "exclusive_delta", analysis_amount(analysis, change->exclusive_delta));
    json_object_set_new(row, "responsibility", json_amount(change->responsibility));
    json_object_set_new(row, "overweight", json_amount(change->overweight));
    json_object_set_new(row, "interest",
                        isnan(change->overweight) ? json_null() : json_integer(change->interest));
    return row;
}

static Error *run(const ViewRequest *request, json_t *report)
{
    g_auto(Analysis) analysis = {0};
    g_auto(Tally) tally = {0};
    uint32_t limit = DEFAULT_LIMIT;
    int sort = SORT_EXCLUSIVE;
    TRY(analysis_init(&analysis, request));
    TRY(analysis_limit(request->options, &limit));
    TRY(options_choice(request->options, "sort", sort_columns, &sort));
    TRY(analysis_tally(&analysis, &tally, report));
    if (analysis.base.trust.parts != analysis.test.trust.parts)
        json_append_once(
            json_object_get(report, "warnings"),
            "base and test differ in their number of captures (%.0f and %.0f), and "
            "totals are subtracted as they are; read overweight, which allows for that",
            (double)analysis.base.trust.parts, (double)analysis.test.trust.parts);

    g_autoptr(GArray) names = tally_names(&tally);
    g_autoptr(GArray) changes = g_array_new(false, false, sizeof(Change));
    for (unsigned i = 0; i < names->len; i++) {
        Change change = change_of(&analysis, &tally, g_array_index(names, FrameId, i));
        if (sort != SORT_OVERWEIGHT || fabs(change.responsibility) >= MIN_RESPONSIBILITY)
            g_array_append_val(changes, change);
    }
    g_array_sort_with_data(changes, compare_changes, &sort);

    json_t *rows = json_array();
    for (unsigned i = 0; i < MIN(changes->len, limit); i++)
        json_array_append_new(rows, row_of(&analysis, &g_array_index(changes, Change, i)));
    json_object_set_new(report, "row_count", json_integer(changes->len));
    json_object_set_new(report, "rows", rows);
    return NULL;
}

static const Column columns[] = {
    {"Exc delta", "exclusive_delta", CELL_AMOUNT},
    {"Inc delta", "delta", CELL_AMOUNT},
    {"Base", "base", CELL_AMOUNT},
    {"Test", "test", CELL_AMOUNT},
    {"Responsibility", "responsibility", CELL_PERCENT},
    {"Overweight", "overweight", CELL_PERCENT},
    {NULL, "interest"},
    {"Name", "name"},
    {0},
};
static const Table table = {"rows", columns, "nothing to compare"};

static void print_text(FILE *out, const json_t *report)
{
    g_autofree char *base = report_summary(report, json_object_get(report, "base"));
    g_autofree char *test = report_summary(report, json_object_get(report, "test"));
    g_autofree char *delta = report_amount(report, report, "total");
    text_print_line(out, "Base:   %s", base);
    text_print_line(out, "Test:   %s", test);
    text_print_line(out, "Change: %s%s", json_get_number(report, "total") > 0 ? "+" : "", delta);
    fputc('\n', out);
    table_print_text(out, &table, report);
    report_print_cut(out, report, "rows", "row_count", "names");
}

static void print_csv(FILE *out, const json_t *report)
{
    table_print_csv(out, &table, report);
}

static const OptionSpec diff_options[] = {
    {"sort", "COLUMN", "exclusive (default), inclusive, overweight or name"},
    {"limit", "N", "Show N rows; 0 for all (default 25)"},
    {0},
};

const View diff_view = {
    .name = "diff",
    .summary = "Show what changed between two sources",
    .details =
        "Deltas are TEST minus BASE. Responsibility is a method's share of the whole change.\n"
        "Overweight is its growth against the total's: 100% is average.\n",
    .examples = "fleetprof diff before.nettrace after.nettrace\n"
                "fleetprof diff before/ after/ --just-my-code --sort overweight\n",
    .options = OPTION_GROUPS(diff_options, stack_options),
    .compares = true,
    .run = run,
    .print_text = print_text,
    .print_csv = print_csv,
};
