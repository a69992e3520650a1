/* What changed between two sources: verdicts, and PerfView's overweight analysis. */
#include <math.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/views/diff_output.h"
#include "lib/views/disjoint.h"
#include "lib/views/figure_log.h"
#include "lib/views/gate.h"
#include "lib/views/heap_changes.h"
#include "lib/views/report.h"
#include "lib/views/stored.h"

typedef enum {
    SORT_EXCLUSIVE,
    SORT_INCLUSIVE,
    SORT_OVERWEIGHT,
    SORT_NAME,
    SORT_VERDICT
} SortColumn;
static const char *const sort_columns[] = {"exclusive", "inclusive", "overweight",
                                           "name",      "verdict",   NULL};

typedef enum { FORMAT_TEXT, FORMAT_MARKDOWN, FORMAT_JUNIT } Format;
static const char *const formats[] = {"text", "markdown", "junit", NULL};

/* A name that explains less of the change than this, in percent, is noise to overweight analysis.
 */
#define MIN_RESPONSIBILITY 2

/* Growth that is not significant among all methods, but too large to pass in silence, or at all. */
#define NOTABLE_SHARE 0.01
#define ALARMING_CHANGE 0.5
#define SUGGESTIVE_P 0.05

/* Three unsteady runs a side can leave even such growth far from significance. */
#define STARK_CHANGE 1
#define STARK_SHARE 0.05

typedef struct {
    const char *name;
    double base, test; /* inclusive */
    double exclusive_delta;
    double responsibility, overweight; /* in percent; NAN where undefined */
    int interest;
    const Judgement *judgement; /* NULL without verdicts */
} Change;

typedef struct {
    Analysis analysis;
    Gate gate;
    Census census;
    Merge merge;
    CallTree tree;
    Tally tally;
    Criteria criteria;
    Judgement *judgements;
    bool plain; /* a subtraction of totals, with no verdicts */
    int sort, format;
    uint32_t limit;
} Diff;

static void diff_clear(Diff *diff)
{
    g_free(diff->judgements);
    tally_clear(&diff->tally);
    merge_clear(&diff->merge);
    gate_clear(&diff->gate);
    census_clear(&diff->census);
    analysis_clear(&diff->analysis);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Diff, diff_clear)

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

/* What a side's costs are divided by. */
static double divisor_of(const Diff *diff, const Reading *reading)
{
    return diff->plain ? 1 : (double)reading->trust.parts;
}

static double *exclusive_deltas(const Diff *diff)
{
    const CallTree *tree = &diff->tree;
    double *deltas = g_new0(double, tree->names->count);
    g_autofree double *base = g_new0(double, tree->names->count);
    for (uint32_t row = 0; row < tree->profile->row_count; row++) {
        double *sums = tree_row_slice(tree, row) == SLICE_BASE ? base : deltas;
        sums[tree->nodes[tree->row_nodes[row]].frame] += tree_row_value(tree, row);
    }
    for (FrameId name = 0; name < tree->names->count; name++)
        deltas[name] = deltas[name] / divisor_of(diff, &diff->analysis.test) +
                       base[name] / divisor_of(diff, &diff->analysis.base);
    return deltas;
}

static Change change_of(const Diff *diff, FrameId name, double exclusive_delta)
{
    const Analysis *analysis = &diff->analysis;
    double base_divisor = divisor_of(diff, &analysis->base);
    double test_divisor = divisor_of(diff, &analysis->test);
    Change change = {
        .name = tree_name(analysis->names, name),
        .exclusive_delta = exclusive_delta,
        .responsibility = NAN,
        .overweight = NAN,
        .judgement = diff->judgements ? &diff->judgements[name] : NULL,
    };
    const Breakdown *costs = &diff->tally.by_slice;
    for (const BreakdownCell *cell = NULL; (cell = breakdown_next(costs, name, cell));) {
        if (cell->slice == SLICE_BASE)
            change.base -= cell->value / base_divisor;
        else
            change.test += cell->value / test_divisor;
    }
    double base_total = analysis->base.total / base_divisor;
    double test_total = analysis->test.total / test_divisor;
    if (change.base != 0 && change.test != 0 && base_total != test_total)
        weigh(&change, base_total, test_total);
    return change;
}

static bool is_regression(const Change *change)
{
    return change->judgement && change->judgement->verdict == VERDICT_REGRESSED;
}

