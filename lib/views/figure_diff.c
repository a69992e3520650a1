/* Figures on the two sides of a diff; see figure_log.h. */
#include <math.h>
#include <string.h>

#include "lib/profile/statistics.h"
#include "lib/views/figure_log.h"
#include "lib/views/gate.h"

static const Column columns[] = {
    {"Verdict", "verdict", CELL_TEXT, true},
    {"Base", "base", CELL_NUMBER},
    {"Test", "test", CELL_NUMBER},
    {"Change", "change_percent", CELL_CHANGE},
    {"Unit", "unit"},
    {"Figure", "name"},
    {0},
};
const Table figures_table = {"figures", columns, ""};
const Table figure_verdict_table = {"rows", columns, "nothing to compare"};

/* Even of a peak: the largest of many captures would beat that of few. NAN without any. */
static double mean_of(const GArray *values, bool in_test)
{
    double sum = 0, count = 0;
    for (unsigned i = 0; i < values->len; i++) {
        const FigureValue *value = &g_array_index(values, FigureValue, i);
        sum += value->in_test == in_test ? value->value : 0;
        count += value->in_test == in_test;
    }
    return sum / count;
}

static json_t *row_of(const char *name, double base, double test)
{
    return json_pack("{so ss so so so so}", "name", json_text(name), "unit",
                     figure_find(name)->unit, "base", json_amount(base), "test", json_amount(test),
                     "delta", json_amount(test - base), "change_percent",
                     json_amount(base == test ? 0 : 100 * (test - base) / fabs(base)));
}

void figures_compare(const FigureLog *log, json_t *report)
{
    g_autoptr(json_t) rows = json_array();
    for (unsigned i = 0; i < log->names->len && !log->chosen; i++) {
        const GArray *values = figure_log_values(log, log->names->pdata[i]);
        double base = mean_of(values, false), test = mean_of(values, true);
        if (!isnan(base) && !isnan(test))
            json_array_append_new(rows, row_of(log->names->pdata[i], base, test));
    }
    if (json_array_size(rows) > 0)
        json_object_set(report, "figures", rows);
    if (json_array_size(log->absent) > 0 && !log->chosen)
        json_append_once(json_object_get(report, "warnings"),
                         "only %d figures are compared; --metric names any other",
                         MAX_NOTED_FIGURES);
}

static bool has_several_hosts(const GArray *values, bool in_test)
{
    uint32_t first = 0;
    for (unsigned i = 0; i < values->len; i++) {
        const FigureValue *value = &g_array_index(values, FigureValue, i);
        first = first || value->in_test != in_test ? first : value->host;
        if (value->in_test == in_test && value->host && value->host != first)
            return true;
    }
    return false;
}

/* The unit of evidence is the host where a side has several, else the process run. */
static Spread spread_over_units(const GArray *values, bool in_test, json_t *side)
{
    bool by_host = has_several_hosts(values, in_test);
    g_auto(IdMap) index = {0};
    g_autofree double *sums = g_new0(double, values->len), *counts = g_new0(double, values->len);
    for (unsigned i = 0; i < values->len; i++) {
        const FigureValue *value = &g_array_index(values, FigureValue, i);
        if (value->in_test != in_test)
            continue;
        uint32_t unit = idmap_intern(&index, by_host && value->host ? value->host : value->run,
                                     index.used + 1) -
                        1;
        sums[unit] += value->value;
        counts[unit]++;
    }
    for (size_t unit = 0; unit < index.used; unit++)
        sums[unit] /= counts[unit];
    json_object_update_new(side, json_pack("{sI ss so}", "units", (json_int_t)index.used,
                                           "unit_of_evidence", by_host ? "host" : "run", "total",
                                           json_amount(mean_of(values, in_test))));
    return spread_of(sums, index.used);
}

static Error *read_min(const Options *options, const char *unit, double *ret)
{
    const char *text = options_text(options, "min");
    int64_t ns = 0;
    uint64_t bytes = 0;
    char *end = NULL;
    if (g_str_has_prefix(unit, "ms"))
        TRY(options_duration(options, "min", &ns));
    else if (g_str_has_prefix(unit, "bytes"))
        TRY(options_size(options, "min", &bytes));
    else if (text && (!((*ret = g_ascii_strtod(text, &end)) >= 0) || end == text || *end))
        return error_new(ERROR_MISUSE, "for this figure --min takes a number such as 10, not '%s'",
                         text);
    *ret += (double)ns / NS_PER_MS + (double)bytes;
    return NULL;
}

static Error *read_side(FigureLog *log, const char *name, const char *source, json_t *report)
{
    g_autoptr(json_t) side = json_pack("{s[]}", "warnings");
    TRY(figure_log_read(log, source, side));
    const char *warning;
    for (size_t i = 0; (warning = json_nth_text(json_object_get(side, "warnings"), i)); i++)
        json_append_once(json_object_get(report, "warnings"), "%s: %s", name, warning);
    json_object_del(side, "warnings");
    json_object_set(report, name, side);
    return NULL;
}

/* Says in *ret_reason why a verdict is inconclusive. */
static VerdictKind judge(Spread base, Spread test, Criteria criteria, json_t *row,
                         const char **ret_reason)
{
    if (!criteria.thresholds_only && base.count + test.count < MIN_UNITS) {
        *ret_reason = "a verdict needs 3 hosts or runs a side, or 1 against 5; --thresholds-only "
                      "judges without statistics";
        return VERDICT_INCONCLUSIVE;
    }
    double delta = json_get_number(row, "delta");
    if (delta == 0 || fabs(delta) < fmax(criteria.min_cost,
                                         criteria.threshold * fabs(json_get_number(row, "base"))))
        return VERDICT_SAME;
    if (!criteria.thresholds_only) {
        double p = base.variance + test.variance > 0 ? difference_p(difference_of(base, test)) : 0;
        json_object_set_new(row, "p", json_amount(p));
        if (!(p <= criteria.significance) || (test.mean > base.mean) != (delta > 0)) {
            *ret_reason =
                delta > 0
                    ? "it grew, and it takes more hosts or runs to tell whether that is chance"
                    : NULL;
            return VERDICT_INCONCLUSIVE;
        }
    }
    return delta > 0 ? VERDICT_REGRESSED : VERDICT_IMPROVED;
}

Error *figure_diff(FigureLog *log, Criteria criteria, json_t *report)
{
    const char *unit = figure_find(log->chosen)->unit, *reason = NULL;
    criteria.min_cost = 0;
    TRY(read_min(log->request.options, unit, &criteria.min_cost));
    TRY(read_side(log, "base", log->request.base_source, report));
    TRY(read_side(log, "test", log->request.source, report));

    const GArray *values = figure_log_values(log, log->chosen);
    Spread base = spread_over_units(values, false, json_object_get(report, "base"));
    Spread test = spread_over_units(values, true, json_object_get(report, "test"));
    json_t *row = row_of(log->chosen, mean_of(values, false), mean_of(values, true));
    VerdictKind verdict = judge(base, test, criteria, row, &reason);
    json_object_set_new(row, "verdict", json_string(verdict_name(verdict)));
    json_object_update_new(report,
                           json_pack("{so so ss sO si s[O]}", "metric", json_text(log->chosen),
                                     "figure", json_text(log->chosen), "unit", unit, "total",
                                     json_object_get(row, "delta"), "row_count", 1, "rows", row));
    json_decref(row);
    gate_conclude(report, verdict == VERDICT_REGRESSED, reason);
    return NULL;
}
