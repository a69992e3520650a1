/* Which types grew between two sets of heap snapshots, and what holds them. */
#include <math.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/heap/graph.h"
#include "lib/views/gate.h"
#include "lib/views/heap_changes.h"
#include "lib/views/heap_output.h"
#include "lib/views/report.h"

#define DEFAULT_MIN_SHARE 0.01

/* Two runs of one build never agree more closely than this, though a few can seem to. */
#define LEAST_SPREAD 0.01

typedef enum { BY_GROWTH, BY_OWN, BY_RETAINED, BY_NAME } Order;

typedef struct {
    FrameId type;
    VerdictKind verdict;
    bool notable; /* its charged amount changed by more than the thresholds */
    double growth, p;
    double rank;
} Change;

typedef struct {
    const Census *census;
    Criteria criteria;
    TypeSum *means[2], totals[2];
    uint32_t units[2];
    bool judges;
    Order order;
} Comparison;

bool report_is_of_heaps(const json_t *report)
{
    return g_strcmp0(json_get_text(report, "kind"), HEAP_KIND) == 0;
}

void heap_describe(const Census *census, json_t *report)
{
    TypeSum total;
    g_free(census_means(census, SIDE_TEST, &total));
    json_object_update_new(report, json_pack("{ss so so}", "kind", HEAP_KIND, "objects",
                                             census_amount(total.count), "bytes",
                                             census_amount(total.bytes)));
}

Error *heap_criteria_settle(Criteria *criteria, const Analysis *analysis, const Options *options,
                            double heap, json_t *report)
{
    TRY(criteria_settle(criteria, analysis, options, report));
    if (!options_has(options, "min")) {
        criteria->min_cost = DEFAULT_MIN_SHARE * heap;
        json_object_set_new(json_object_get(report, "criteria"), "min",
                            census_amount(criteria->min_cost));
    }
    json_object_set_new(report, "kind", json_string(HEAP_KIND));
    return NULL;
}

/* The host where the side has several, else the process. A file without labels is a run. */
static json_t *find_units(const Census *census, Side side, json_t *about)
{
    g_autoptr(json_t) hosts = json_object();
    FOR_EACH_SNAPSHOT (snapshot, census)
        if (snapshot->side == side && json_get_text(snapshot->labels, "host"))
            json_object_set_new(hosts, json_get_text(snapshot->labels, "host"), json_true());
    bool by_host = json_object_size(hosts) > 1;

    json_t *units = json_object();
    for (uint32_t i = 0; i < census->snapshots->len; i++) {
        const Snapshot *snapshot = &g_array_index(census->snapshots, Snapshot, i);
        if (snapshot->side != side)
            continue;
        const char *host = by_host ? json_get_text(snapshot->labels, "host") : NULL;
        g_autofree char *name = g_strdup(host)
                                    ?: json_get_text(snapshot->labels, "pid")
                                       ? snapshot_process(snapshot)
                                       : g_strdup_printf("\n%u", i);
        if (!json_object_get(units, name))
            json_object_set_new(units, name, json_array());
        json_array_append_new(json_object_get(units, name), json_integer(i));
    }
    json_object_set_new(about, "units", json_integer((json_int_t)json_object_size(units)));
    json_object_set_new(about, "unit_of_evidence", json_string(by_host ? "host" : "run"));
    return units;
}

/* By type, how its charged amount is spread over the units. Release them with g_free. */
static Spread *spread_over(const Census *census, json_t *units)
{
    uint32_t types = census_type_count(census);
    Spread *spreads = g_new0(Spread, types);
    g_autofree double *amounts = g_new(double, types);
    const char *name;
    json_t *members;
    json_object_foreach (units, name, members) {
        memset(amounts, 0, types * sizeof(*amounts));
        for (size_t i = 0; i < json_array_size(members); i++) {
            json_int_t index = json_integer_value(json_array_get(members, i));
            FOR_EACH_ENTRY (entry, &g_array_index(census->snapshots, Snapshot, index))
                amounts[entry->type] += entry->sum.charged / (double)json_array_size(members);
        }
        for (FrameId type = 0; type < types; type++) { /* Welford's running sums */
            Spread *spread = &spreads[type];
            double away = amounts[type] - spread->mean;
            spread->mean += away / ++spread->count;
            spread->variance += away * (amounts[type] - spread->mean);
        }
    }
    for (Spread *spread = spreads; spread < spreads + types; spread++) {
        spread->variance /= fmax(spread->count - 1, 1);
        spread->noise = 1 + pow(LEAST_SPREAD * spread->mean, 2);
    }
    return spreads;
}