static int compare_changes(const void *a, const void *b, void *context)
{
    const Change *left = a, *right = b;
    SortColumn sort = *(const int *)context;
    if (is_regression(left) != is_regression(right))
        return is_regression(left) ? -1 : 1;
    if (sort == SORT_VERDICT && left->judgement && right->judgement) {
        const Judgement *first = left->judgement, *second = right->judgement;
        if (first->verdict != second->verdict)
            return first->verdict < second->verdict ? -1 : 1;
        if (first->blamed != second->blamed)
            return first->blamed > second->blamed ? -1 : 1;
    }
    if (sort == SORT_NAME)
        return strcmp(left->name, right->name);
    if (sort == SORT_OVERWEIGHT && left->interest != right->interest)
        return right->interest - left->interest;
    if (sort == SORT_OVERWEIGHT && left->overweight != right->overweight)
        return left->overweight > right->overweight ? -1 : 1;
    int order = sort == SORT_EXCLUSIVE || sort == SORT_VERDICT
                    ? compare_costs(left->exclusive_delta, "", right->exclusive_delta, "")
                    : 0;
    return order
               ?: compare_costs(left->test - left->base, left->name, right->test - right->base,
                                right->name);
}

static void add_verdict(const Diff *diff, const Judgement *judgement, json_t *row)
{
    json_object_set_new(
        row, "verdict",
        json_string(verdict_name(judgement ? judgement->verdict : VERDICT_INCONCLUSIVE)));
    if (!judgement)
        return;
    judgement_fill_row(judgement, &diff->tree, row);
    if (judgement->explained_by && judgement->verdict == VERDICT_SAME)
        json_object_set_new(row, "explained_by",
                            json_text(tree_name(diff->tree.names, judgement->explained_by)));
}

static json_t *share_of(const Reading *reading, double mean_cost)
{
    return report_percent(mean_cost * (double)reading->trust.parts, reading->total);
}

static json_t *row_of(const Diff *diff, const Change *change)
{
    const Analysis *analysis = &diff->analysis;
    json_t *row = json_pack("{so}", "name", json_text(change->name));
    json_object_set_new(row, "base", analysis_amount(analysis, change->base));
    json_object_set_new(row, "test", analysis_amount(analysis, change->test));
    json_object_set_new(row, "delta", analysis_amount(analysis, change->test - change->base));
    json_object_set_new(row, "exclusive_delta", analysis_amount(analysis, change->exclusive_delta));
    json_object_set_new(row, "responsibility", json_amount(change->responsibility));
    json_object_set_new(row, "overweight", json_amount(change->overweight));
    json_object_set_new(row, "interest",
                        isnan(change->overweight) ? json_null() : json_integer(change->interest));
    if (!diff->plain) {
        json_object_set_new(row, "base_percent", share_of(&analysis->base, change->base));
        json_object_set_new(row, "test_percent", share_of(&analysis->test, change->test));
        add_verdict(diff, change->judgement, row);
    }
    return row;
}

static void list_rows(const Diff *diff, json_t *report)
{
    g_autoptr(GArray) names = tally_names(&diff->tally);
    g_autoptr(GArray) changes = g_array_new(false, false, sizeof(Change));
    g_autofree double *deltas = exclusive_deltas(diff);
    for (unsigned i = 0; i < names->len; i++) {
        FrameId name = g_array_index(names, FrameId, i);
        Change change = change_of(diff, name, deltas[name]);
        if (diff->sort != SORT_OVERWEIGHT || is_regression(&change) ||
            fabs(change.responsibility) >= MIN_RESPONSIBILITY)
            g_array_append_val(changes, change);
    }
    g_array_sort_with_data(changes, compare_changes, (void *)&diff->sort);

    json_t *rows = json_array();
    for (unsigned i = 0; i < changes->len; i++) {
        const Change *change = &g_array_index(changes, Change, i);
        /* A CI system counts the failures that it is shown. */
        if (i < diff->limit || (diff->format == FORMAT_JUNIT && is_regression(change)))
            json_array_append_new(rows, row_of(diff, change));
    }
    json_object_set_new(report, "row_count", json_integer(changes->len));
    json_object_set_new(report, "rows", rows);
}

/* The method with the most growth that the statistics could not settle, or 0. */
static FrameId most_doubtful(const Diff *diff, double least_change, double greatest_p)
{
    FrameId worst = 0;
    for (FrameId name = 1; name < diff->tree.names->count; name++) {
        const Judgement *judgement = &diff->judgements[name];
        if (judgement->verdict == VERDICT_INCONCLUSIVE && judgement->change > least_change &&
            judgement->p <= greatest_p && judgement->blamed >= NOTABLE_SHARE &&
            (!worst || judgement->blamed > diff->judgements[worst].blamed))
            worst = name;
    }
    return worst;
}

static bool is_suggestive(const Unproven *growth)
{
    if (growth->change > STARK_CHANGE && growth->size >= STARK_SHARE)
        return !isnan(growth->p);
    return growth->change > ALARMING_CHANGE && growth->size >= NOTABLE_SHARE &&
           growth->p <= SUGGESTIVE_P;
}

