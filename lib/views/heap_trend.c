/* A heap's size over time, and the types that keep growing. */
#include <math.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/views/heap_changes.h"
#include "lib/views/heap_output.h"
#include "lib/views/report.h"
#include "lib/views/steps.h"

/* A leak rises in most intervals, and a cache that fills once, or comes and goes, does not. */
#define STEADY_SHARE (2.0 / 3)

typedef struct {
    double rises, growth, count_growth;
} Course;

typedef struct {
    const Census *census;
    Course *courses;     /* by type */
    double *path_growth; /* by path */
    double intervals, hours, processes;
} Courses;

static int compare_times(const void *a, const void *b)
{
    int64_t left = (*(const Snapshot *const *)a)->time_us;
    int64_t right = (*(const Snapshot *const *)b)->time_us;
    return (left > right) - (left < right);
}

static TypeSum sum_of(const Snapshot *snapshot, FrameId focus)
{
    FOR_EACH_ENTRY (entry, snapshot)
        if (focus && entry->type == focus)
            return entry->sum;
    return focus ? (TypeSum){0} : snapshot->total;
}

static json_t *list_points(const Census *census, const GPtrArray *dated, FrameId focus,
                           int64_t step_us)
{
    json_t *points = json_array();
    const Snapshot *const *each = (const Snapshot *const *)dated->pdata;
    for (uint32_t first = 0, end; first < dated->len; first = end) {
        int64_t step = each[first]->time_us / step_us;
        TypeSum sum = {0};
        for (end = first; end < dated->len && each[end]->time_us / step_us == step; end++) {
            TypeSum more = sum_of(each[end], focus);
            type_sum_add(&sum, &more, 1);
        }
        double captures = end - first;
        json_int_t gap = first ? step - each[first - 1]->time_us / step_us - 1 : 0;
        g_autofree char *time = time_format(step * step_us);
        json_array_append_new(points,
                              json_pack("{ss so so so so sI}", "time", time, "value",
                                        census_amount(census_own(census, &sum) / captures), "count",
                                        census_amount(sum.count / captures), "bytes",
                                        census_amount(sum.bytes / captures), "captures",
                                        json_amount(captures), "gap_before", gap));
    }
    return points;
}

static void add_interval(Courses *all, const Snapshot *before, const Snapshot *after)
{
    g_autofree TypeSum *changes = g_new0(TypeSum, census_type_count(all->census));
    FOR_EACH_ENTRY (entry, before)
        type_sum_add(&changes[entry->type], &entry->sum, -1);
    FOR_EACH_ENTRY (entry, after)
        type_sum_add(&changes[entry->type], &entry->sum, 1);
    for (FrameId type = 0; type < census_type_count(all->census); type++) {
        all->courses[type].rises += changes[type].charged > 0;
        all->courses[type].growth += changes[type].charged;
        all->courses[type].count_growth += changes[type].count;
    }
    snapshot_add_paths(before, -1, all->path_growth);
    snapshot_add_paths(after, 1, all->path_growth);
    all->intervals++;
    all->hours += (double)(after->time_us - before->time_us) / G_TIME_SPAN_HOUR;
}

/* Only snapshots of one process are compared, since a restart frees every leak. */
static void follow_processes(Courses *all, const GPtrArray *dated)
{
    g_autoptr(GHashTable) latest = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) followed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint32_t i = 0; i < dated->len; i++) {
        Snapshot *snapshot = dated->pdata[i];
        if (!snapshot->complete)
            continue;
        char *process = snapshot_process(snapshot);
        const Snapshot *before = g_hash_table_lookup(latest, process);
        if (before) {
            add_interval(all, before, snapshot);
            g_hash_table_add(followed, g_strdup(process));
        }
        g_hash_table_replace(latest, process, snapshot);
    }
    all->processes = g_hash_table_size(followed);
}