static void test_changes(Comparison *comparison, GArray *changes, json_t *report)
{
    g_autoptr(json_t) base_units =
        find_units(comparison->census, SIDE_BASE, json_object_get(report, "base"));
    g_autoptr(json_t) test_units =
        find_units(comparison->census, SIDE_TEST, json_object_get(report, "test"));
    comparison->units[SIDE_BASE] = json_object_size(base_units);
    comparison->units[SIDE_TEST] = json_object_size(test_units);
    bool has_statistics = !comparison->criteria.thresholds_only &&
                          comparison->units[SIDE_BASE] + comparison->units[SIDE_TEST] >= MIN_UNITS;

    g_autofree Spread *base = spread_over(comparison->census, base_units);
    g_autofree Spread *test = spread_over(comparison->census, test_units);
    g_autofree double *p_values = g_new(double, changes->len + 1);
    Change *all = (Change *)changes->data;
    size_t tests = 0;
    for (Change *change = all; has_statistics && change < all + changes->len; change++) {
        /* A type too small on both sides to matter would only weaken the tests of the others. */
        if (fmax(base[change->type].mean, test[change->type].mean) >= comparison->criteria.min_cost)
            p_values[tests++] = change->p =
                difference_p(difference_of(base[change->type], test[change->type]));
    }
    double cutoff = discovery_cutoff(p_values, tests, comparison->criteria.significance);
    for (Change *change = all; change < all + changes->len; change++) {
        bool proven = comparison->criteria.thresholds_only || change->p <= cutoff;
        change->verdict = !change->notable     ? VERDICT_SAME
                          : !proven            ? VERDICT_INCONCLUSIVE
                          : change->growth > 0 ? VERDICT_REGRESSED
                                               : VERDICT_IMPROVED;
    }
}

/* What the interface calls inclusive. */
static double inclusive(const Census *census, const TypeSum *sum)
{
    return census->by_count || census->regrouped ? census_own(census, sum) : sum->retained;
}

static GArray *find_changes(const Comparison *comparison)
{
    const Census *census = comparison->census;
    GArray *changes = g_array_new(false, false, sizeof(Change));
    for (FrameId type = 0; type < census_type_count(census); type++) {
        const TypeSum *base = &comparison->means[SIDE_BASE][type];
        const TypeSum *test = &comparison->means[SIDE_TEST][type];
        if (base->count == 0 && test->count == 0)
            continue;
        Change change = {type, VERDICT_SAME, .growth = test->charged - base->charged, .p = NAN};
        change.notable = fabs(change.growth) >= comparison->criteria.min_cost &&
                         fabs(change.growth) > comparison->criteria.threshold * base->charged;
        double own = census_own(census, test) - census_own(census, base);
        double ranks[] = {
            [BY_GROWTH] = fmax(fabs(change.growth), change.notable ? 0 : fabs(own)),
            [BY_OWN] = fabs(own),
            [BY_RETAINED] = fabs(inclusive(census, test) - inclusive(census, base)),
            [BY_NAME] = 0,
        };
        change.rank = ranks[comparison->order];
        g_array_append_val(changes, change);
    }
    return changes;
}

static int class_of(const Comparison *comparison, const Change *change)
{
    if (change->verdict == VERDICT_REGRESSED)
        return 0;
    return comparison->order == BY_GROWTH && change->notable && change->growth > 0 ? 1 : 2;
}

static int compare_changes(const void *a, const void *b, void *context)
{
    const Comparison *comparison = context;
    const Change *left = a, *right = b;
    return class_of(comparison, left) - class_of(comparison, right)
               ?: compare_costs(left->rank, census_name(comparison->census, left->type),
                                right->rank, census_name(comparison->census, right->type));
}

static void set_sides(json_t *row, const char *const keys[3], double base, double test)
{
    json_object_set_new(row, keys[0], census_amount(base));
    json_object_set_new(row, keys[1], census_amount(test));
    json_object_set_new(row, keys[2], census_amount(test - base));
}