static char *describe_growth(const char *name, bool is_own, const double share[2])
{
    return g_strdup_printf("%s%s went from %.1f%% to %.1f%%, and it takes more hosts, runs or "
                           "samples to tell whether that is chance",
                           is_own ? "the own cost of " : "", name, 100 * share[SIDE_BASE],
                           100 * share[SIDE_TEST]);
}

static char *describe_doubt(const Diff *diff, FrameId name)
{
    return name ? describe_growth(tree_name(diff->tree.names, name), false,
                                  diff->judgements[name].share)
                : NULL;
}

/* The most growth that counts as the same only because its units differ so much, or NULL. */
static char *describe_unsteady(const Diff *diff)
{
    char *text = NULL;
    double most = 0;
    for (FrameId name = 1; name < diff->tree.names->count; name++) {
        const Judgement *judgement = &diff->judgements[name];
        bool is_own = !is_suggestive(&judgement->unproven[0]);
        const Unproven *growth = &judgement->unproven[is_own];
        if (judgement->verdict != VERDICT_SAME || !is_suggestive(growth) || growth->size <= most)
            continue;
        most = growth->size;
        g_free(text);
        text = describe_growth(tree_name(diff->tree.names, name), is_own, growth->share);
    }
    return text;
}

/* Such sides look like one great rename, but are two programs, or one without its symbols. */
static char *describe_strangers(const Diff *diff)
{
    for (FrameId name = 1; name < diff->tree.names->count; name++) {
        Change change = change_of(diff, name, 0);
        if (change.base != 0 && change.test != 0)
            return NULL;
    }
    return g_strdup("the sides have no method in common; check that they are of one program, and "
                    "that both have its symbols");
}

static void judge(Diff *diff, json_t *report)
{
    gate_arrange(&diff->gate, report);
    g_autofree char *reason = gate_lacks_for_verdicts(&diff->gate, diff->criteria);
    if (reason) {
        gate_conclude(report, 0, reason);
        return;
    }
    static const Side sides[] = {SIDE_NEITHER, [SLICE_BASE] = SIDE_BASE, [SLICE_TEST] = SIDE_TEST};
    diff->judgements = verdicts_judge(&diff->tree, sides, &diff->gate.sides, diff->criteria);
    uint32_t regressions = 0;
    for (FrameId name = 0; name < diff->tree.names->count; name++)
        regressions += diff->judgements[name].verdict == VERDICT_REGRESSED;
    reason = gate_lacks_for_passing(&diff->gate, diff->criteria) ?: describe_strangers(diff)
                 ?: describe_doubt(
                        diff, most_doubtful(diff, ALARMING_CHANGE, diff->criteria.significance));
    gate_conclude(report, regressions, reason);
    if (regressions || reason)
        return;
    char *doubts[] = {describe_doubt(diff, most_doubtful(diff, 0, 1)), describe_unsteady(diff)};
    for (size_t i = 0; i < G_N_ELEMENTS(doubts); g_free(doubts[i++]))
        if (doubts[i])
            json_append_once(json_object_get(report, "warnings"), "%s", doubts[i]);
}

static Error *read_options(Diff *diff, const Options *options)
{
    /* Folding by the size of a change would choose what to test by looking at the result. */
    diff->plain = options_has(options, "raw") || options_has(options, "fold-percent");
    diff->sort = SORT_VERDICT;
    diff->limit = DEFAULT_LIMIT;
    TRY(analysis_limit(options, &diff->limit));
    TRY(options_choice(options, "sort", sort_columns, &diff->sort));
    TRY(options_choice(options, "format", formats, &diff->format));
    if (diff->plain && (options_has(options, "gate") || diff->format == FORMAT_JUNIT))
        return error_new(ERROR_MISUSE,
                         "%s gives a plain subtraction, without the verdicts that %s needs",
                         options_has(options, "raw") ? "--raw" : "--fold-percent",
                         options_has(options, "gate") ? "--gate" : "--format junit");
    TRY(criteria_read(options, &diff->criteria));
    diff->criteria.thresholds_only = options_has(options, "thresholds-only");
    return NULL;
}

