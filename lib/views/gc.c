/* GCStats: how often the collector ran, why, and for how long it stopped the program. */
#include <math.h>

#include "lib/base/text.h"
#include "lib/dotnet/gc_stats.h"
#include "lib/views/inquiry.h"
#include "lib/views/report.h"

typedef struct {
    GcStats stats;
    json_t *sizes; /* of the latest part */
} Sums;

static Error *add_part(const Profile *part, void *context)
{
    Sums *sums = context;
    gc_stats_add(&sums->stats, json_object_get(part->origin.answer, "sums"));
    json_array_clear(sums->sizes);
    json_array_extend(sums->sizes, json_object_get(part->origin.answer, "sizes"));
    return NULL;
}

static json_t *describe(const GenerationStats *generation)
{
    bool any = generation->count > 0;
    return json_pack("{so so so so so so so so so so}", "count", json_amount(generation->count),
                     "induced", json_amount(generation->induced), "pause_ms_total",
                     json_amount(generation->pause_ns / NS_PER_MS), "pause_ms_mean",
                     json_amount(generation->pause_ns / NS_PER_MS / generation->count),
                     "pause_ms_p50", json_amount(gc_pause_percentile(generation, 50)),
                     "pause_ms_p90", json_amount(gc_pause_percentile(generation, 90)),
                     "pause_ms_p99", json_amount(gc_pause_percentile(generation, 99)),
                     "pause_ms_max", json_amount(generation->longest_ns / NS_PER_MS), "promoted",
                     json_amount(generation->promoted), "heap_max",
                     json_amount(any ? generation->heap_max : NAN));
}

static void summarise(const GcStats *stats, json_t *report)
{
    const GenerationStats *all = &stats->generations[GENERATIONS];
    json_t *counts = json_array(), *generations = json_array();
    for (int i = 0; i < GENERATIONS; i++) {
        json_t *generation = json_pack("{si}", "generation", i);
        json_object_update_new(generation, describe(&stats->generations[i]));
        json_array_append_new(generations, generation);
        json_array_append_new(counts, json_amount(stats->generations[i].count));
    }
    json_object_update_new(report, describe(all));
    json_object_update_new(
        report, json_pack("{so so sO so so so so so so so}", "collections", counts, "generations",
                          generations, "reasons", stats->reasons, "background",
                          json_amount(stats->background), "duration_ms",
                          json_amount(stats->process_ns / NS_PER_MS), "paused_percent",
                          report_percent(all->pause_ns, stats->process_ns),
                          "paused_percent_while_collecting",
                          report_percent(all->pause_ns, stats->collecting_ns), "suspension_ms_max",
                          json_amount(stats->suspension_max_ns / NS_PER_MS), "allocation_rate",
                          json_amount(round(stats->allocated * NS_PER_S / stats->allocating_ns)),
                          "large_objects_max", json_amount(all->count ? stats->large_max : NAN)));
}

static Error *run(const ViewRequest *request, json_t *report)
{
    g_auto(Inquiry) inquiry = {0};
    TRY(inquiry_init(&inquiry, request, "gc", "gc"));
    TRY(inquiry_sort(&inquiry, "pause", EARLIEST_FIRST));
    inquiry.length_key = "pause_ms";
    g_autoptr(json_t) sizes = json_array();
    Sums sums = {.sizes = sizes};
    gc_stats_init(&sums.stats);
    Error *error = inquiry_run(&inquiry, add_part, &sums, report);
    summarise(&sums.stats, report);
    gc_stats_clear(&sums.stats);
    TRY(error);
    if (json_get_number(report, "captures") > 1)
        json_array_clear(sizes);
    json_object_set(report, "sizes", sizes);
    if (json_get_number(report, "count") == 0 && !json_object_get(inquiry.trust.kinds, "gc"))
        json_append_once(json_object_get(report, "warnings"),
                         "only the kinds gc, alloc and timeline are sure to record collections");
    return NULL;
}

static const Column columns[] = {
    PLACE_COLUMNS,
    {"Number", "number", CELL_NUMBER},
    {"Offset", "time_ms", CELL_MILLISECONDS},
    {"Gen", "generation", CELL_NUMBER},
    {"Type", "type"},
    {"Reason", "reason"},
    {"Pause", "pause_ms", CELL_MILLISECONDS},
    {NULL, "suspension_ms"},
    {NULL, "duration_ms"},
    {"Before", "heap_before", CELL_BYTES},
    {"After", "heap_after", CELL_BYTES},
    {"Large", "large_objects", CELL_BYTES},
    {"Promoted", "promoted", CELL_BYTES},
    {NULL, "allocated"},
    {0},
};