static json_t *row_of(const Comparison *comparison, const Change *change, StackId path)
{
    const Census *census = comparison->census;
    const TypeSum *base = &comparison->means[SIDE_BASE][change->type];
    const TypeSum *test = &comparison->means[SIDE_TEST][change->type];
    double own = census_own(census, test) - census_own(census, base);
    json_t *name = json_text(census_name(census, change->type));
    json_t *row = json_pack("{so sO}", "name", name, "type", name);
    set_sides(row, (const char *[]){"base", "test", "delta"}, inclusive(census, base),
              inclusive(census, test));
    set_sides(row, (const char *[]){"base_count", "test_count", "count_delta"}, base->count,
              test->count);
    set_sides(row, (const char *[]){"base_bytes", "test_bytes", "bytes_delta"}, base->bytes,
              test->bytes);
    json_object_update_new(row,
                           json_pack("{so so so sn sb}", "exclusive_delta", census_amount(own),
                                     "growth", census_amount(change->growth), "change_percent",
                                     report_percent(change->growth, base->charged), "overweight",
                                     "notable", change->notable && change->growth > 0));
    if (!census->regrouped)
        json_object_set_new(row, "retained_delta", census_amount(test->retained - base->retained));
    if (comparison->judges)
        json_object_update_new(row, json_pack("{ss so}", "verdict", verdict_name(change->verdict),
                                              "p", json_amount(change->p)));
    if (change->growth > 0 || own > 0) {
        json_object_set_new(row, "path", census_path(census, path));
        json_object_set(row, "stack", json_object_get(row, "path"));
    }
    return row;
}

static char *describe_doubt(const Comparison *comparison, const GArray *changes)
{
    const uint32_t *units = comparison->units;
    FOR_EACH_SNAPSHOT (snapshot, comparison->census)
        if (!snapshot->complete)
            return g_strdup("a snapshot is incomplete");
    if (!comparison->criteria.thresholds_only && units[SIDE_BASE] + units[SIDE_TEST] < MIN_UNITS)
        return g_strdup_printf("%u against %u hosts or runs are too few to tell growth from the "
                               "spread between them; that takes 3 a side, or 1 against 5. "
                               "--thresholds-only judges without statistics",
                               units[SIDE_BASE], units[SIDE_TEST]);

    /* Hosts leak at different rates, and that spread must not get a leak past a gate. */
    for (uint32_t i = 0; i < changes->len; i++) {
        const Change *change = &g_array_index(changes, Change, i);
        if (change->verdict == VERDICT_INCONCLUSIVE &&
            change->growth > comparison->means[SIDE_BASE][change->type].charged &&
            change->growth > comparison->criteria.threshold * comparison->totals[SIDE_BASE].charged)
            return g_strdup_printf("%s more than doubled, and it takes more hosts or runs to tell "
                                   "whether that is chance",
                                   census_name(comparison->census, change->type));
    }
    return NULL;
}

static void warn_of_unproven(const Comparison *comparison, const GArray *changes, json_t *report)
{
    const Change *worst = NULL;
    for (uint32_t i = 0; i < changes->len; i++) {
        const Change *change = &g_array_index(changes, Change, i);
        if (change->verdict == VERDICT_INCONCLUSIVE && change->growth > (worst ? worst->growth : 0))
            worst = change;
    }
    if (!worst)
        return;
    g_autoptr(json_t) row = json_pack("{so}", "growth", census_amount(worst->growth));
    g_autofree char *growth = report_amount(report, row, "growth");
    json_append_once(
        json_object_get(report, "warnings"),
        "%s grew by %s, and it takes more hosts or runs to tell whether that is chance",
        census_name(comparison->census, worst->type), growth);
}

static void conclude(const Comparison *comparison, const GArray *changes, json_t *report)
{
    bool complete = true;
    FOR_EACH_SNAPSHOT (snapshot, comparison->census)
        complete &= snapshot->complete;
    uint32_t regressions = 0;
    for (Change *change = (Change *)changes->data; change < (Change *)changes->data + changes->len;
         change++) {
        change->verdict = change->notable && !complete ? VERDICT_INCONCLUSIVE : change->verdict;
        regressions += change->verdict == VERDICT_REGRESSED;
    }
    g_autofree char *reason = describe_doubt(comparison, changes);
    gate_conclude(report, regressions, reason);
    if (!regressions && !reason)
        warn_of_unproven(comparison, changes, report);
}

static StackId *find_growing_paths(const Census *census)
{
    g_autofree double *growth = g_new0(double, census->paths->stack_count);
    FOR_EACH_SNAPSHOT (snapshot, census)
        snapshot_add_paths(snapshot,
                           (snapshot->side == SIDE_TEST ? 1 : -1) / census->sizes[snapshot->side],
                           growth);
    return census_leading_paths(census, growth);
}