static Error *compare(Diff *diff, const ViewRequest *request, json_t *report)
{
    Analysis *analysis = &diff->analysis;
    analysis->watch = diff->plain ? NULL : gate_watch;
    analysis->watch_context = &diff->gate;
    analysis->census = &diff->census;
    TRY(analysis_merge(analysis, &diff->merge, report));
    if (analysis_read_heaps(analysis))
        return heap_diff(analysis, diff->criteria, diff->limit, report);
    diff->tree = merge_tree(&diff->merge);
    tally_add(&diff->tally, &diff->tree);
    if (diff->plain && analysis->base.trust.parts != analysis->test.trust.parts)
        json_append_once(
            json_object_get(report, "warnings"),
            "base and test differ in their number of captures (%.0f and %.0f), and "
            "totals are subtracted as they are; read overweight, which allows for that",
            (double)analysis->base.trust.parts, (double)analysis->test.trust.parts);
    if (!diff->plain) {
        TRY(criteria_settle(&diff->criteria, analysis, request->options, report));
        double change = analysis->test.total / divisor_of(diff, &analysis->test) -
                        analysis->base.total / divisor_of(diff, &analysis->base);
        json_object_set_new(report, "total", analysis_amount(analysis, change));
        judge(diff, report);
    }
    list_rows(diff, report);
    return NULL;
}

/* To a gate, a side without captures is a result. A path that does not exist is still an error. */
static Error *accept_empty_side(bool in_test, const ViewRequest *request, Error *error,
                                json_t *report)
{
    const char *source = in_test ? request->source : request->base_source;
    if (!error || error->code != ERROR_NOT_FOUND || !options_has(request->options, "gate") ||
        !(source_is_stored(source) || g_file_test(source, G_FILE_TEST_IS_DIR)))
        return error;
    g_autofree char *reason =
        g_strdup_printf("the %s side is empty: %s", in_test ? "test" : "base", error->message);
    error_free(error);
    gate_conclude(report, 0, reason);
    json_object_set_new(report, "rows", json_array());
    return NULL;
}

static Error *add_document(json_t *report, Format format)
{
    g_autofree char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return error_errno("writing the report");
    (format == FORMAT_JUNIT ? diff_print_junit : diff_print_markdown)(out, report);
    if (fclose(out) != 0)
        return error_errno("writing the report");
    json_object_set_new(report, "document", json_text(text));
    return NULL;
}

static Error *run(const ViewRequest *request, json_t *report)
{
    g_auto(Disjoint) disjoint;
    disjoint_init(&disjoint, request);
    g_auto(FigureLog) figures;
    figure_log_init(&figures, &disjoint.request);
    request = &figures.request;
    g_auto(Diff) diff = {0};
    TRY(analysis_init(&diff.analysis, request));
    TRY(read_options(&diff, request->options));
    Error *error = figures.chosen ? figure_diff(&figures, diff.criteria, report)
                                  : compare(&diff, request, report);
    TRY(accept_empty_side(figures.in_test, request, error, report));
    figures_compare(&figures, report);
    if (options_has(request->options, "gate")) {
        json_object_set(report, "gate", json_object_get(report, "outcome"));
        if (json_get_text(report, "reason"))
            json_append_once(json_object_get(report, "warnings"), "the gate cannot pass: %s",
                             json_get_text(report, "reason"));
    }
    return diff.format == FORMAT_TEXT ? NULL : add_document(report, diff.format);
}

static void print_text(FILE *out, const json_t *report)
{
    const char *document = json_get_text(report, "document");
    if (!document)
        diff_print_text(out, report);
    for (const char *end; document && (end = strchr(document, '\n')); document = end + 1)
        text_print_line(out, "%.*s", (int)(end - document), document);
}

static const OptionSpec diff_options[] = {
    {"gate", NULL, "exit with 3 on a regression, and with 4 on too little data to say"},
    {"thresholds-only", NULL, "judge without statistics, for one run against one"},
    {"format", "FORMAT", "text (default), markdown or junit"},
    {"sort", "COLUMN", "verdict (default), exclusive, inclusive, overweight or name"},
    {"limit", "N", "show N rows; 0 for all (default 25)"},
    {0},
};

const View diff_view = {
    .name = "diff",
    .summary = "Show what changed between two sources, and what regressed",
    .details = "Verdicts compare shares across hosts, or across process runs where a side has\n"
               "one host. They need 3 of those a side, or 1 against 5. Each file of a directory\n"
               "is a run. Change is relative to the typical method. Overweight is a method's\n"
               "growth against the total's: 100% is average. With --raw or --fold-percent it is\n"
               "a plain subtraction. Heap snapshots are compared by type, with the root path of\n"
               "each that grew.\n",
    .examples = "fleetprof diff before/ after/ --gate --format junit > profile.xml\n"
                "fleetprof diff service=orders,version=1.4 service=orders,version=1.5\n"
                "fleetprof diff before.nettrace after.nettrace --thresholds-only\n",
    .options = OPTION_GROUPS(diff_options, criteria_options, stack_options),
    .compares = true,
    .run = run,
    .print_text = print_text,
    .print_csv = diff_print_csv,
};
