/* One number for each step of time. A step without captures has no point, since it is no zero. */
#include <math.h>
#include <string.h>

#include "lib/base/terminal.h"
#include "lib/profile/costs.h"
#include "lib/views/analysis.h"
#include "lib/views/figure_log.h"
#include "lib/views/focus.h"
#include "lib/views/heap_changes.h"
#include "lib/views/heap_output.h"
#include "lib/views/report.h"
#include "lib/views/steps.h"

enum { BAR_WIDTH = 30 };

typedef enum { MEASURE_SHARE, MEASURE_RATE, MEASURE_MEAN, MEASURE_CPU, MEASURE_LOST } Measure;
static const char *const measures[] = {"share", "rate", "mean", "cpu", "lost-events", NULL};

/* Of one capture, or summed over a step. */
typedef struct {
    int64_t start_us;
    double captures, samples, total, focused;
    double seconds;                  /* NAN when a length is unknown */
    double cpu_seconds, cpu_covered; /* the kernel's count, and the time for which there is one */
    double lost_events;
} Sums;

typedef struct {
    const char *focus;
    FrameId leader; /* the closest name so far, which no earlier capture can have had */
    int closeness;
    GByteArray *closenesses; /* by name */
    GArray *captures;        /* of Sums */
    uint64_t undated;
    bool windowed, has_merged;
} Series;

static double focused_cost(Series *series, const CallTree *tree)
{
    g_auto(Tally) tally = {0};
    tally_add(&tally, tree);
    for (FrameId name = series->closenesses->len; name < tree->names->count; name++) {
        uint8_t closeness = name ? focus_closeness(&tree->names->frames[name], series->focus) : 0;
        g_byte_array_append(series->closenesses, &closeness, 1);
    }
    for (FrameId name = 1; name < tree->names->count; name++) {
        if (series->closenesses->data[name] <= series->closeness || !tally_cost(&tally, name).seen)
            continue;
        series->leader = name;
        series->closeness = series->closenesses->data[name];
        for (unsigned i = 0; i < series->captures->len; i++)
            g_array_index(series->captures, Sums, i).focused = 0;
    }
    return series->leader ? tally_cost(&tally, series->leader).inclusive : 0;
}

static Error *watch(CallTree *tree, void *context)
{
    Series *series = context;
    const Origin *origin = &tree->profile->origin;
    bool has_length = origin->duration_ns > 0 && !series->windowed;
    bool has_cpu = origin->duration_ns > 0 && origin->quality.kernel_cpu_ns > 0;
    Sums sums = {
        .start_us = origin->started_at_us,
        .captures = origin_captures(origin),
        .seconds = has_length ? (double)origin->duration_ns / NS_PER_S : NAN,
        .cpu_seconds = has_cpu ? origin->quality.kernel_cpu_ns / NS_PER_S : 0,
        .cpu_covered = has_cpu ? (double)origin->duration_ns / NS_PER_S : 0,
        .lost_events = (double)origin->quality.lost_events,
    };
    for (uint32_t row = 0; row < tree->profile->row_count; row++) {
        if (tree->row_nodes[row] != STACK_DROPPED) {
            sums.total += tree_row_value(tree, row);
            sums.samples += profile_values(tree->profile, row)[0];
        }
    }
    series->has_merged |= origin->merged > 0;
    sums.focused = series->focus ? focused_cost(series, tree) : sums.total;
    if (sums.start_us > 0 && sums.start_us < LATEST_START_US)
        g_array_append_val(series->captures, sums);
    else
        series->undated++;
    return NULL;
}

static void add_sums(Sums *sums, const Sums *more)
{
    sums->captures += more->captures;
    sums->samples += more->samples;
    sums->total += more->total;
    sums->focused += more->focused;
    sums->seconds += more->seconds;
    sums->cpu_seconds += more->cpu_seconds;
    sums->cpu_covered += more->cpu_covered;
    sums->lost_events += more->lost_events;
}

static int compare_starts(const void *a, const void *b)
{
    int64_t left = ((const Sums *)a)->start_us, right = ((const Sums *)b)->start_us;
    return (left > right) - (left < right);
}

static json_t *point_of(const Analysis *analysis, const Sums *sums, Measure measure)
{
    g_autofree char *time = time_format(sums->start_us);
    json_t *point = json_pack("{ss}", "time", time);
    json_t *values[] = {
        [MEASURE_SHARE] = report_percent(sums->focused, sums->total),
        [MEASURE_RATE] = analysis_amount(analysis, sums->focused / sums->seconds),
        [MEASURE_MEAN] = analysis_amount(analysis, sums->focused / sums->captures),
        [MEASURE_CPU] = report_percent(sums->cpu_seconds, sums->cpu_covered),
        [MEASURE_LOST] = json_amount(sums->lost_events / sums->captures),
    };
    json_object_set(point, "value", values[measure]);
    for (Measure each = 0; each < G_N_ELEMENTS(values); each++) {
        g_autofree char *key = g_strdelimit(g_strdup(measures[each]), "-", '_');
        json_object_set_new(point, key, values[each]);
    }
    json_object_set_new(point, "captures", json_amount(sums->captures));
    json_object_set_new(point, "samples", json_amount(sums->samples));
    return point;
}