static void rank_growing(const Census *census, const GPtrArray *dated, uint32_t limit,
                         json_t *report)
{
    g_autofree Course *courses = g_new0(Course, census_type_count(census));
    g_autofree double *path_growth = g_new0(double, census->paths->stack_count);
    Courses all = {census, courses, path_growth};
    follow_processes(&all, dated);
    if (all.intervals < 2 * all.processes || all.processes == 0)
        json_append_once(json_object_get(report, "warnings"),
                         "it takes three snapshots of a process to tell steady growth from one "
                         "rise, and some processes have fewer");

    g_autofree StackId *paths = census_leading_paths(census, path_growth);
    json_t *rows = json_array();
    for (FrameId type = 0; type < census_type_count(census); type++) {
        const Course *course = &courses[type];
        if (course->growth <= 0)
            continue;
        bool steady = course->rises >= STEADY_SHARE * all.intervals;
        json_t *name = json_text(census_name(census, type));
        json_array_append_new(
            rows,
            json_pack(
                "{so sO so so so so sb so so}", "name", name, "type", name, "growth",
                census_amount(course->growth / all.processes), "per_hour",
                census_amount(course->growth / all.hours), "count_growth",
                census_amount(course->count_growth / all.processes), "rising_percent",
                report_percent(course->rises, all.intervals), "notable", steady, "score",
                json_amount(course->growth / all.processes * pow(course->rises / all.intervals, 2)),
                "path", census_path(census, paths[type])));
    }
    size_t count = heap_rank(rows, "score", "name", limit);
    json_object_set_new(report, "row_count", json_integer((json_int_t)count));
    json_object_set_new(report, "rows", rows);
}

Error *heap_trend(const Analysis *analysis, int64_t step_us, json_t *report)
{
    const Options *options = analysis->request->options;
    const Census *census = analysis->census;
    if (strcmp(options_text(options, "measure") ?: "mean", "mean") != 0)
        return error_hint(error_new(ERROR_MISUSE, "a heap's --measure is its mean size"),
                          "--metric count follows the number of objects");
    g_autoptr(GPtrArray) dated = g_ptr_array_new();
    FOR_EACH_SNAPSHOT (snapshot, census)
        if (snapshot->time_us > 0 && snapshot->time_us < LATEST_START_US)
            g_ptr_array_add(dated, (void *)snapshot);
    TRY(steps_check_dates(analysis->request->source, dated->len,
                          census->snapshots->len - dated->len, report));
    g_ptr_array_sort(dated, compare_times);

    FrameId focus = 0;
    uint32_t limit = DEFAULT_LIMIT;
    TRY(analysis_limit(options, &limit));
    if (options_has(options, "focus")) {
        TRY(census_find_type(census, "focus", options_text(options, "focus"), &focus));
        json_object_set_new(report, "focus", json_text(census_name(census, focus)));
    } else {
        rank_growing(census, dated, limit, report);
    }
    const Snapshot *first = dated->pdata[0], *last = dated->pdata[dated->len - 1];
    step_us = step_us ?: steps_default_us(last->time_us - first->time_us);
    g_autofree char *step = duration_format(step_us * NS_PER_US);
    json_object_update_new(report, json_pack("{ss ss so}", "measure", "mean", "step", step,
                                             "points", list_points(census, dated, focus, step_us)));
    heap_describe(census, report);
    return NULL;
}

static const Column columns[] = {
    {"Growth", "growth", CELL_AMOUNT},
    {"Per hour", "per_hour", CELL_AMOUNT},
    {"Objects", "count_growth", CELL_NUMBER},
    {"Rising %", "rising_percent", CELL_PERCENT},
    {"Type", "name"},
    {NULL, "path"},
    {0},
};

void heap_trend_print(FILE *out, const json_t *report)
{
    if (!json_object_get(report, "rows"))
        return;
    fputs("\nTypes that keep growing, for each process:\n", out);
    table_print_text(out, &(Table){"rows", columns, "none"}, report);
    report_print_cut(out, report, "rows", "row_count", "types");
    heap_print_row_paths(out, report);
}

void heap_trend_print_csv(FILE *out, const json_t *report)
{
    heap_print_csv(out, "rows", columns, report);
}