static void print_summary(FILE *out, const json_t *report)
{
    g_autofree char *paused = inquiry_format(report, "pause_ms_total", CELL_MILLISECONDS);
    g_autofree char *share = inquiry_format(report, "paused_percent", CELL_PERCENT);
    g_autofree char *longest = inquiry_format(report, "pause_ms_max", CELL_MILLISECONDS);
    text_print_line(out, "Paused:      %s, %s of the time; at most %s at once", paused, share,
                    longest);
    g_autofree char *heap = inquiry_format(report, "heap_max", CELL_BYTES);
    g_autofree char *large = inquiry_format(report, "large_objects_max", CELL_BYTES);
    text_print_line(out, "Heap:        at most %s; large objects at most %s", heap, large);
    g_autofree char *rate = inquiry_format(report, "allocation_rate", CELL_BYTES);
    if (*rate)
        text_print_line(out, "Allocation:  about %s a second", rate);

    g_autoptr(GString) reasons = g_string_new(NULL);
    const char *reason;
    json_t *count;
    json_object_foreach (json_object_get(report, "reasons"), reason, count) {
        g_autofree char *number = report_count(json_number_value(count));
        g_string_append_printf(reasons, "%s%s %s", reasons->len ? ", " : "", reason, number);
    }
    text_print_line(out, "Reasons:     %s", reasons->str);
}

static void print_text(FILE *out, const json_t *report)
{
    static const Column generation_columns[] = {
        {"Gen", "generation", CELL_NUMBER},
        {"Count", "count", CELL_NUMBER},
        {"Induced", "induced", CELL_NUMBER},
        {"Paused", "pause_ms_total", CELL_MILLISECONDS},
        {"Median", "pause_ms_p50", CELL_MILLISECONDS},
        {"90%", "pause_ms_p90", CELL_MILLISECONDS},
        {"99%", "pause_ms_p99", CELL_MILLISECONDS},
        {"Longest", "pause_ms_max", CELL_MILLISECONDS},
        {"Promoted", "promoted", CELL_BYTES},
        {0},
    };
    static const Column size_columns[] = {
        {"Offset", "time_ms", CELL_MILLISECONDS},
        {"Heap after", "heap_after", CELL_BYTES},
        {"Large objects", "large_objects", CELL_BYTES},
        {0},
    };
    g_autofree char *count = report_count(json_get_number(report, "count"));
    g_autofree char *length = inquiry_format(report, "duration_ms", CELL_MILLISECONDS);
    inquiry_print_heading(out, report, "Collections: %s over %s", count, length);
    if (json_get_number(report, "count") == 0)
        return;
    print_summary(out, report);
    fputc('\n', out);
    table_print_text(out, &(Table){"generations", generation_columns, ""}, report);
    bool cut =
        json_get_number(report, "row_count") > json_array_size(json_object_get(report, "rows"));
    if (cut && json_array_size(json_object_get(report, "sizes")) > 1) {
        fputc('\n', out);
        table_print_text(out, &(Table){"sizes", size_columns, ""}, report);
    }
    fputc('\n', out);
    inquiry_print_rows(out, &(Table){"rows", columns, ""}, report);
    report_print_cut(out, report, "rows", "row_count", "collections");
}

static void print_csv(FILE *out, const json_t *report)
{
    table_print_csv(out, &(Table){"rows", columns}, report);
}

static const OptionSpec gc_options[] = {
    {"sort", "COLUMN", "order collections by time (default) or pause"},
    {0},
};

const View gc_view = {
    .name = "gc",
    .summary = "Show garbage collections, their reasons and their pauses",
    .details = "A collection counts once, under the oldest generation that it collected. A\n"
               "background one pauses only twice, briefly. A selector finds the kind gc.\n",
    .examples = "fleetprof gc trace.nettrace --sort pause\n"
                "fleetprof gc service=orders --since 1h\n"
                "fleetprof trend service=orders --metric gc-pause-max\n",
    .options = OPTION_GROUPS(gc_options, inquiry_options),
    .run = run,
    .print_text = print_text,
    .print_csv = print_csv,
};