static Error *read_order(const Options *options, Order *ret)
{
    static const char *const orders[] = {"verdict", "exclusive", "inclusive", "name", NULL};
    int order = BY_GROWTH;
    TRY(error_wrap(options_choice(options, "sort", orders, &order), "for heaps"));
    *ret = order;
    return NULL;
}

Error *heap_diff(const Analysis *analysis, Criteria criteria, uint32_t limit, json_t *report)
{
    const Options *options = analysis->request->options;
    const Census *census = analysis->census;
    Comparison comparison = {census, criteria, .judges = !analysis->read.raw};
    g_autofree TypeSum *base = comparison.means[SIDE_BASE] =
        census_means(census, SIDE_BASE, &comparison.totals[SIDE_BASE]);
    g_autofree TypeSum *test = comparison.means[SIDE_TEST] =
        census_means(census, SIDE_TEST, &comparison.totals[SIDE_TEST]);
    const TypeSum *totals = comparison.totals;
    TRY(read_order(options, &comparison.order));
    TRY(heap_criteria_settle(&comparison.criteria, analysis, options, totals[SIDE_BASE].charged,
                             report));
    for (Side side = SIDE_BASE; side <= SIDE_TEST; side++)
        json_object_update_new(json_object_get(report, side == SIDE_BASE ? "base" : "test"),
                               json_pack("{so so}", "objects", census_amount(totals[side].count),
                                         "bytes", census_amount(totals[side].bytes)));
    json_object_set_new(report, "total",
                        census_amount(totals[SIDE_TEST].charged - totals[SIDE_BASE].charged));

    FOR_EACH_SNAPSHOT (snapshot, census)
        if (snapshot->is_of_dump && snapshot->total.unreachable_count > 0)
            json_append_once(json_object_get(report, "warnings"),
                             "a dump also has garbage that was yet to be collected, which can "
                             "pass for growth; --live leaves it out");

    g_autoptr(GArray) changes = find_changes(&comparison);
    if (comparison.judges) {
        test_changes(&comparison, changes, report);
        conclude(&comparison, changes, report);
    }
    g_array_sort_with_data(changes, compare_changes, &comparison);
    g_autofree StackId *own_paths = census_main_paths(census);
    g_autofree StackId *growing_paths = find_growing_paths(census);
    json_t *rows = json_array();
    bool is_junit = g_strcmp0(options_text(options, "format"), "junit") == 0;
    for (uint32_t i = 0; i < changes->len; i++) {
        const Change *change = &g_array_index(changes, Change, i);
        double own =
            census_own(census, &test[change->type]) - census_own(census, &base[change->type]);
        bool by_growth = change->growth > 0 && (change->notable || change->growth >= own);
        const StackId *paths = by_growth ? growing_paths : own_paths;
        if (i < limit || (is_junit && change->verdict == VERDICT_REGRESSED))
            json_array_append_new(rows, row_of(&comparison, change, paths[change->type]));
    }
    json_object_set_new(report, "row_count", json_integer(changes->len));
    json_object_set_new(report, "rows", rows);
    return NULL;
}

char *heap_diff_describe_row(const json_t *report, const json_t *row)
{
    g_autofree char *growth = report_amount(report, row, "growth");
    g_autofree char *base = report_count(json_get_number(row, "base_count"));
    g_autofree char *test = report_count(json_get_number(row, "test_count"));
    return g_strdup_printf("From %s to %s objects; with what they own, a change of %s.", base, test,
                           growth);
}

static const Column columns[] = {
    {"Verdict", "verdict", CELL_TEXT, true},
    {"Growth", "growth", CELL_AMOUNT},
    {"Own delta", "bytes_delta", CELL_BYTES},
    {"Retained delta", "retained_delta", CELL_BYTES, true},
    {"Count delta", "count_delta", CELL_NUMBER},
    {NULL, "base_count"},
    {"Count", "test_count", CELL_NUMBER},
    {NULL, "base_bytes"},
    {NULL, "test_bytes"},
    {NULL, "base"},
    {NULL, "test"},
    {NULL, "delta"},
    {"Type", "name"},
    {NULL, "path"},
    {0},
};

const Table heap_diff_table = {"rows", columns, "nothing to compare"};

void heap_diff_print_csv(FILE *out, const json_t *report)
{
    heap_print_csv(out, "rows", columns, report);
}
