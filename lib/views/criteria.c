#include "lib/views/criteria.h"

#include <math.h>
#include <string.h>

#define DEFAULT_THRESHOLD 0.05
#define DEFAULT_SIGNIFICANCE 0.01
#define DEFAULT_MIN_NS (100.0 * NS_PER_MS)

const OptionSpec criteria_options[] = {
    {"threshold", "PERCENT", "the least relative change that counts (default 5%)"},
    {"min", "AMOUNT", "the least change in a capture's mean cost (default 100ms for time, else 0)"},
    {"significance", "RATE", "the false discovery rate across methods (default 0.01)"},
    {0},
};

/* A number that may end in '%'; `bare_scale` is what one is worth without. NAN for other text. */
static double parse_fraction(const char *text, double bare_scale)
{
    char *end;
    double value = g_ascii_strtod(text, &end);
    if (end == text || !isfinite(value) || (*end && strcmp(end, "%") != 0))
        return NAN;
    return value * (*end ? 0.01 : bare_scale);
}

Error *criteria_read(const Options *options, Criteria *ret)
{
    const char *threshold = options_text(options, "threshold");
    const char *significance = options_text(options, "significance");
    Criteria criteria = {
        .threshold = threshold ? parse_fraction(threshold, 0.01) : DEFAULT_THRESHOLD,
        .significance = significance ? parse_fraction(significance, 1) : DEFAULT_SIGNIFICANCE,
    };
    if (threshold && !(criteria.threshold >= 0))
        return error_new(ERROR_MISUSE, "--threshold takes a percentage such as 5%%, not '%s'",
                         threshold);
    if (threshold && criteria.threshold > 0 && criteria.threshold < 0.01 && !strchr(threshold, '%'))
        return error_hint(error_new(ERROR_MISUSE, "--threshold %s is ambiguous", threshold),
                          "write %g%% or %s%%", 1e4 * criteria.threshold, threshold);
    if (significance && !(criteria.significance > 0 && criteria.significance <= 0.5))
        return error_new(
            ERROR_MISUSE,
            "--significance takes a rate above 0 and up to 0.5, such as 0.01, not '%s'",
            significance);
    *ret = criteria;
    return NULL;
}

static Error *read_min(const Analysis *analysis, const Options *options, const char *unit,
                       double *ret)
{
    const char *text = options_text(options, "min");
    if (analysis_unit_ns(analysis) > 0) {
        int64_t min_ns = DEFAULT_MIN_NS;
        TRY(options_duration(options, "min", &min_ns));
        *ret = (double)min_ns / analysis_unit_ns(analysis);
    } else if (strcmp(unit, "bytes") == 0) {
        uint64_t bytes = 0;
        TRY(options_size(options, "min", &bytes));
        *ret = (double)bytes;
    } else if (text) {
        *ret = strchr(text, '%') ? NAN : parse_fraction(text, 1);
        if (!(*ret >= 0))
            return error_new(
                ERROR_MISUSE,
                "these profiles count %s, so --min takes a number such as 10, not '%s'", unit,
                text);
    }
    return NULL;
}

/* One set of options should serve files with and without times, so this is no error. */
static bool min_is_misplaced_time(const Analysis *analysis, const Options *options)
{
    int64_t min_ns = 0;
    g_autoptr(Error) error = options_duration(options, "min", &min_ns);
    return !error && analysis_unit_ns(analysis) == 0 && options_has(options, "min") &&
           strcmp(options_text(options, "min"), "0") != 0;
}

Error *criteria_settle(Criteria *criteria, const Analysis *analysis, const Options *options,
                       json_t *report)
{
    const char *unit = json_get_text(report, "unit");
    if (min_is_misplaced_time(analysis, options))
        json_append_once(json_object_get(report, "warnings"),
                         "--min %s does not apply: these profiles count %s, not time",
                         options_text(options, "min"), unit);
    else
        TRY(read_min(analysis, options, unit, &criteria->min_cost));
    json_object_set_new(
        report, "criteria",
        json_pack("{so so so}", "threshold_percent", json_amount(100 * criteria->threshold), "min",
                  analysis_amount(analysis, criteria->min_cost), "significance",
                  criteria->thresholds_only ? json_null() : json_amount(criteria->significance)));
    return NULL;
}

void judgement_fill_row(const Judgement *judgement, const CallTree *tree, json_t *row)
{
    json_object_set_new(row, "change_percent", json_amount(100 * judgement->change));
    json_object_set_new(row, "p", json_amount(judgement->p));
    if (judgement->stack)
        json_object_set_new(row, "stack", analysis_stack(tree, judgement->stack));
}

const char *peer_name(const json_t *labels, const char *by)
{
    return by ? json_get_text(labels, by) : json_get_text(labels, "host") ?: json_get_text(labels, "file");
}