static json_t *list_points(const Analysis *analysis, const GArray *captures, int64_t step_us,
                           Measure measure)
{
    json_t *points = json_array();
    const Sums *each = (const Sums *)captures->data;
    int64_t previous = -1;
    for (unsigned i = 0; i < captures->len;) {
        int64_t step = each[i].start_us / step_us;
        Sums sums = {.start_us = step * step_us};
        for (; i < captures->len && each[i].start_us / step_us == step; i++)
            add_sums(&sums, &each[i]);
        g_autoptr(json_t) point = point_of(analysis, &sums, measure);
        if (!json_is_number(json_object_get(point, "value")))
            continue;
        json_object_set_new(point, "gap_before",
                            json_integer(previous < 0 ? 0 : step - previous - 1));
        json_array_append(points, point);
        previous = step;
    }
    return points;
}

static Error *settle_measure(const Series *series, int *measure, json_t *warnings)
{
    Sums all = {0};
    for (unsigned i = 0; i < series->captures->len; i++)
        add_sums(&all, &g_array_index(series->captures, Sums, i));
    if (*measure == MEASURE_RATE && isnan(all.seconds))
        return error_hint(error_new(ERROR_CONFLICT, "a rate needs the length of every capture"),
                          "use --measure mean, or --measure share with --focus");
    if (*measure == MEASURE_CPU && all.cpu_covered == 0)
        return error_new(ERROR_CONFLICT, "no capture has the kernel's count of CPU time");
    if (*measure < 0 && !series->focus && isnan(all.seconds))
        json_append_once(warnings, "not every capture's length is known, so these are means per "
                                   "capture, which compare only if the lengths are alike");
    if (*measure < 0)
        *measure = series->focus ? MEASURE_SHARE : isnan(all.seconds) ? MEASURE_MEAN : MEASURE_RATE;
    return NULL;
}

static Error *read_options(const Options *options, int *measure, int64_t *step_ns)
{
    TRY(options_choice(options, "measure", measures, measure));
    TRY(options_duration(options, "step", step_ns));
    if (options_has(options, "step") && *step_ns < NS_PER_S)
        return error_new(ERROR_MISUSE, "--step is at least 1s, as in --step 1h");
    if (options_has(options, "fold-percent"))
        return error_new(ERROR_MISUSE, "--fold-percent does not apply to a trend; use --fold");
    if (options_has(options, "focus") && !*options_text(options, "focus"))
        return error_new(ERROR_MISUSE, "--focus is empty (an unset shell variable?)");
    if (options_has(options, "focus") ? *measure >= MEASURE_CPU : *measure == MEASURE_SHARE)
        return error_new(ERROR_MISUSE, "--measure %s %s --focus", measures[*measure],
                         *measure == MEASURE_SHARE ? "needs"
                                                   : "is of whole captures, and takes no");
    return NULL;
}

static Error *run(const ViewRequest *request, json_t *report)
{
    g_auto(FigureLog) figures;
    figure_log_init(&figures, request);
    request = &figures.request;
    g_auto(Analysis) analysis = {0};
    int measure = -1;
    int64_t step_ns = 0;
    TRY(analysis_init(&analysis, request));
    TRY(read_options(request->options, &measure, &step_ns));
    if (figures.chosen)
        return figure_trend(&figures, step_ns / NS_PER_US, report);

    g_autoptr(GArray) captures = g_array_new(false, false, sizeof(Sums));
    g_autoptr(GByteArray) closenesses = g_byte_array_new();
    Series series = {.focus = options_text(request->options, "focus"),
                     .closenesses = closenesses,
                     .captures = captures,
                     .windowed = analysis.read.windowed};
    analysis.watch = watch;
    analysis.watch_context = &series;
    g_auto(Tally) tally = {0};
    g_auto(Census) census = {0};
    analysis.census = &census;
    TRY(analysis_tally(&analysis, &tally, report));
    if (analysis_read_heaps(&analysis))
        return heap_trend(&analysis, step_ns / NS_PER_US, report);
    bool has_stacks =
        analysis.test.trust.quality.samples > 0 || event_cost_find(json_get_text(report, "metric"));
    if (!has_stacks && figures.names->len > 0 && measure < 0 && !series.focus && !series.windowed)
        return figure_trend(&figures, step_ns / NS_PER_US, report);
    TRY(steps_check_dates(request->source, captures->len, series.undated, report));
    if (series.focus) {
        TRY(focus_find(&tally, analysis.names, series.focus, &series.leader));
        json_object_set_new(report, "focus", json_text(tree_name(analysis.names, series.leader)));
    }
    json_t *warnings = json_object_get(report, "warnings");
    TRY(settle_measure(&series, &measure, warnings));

    g_array_sort(captures, compare_starts);
    int64_t span_us = g_array_index(captures, Sums, captures->len - 1).start_us -
                      g_array_index(captures, Sums, 0).start_us;
    int64_t step_us = step_ns ? step_ns / NS_PER_US : steps_default_us(span_us);
    if (series.has_merged && !step_ns)
        step_us = MAX(step_us, G_TIME_SPAN_HOUR);
    if (series.has_merged && step_us % G_TIME_SPAN_HOUR)
        json_append_once(warnings, "older profiles were merged by the hour, and each hour shows in "
                                   "the step in which it began; use a --step of whole hours");
    g_autofree char *step = duration_format(step_us * NS_PER_US);
    json_object_set_new(report, "measure", json_string(measures[measure]));
    json_object_set_new(report, "step", json_string(step));
    json_object_set_new(report, "points", list_points(&analysis, captures, step_us, measure));
    return NULL;
}

