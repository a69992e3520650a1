/* A figure over time; see figure_log.h. */
#include <math.h>
#include <string.h>

#include "lib/views/figure_log.h"
#include "lib/views/steps.h"

static int compare_starts(const void *a, const void *b)
{
    int64_t left = ((const FigureValue *)a)->start_us, right = ((const FigureValue *)b)->start_us;
    return (left > right) - (left < right);
}

static json_t *list_points(const GArray *dated, int64_t step_us, bool is_peak)
{
    json_t *points = json_array();
    const FigureValue *each = (const FigureValue *)dated->data;
    int64_t previous = -1;
    for (unsigned i = 0; i < dated->len;) {
        int64_t step = each[i].start_us / step_us;
        double sum = 0, peak = -INFINITY;
        int count = 0;
        for (; i < dated->len && each[i].start_us / step_us == step; i++, count++) {
            sum += each[i].value;
            peak = fmax(peak, each[i].value);
        }
        g_autofree char *time = time_format(step * step_us);
        json_array_append_new(
            points, json_pack("{ss so si sI}", "time", time, "value",
                              json_amount(is_peak ? peak : sum / count), "captures", count,
                              "gap_before", (json_int_t)(previous < 0 ? 0 : step - previous - 1)));
        previous = step;
    }
    return points;
}

Error *figure_trend(FigureLog *log, int64_t step_us, json_t *report)
{
    if (log->chosen)
        TRY(figure_log_read(log, log->request.source, report));
    const char *name = log->names->pdata[0];
    const char *asked = options_text(log->request.options, "metric");
    if (asked && !log->chosen)
        return error_hint(error_new(ERROR_MISUSE, "%s has no stacks, and no figure '%s'",
                                    log->request.source, asked),
                          "one that it has is %s; docs/events.md lists them all", name);
    const Figure *figure = figure_find(name);
    const GArray *values = figure_log_values(log, name);
    g_autoptr(GArray) dated = g_array_new(false, false, sizeof(FigureValue));
    for (unsigned i = 0; i < values->len; i++) {
        FigureValue value = g_array_index(values, FigureValue, i);
        if (value.start_us > 0 && value.start_us < LATEST_START_US)
            g_array_append_val(dated, value);
    }
    TRY(steps_check_dates(log->request.source, dated->len, values->len - dated->len, report));
    g_array_sort(dated, compare_starts);
    step_us = step_us
                  ?: steps_default_us(g_array_index(dated, FigureValue, dated->len - 1).start_us -
                                      g_array_index(dated, FigureValue, 0).start_us);
    g_autofree char *step = duration_format(step_us * NS_PER_US);
    json_object_del(report, "total");
    json_object_update_new(
        report, json_pack("{ss ss ss ss ss so}", "metric", name, "figure", name, "unit",
                          figure->unit, "measure", figure->is_peak ? "max" : "mean", "step", step,
                          "points", list_points(dated, step_us, figure->is_peak)));
    return NULL;
}

Column figure_column(const json_t *trend)
{
    const char *unit = json_get_text_or(trend, "unit", "");
    const Figure *figure = figure_find(json_get_text(trend, "figure"));
    if (g_str_has_prefix(unit, "bytes/"))
        return (Column){"Per second", "value", CELL_BYTES};
    return (Column){figure && figure->is_peak ? "Largest" : "Mean", "value",
                    strcmp(unit, "%") == 0 ? CELL_PERCENT : CELL_AMOUNT};
}