/* The points with a bar each, and a row for each gap. */
static json_t *drawn_rows(const json_t *points)
{
    double highest = 0;
    for (size_t i = 0; i < json_array_size(points); i++)
        highest = fmax(highest, json_get_number(json_array_get(points, i), "value"));
    json_t *rows = json_array();
    for (size_t i = 0; i < json_array_size(points); i++) {
        json_t *point = json_array_get(points, i);
        double gap = json_get_number(point, "gap_before");
        g_autofree char *note =
            g_strdup_printf("(no data for %.0f step%s)", gap, gap == 1 ? "" : "s");
        if (gap > 0)
            json_array_append_new(rows, json_pack("{ss}", "bar", note));
        double part = highest > 0 ? json_get_number(point, "value") / highest : 0;
        g_autofree char *bar = g_strnfill(lround(BAR_WIDTH * fmax(part, 0)), '#');
        json_t *row = json_pack("{ss}", "bar", bar);
        json_object_update_missing(row, point);
        json_array_append_new(rows, row);
    }
    return rows;
}

static void print_text(FILE *out, const json_t *report)
{
    static const Column values[] = {
        [MEASURE_SHARE] = {"Share", "value", CELL_PERCENT},
        [MEASURE_RATE] = {"Per second", "value", CELL_AMOUNT},
        [MEASURE_MEAN] = {"Per capture", "value", CELL_AMOUNT},
        [MEASURE_CPU] = {"Of one core", "value", CELL_PERCENT},
        [MEASURE_LOST] = {"Lost per capture", "value", CELL_NUMBER},
    };
    Measure measure = MEASURE_LOST;
    while (measure > 0 && g_strcmp0(json_get_text(report, "measure"), measures[measure]) != 0)
        measure--;
    g_autofree char *summary =
        report_is_of_heaps(report) ? heap_summary(report) : report_summary(report, report);
    const char *figure = json_get_text(report, "figure");
    g_autofree char *source = report_source(report);
    terminal_print_prose(out, "Total: %s", figure ? source ?: "1 capture" : summary);
    terminal_print_prose(out, "Trend: %s, in steps of %s",
                         figure ?: json_get_text_or(report, "focus", "one process"),
                         json_get_text_or(report, "step", ""));
    fputc('\n', out);

    const Column columns[] = {{"Time", "time", CELL_TIME},
                              {"Captures", "captures", CELL_NUMBER},
                              figure ? figure_column(report) : values[measure],
                              {"", "bar"},
                              {0}};
    g_autoptr(json_t) drawn =
        json_pack("{so sO*}", "rows", drawn_rows(json_object_get(report, "points")), "unit",
                  json_object_get(report, "unit"));
    table_print_text(out, &(Table){"rows", columns, NO_SAMPLES}, drawn);
    heap_trend_print(out, report);
}

static void print_csv(FILE *out, const json_t *report)
{
    static const Column columns[] = {
        {NULL, "time"},    {NULL, "value"},      {NULL, "captures"},
        {NULL, "samples"}, {NULL, "gap_before"}, {0},
    };
    if (json_object_get(report, "rows"))
        heap_trend_print_csv(out, report);
    else
        table_print_csv(out, &(Table){"points", columns}, report);
}

static const OptionSpec trend_options[] = {
    {"focus", "NAME", "the method or type: its whole name, or any part that is unique"},
    {"step", "D", "the length of a step (default: one that gives up to 60 points)"},
    {"limit", "N", "for heaps, show N growing types; 0 for all (default 25)"},
    {"measure", "WHAT",
     "share (default with --focus), rate (default without), mean, cpu or lost-events"},
    {0},
};

const View trend_view = {
    .name = "trend",
    .summary = "Show a method's cost, or the whole, over time",
    .details = "share is of all cost in the step, rate is per second of one process, and mean is\n"
               "per capture. cpu is the kernel's count, in percent of one core. --metric also\n"
               "takes a figure, such as gc-pause-max or counter:proc/resident. For heaps it\n"
               "shows their size, and without --focus the types that keep growing.\n",
    .examples = "fleetprof trend service=orders --since 7d --focus Pricing.Quote\n"
                "fleetprof trend service=orders --since 30d --step 1d --measure cpu\n",
    .options = OPTION_GROUPS(trend_options, stack_options),
    .run = run,
    .print_text = print_text,
    .print_csv = print_csv,
};
