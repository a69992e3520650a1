/* What each thread did when, and what held the program up for longest. */
#include <inttypes.h>

#include "lib/base/text.h"
#include "lib/profile/when.h"
#include "lib/views/fired.h"
#include "lib/views/inquiry.h"
#include "lib/views/lanes.h"
#include "lib/views/report.h"

enum { SLOWEST_REQUESTS = 10 };

typedef struct {
    BestRows threads, requests;
    json_t *kinds;
    double start_ms, end_ms; /* what the latest part's histograms cover */
} Timeline;

static void timeline_clear(Timeline *timeline)
{
    best_rows_clear(&timeline->threads);
    best_rows_clear(&timeline->requests);
    json_decref(timeline->kinds);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Timeline, timeline_clear)

typedef struct {
    double running_ns, waiting_ns;
    double when_ns[WHEN_BUCKETS]; /* of running */
} ThreadTimes;

static ThreadTimes *sum_threads(const Profile *part)
{
    ThreadTimes *times = g_new0(ThreadTimes, part->thread_count);
    int metric = profile_find_metric(part, METRIC_TIME);
    for (uint32_t i = 0; metric >= 0 && i < part->row_count; i++) {
        const Row *row = &part->rows[i];
        ThreadTimes *thread = &times[row->thread];
        *(row->waiting ? &thread->waiting_ns : &thread->running_ns) +=
            profile_values(part, i)[metric];
        const float *when = row->waiting ? NULL : profile_when(part, i);
        for (int bucket = 0; when && bucket < WHEN_BUCKETS; bucket++)
            thread->when_ns[bucket] += when[bucket];
    }
    return times;
}

static json_t *thread_row(const Profile *part, const Thread *thread, const ThreadTimes *times)
{
    char when[WHEN_BUCKETS + 1] = "";
    double bucket_ns = (double)(part->range_end_ns - part->range_start_ns) / WHEN_BUCKETS;
    for (int i = 0; part->when && i < WHEN_BUCKETS; i++)
        when[i] = when_character(times->when_ns[i] / bucket_ns);
    g_autofree char *key = g_strdup_printf("%" PRIu64 "/%" PRIu64, thread->pid, thread->tid);
    const json_t *totals = json_object_get(part->origin.answer, "totals");
    const json_t *stalls = json_object_get(json_object_get(totals, "threads"), key);
    json_t *row = json_pack("{sI sI so so so sO* sO* sO* ss}", "pid", (json_int_t)thread->pid,
                            "tid", (json_int_t)thread->tid, "name", json_text(thread->name),
                            "running_ms", json_amount(times->running_ns / NS_PER_MS), "waiting_ms",
                            json_amount(times->waiting_ns / NS_PER_MS), "lock_ms",
                            json_object_get(stalls, "lock"), "task_wait_ms",
                            json_object_get(stalls, "task-wait"), "jit_ms",
                            json_object_get(stalls, "jit"), "when", when);
    inquiry_place_row(part, row);
    return row;
}

static void add_threads(BestRows *threads, const Profile *part)
{
    g_autofree ThreadTimes *times = sum_threads(part);
    for (ThreadId id = 1; id < part->thread_count; id++) {
        if (times[id].running_ns + times[id].waiting_ns == 0)
            continue;
        g_autoptr(json_t) row = thread_row(part, &part->threads[id], &times[id]);
        double key = -json_get_number(row, "running_ms") - json_get_number(row, "lock_ms") -
                     json_get_number(row, "task_wait_ms");
        if (best_rows_offer(threads, key))
            best_rows_add(threads, key, g_steal_pointer(&row));
    }
}

static Error *add_part(const Profile *part, void *context)
{
    Timeline *timeline = context;
    const json_t *answer = part->origin.answer, *requests = json_object_get(answer, "requests");
    add_threads(&timeline->threads, part);
    timeline->start_ms = (double)part->range_start_ns / NS_PER_MS;
    timeline->end_ms = (double)part->range_end_ns / NS_PER_MS;
    for (size_t i = 0; i < json_array_size(requests); i++) {
        json_t *request = json_array_get(requests, i);
        inquiry_place_row(part, request);
        best_rows_add(&timeline->requests, -json_get_number(request, "duration_ms"),
                      json_incref(request));
    }
    const char *kind;
    json_t *total;
    json_object_foreach (json_object_get(json_object_get(answer, "totals"), "kinds"), kind, total) {
        json_object_set_new(inquiry_member(timeline->kinds, kind), "kind", json_text(kind));
        inquiry_add_numbers(inquiry_member(timeline->kinds, kind), total);
    }
    return NULL;
}

static Error *run(const ViewRequest *request, json_t *report)
{
    if (options_has(request->options, "lanes"))
        return lanes_run(request, report);
    g_auto(Inquiry) inquiry = {0};
    TRY(inquiry_init(&inquiry, request, "timeline", "timeline"));
    inquiry.order = LONGEST_FIRST;
    inquiry.read.threads = inquiry.read.when = true;
    inquiry.read.metric = METRIC_TIME;
    bool all = inquiry.limit == UINT32_MAX;
    g_auto(Timeline) timeline = {best_rows_new(inquiry.limit),
                                 best_rows_new(all ? 0 : MIN(inquiry.limit, SLOWEST_REQUESTS)),
                                 json_object()};
    json_object_set_new(inquiry.query, "requests", json_integer(all ? 0 : SLOWEST_REQUESTS));
    TRY(inquiry_run(&inquiry, add_part, &timeline, report));
    const json_t *kinds = inquiry.trust.kinds;
    if (!json_object_get(kinds, "timeline") || json_object_size(kinds) > 1)
        json_append_once(json_object_get(report, "warnings"),
                         "only the kind timeline is sure to record every sort of stall");

    if (inquiry.trust.parts == 1 && timeline.end_ms > timeline.start_ms)
        json_object_set_new(report, "when",
                            json_pack("{so so}", "start_ms", json_amount(timeline.start_ms),
                                      "end_ms", json_amount(timeline.end_ms)));

    json_t *totals = json_array();
    const char *kind;
    json_t *total;
    json_object_foreach (timeline.kinds, kind, total) {
        json_array_append(totals, total);
    }
    json_object_update_new(report, json_pack("{so so so so}", "totals", totals, "requests",
                                             best_rows_list(&timeline.requests), "threads",
                                             best_rows_list(&timeline.threads), "thread_count",
                                             json_amount((double)timeline.threads.count)));
    return NULL;
}

static const Column columns[] = {
    PLACE_COLUMNS,
    {"Offset", "time_ms", CELL_MILLISECONDS},
    {"Length", "duration_ms", CELL_MILLISECONDS},
    {"Unfinished", "unfinished", CELL_TEXT, true},
    {"Kind", "kind"},
    {"Thread", "tid"},
    {"What", "name"},
    {0},
};

static void print_section(FILE *out, const json_t *report, const char *title, const Table *table)
{
    if (json_array_size(json_object_get(report, table->rows)) == 0)
        return;
    fprintf(out, "\n%s\n", title);
    inquiry_print_rows(out, table, report);
}

static void print_text(FILE *out, const json_t *report)
{
    static const Column total_columns[] = {
        {"Count", "count", CELL_NUMBER},
        {"Length", "duration_ms", CELL_MILLISECONDS},
        {"Kind", "kind"},
        {0},
    };
    static const Column thread_columns[] = {
        PLACE_COLUMNS,
        {"Thread", "tid"},
        {"Running", "running_ms", CELL_MILLISECONDS},
        {"Waiting", "waiting_ms", CELL_MILLISECONDS},
        {"For locks", "lock_ms", CELL_MILLISECONDS, true},
        {"For tasks", "task_wait_ms", CELL_MILLISECONDS, true},
        {"JIT", "jit_ms", CELL_MILLISECONDS, true},
        {"Running when", "when"},
        {"Name", "name"},
        {0},
    };
    if (json_object_get(report, "lanes")) {
        lanes_print_text(out, report);
        return;
    }
    g_autofree char *count = report_count(json_get_number(report, "row_count"));
    inquiry_print_heading(out, report, "Stalls: %s", count);
    print_section(out, report, "The longest", &(Table){"rows", columns});
    report_print_cut(out, report, "rows", "row_count", "stalls");
    print_section(out, report, "The slowest requests", &(Table){"requests", columns});
    print_section(out, report, "In all, over every thread", &(Table){"totals", total_columns});
    g_autoptr(json_t) marked = fired_add_caret(report, "threads");
    print_section(out, marked, "Threads", &(Table){"threads", thread_columns});
    report_print_cut(out, report, "threads", "thread_count", "threads");
    fputs(
        "\nTo see it in Perfetto: fleetprof export SOURCE --format chromium --intervals -o FILE\n",
        out);
}

static void print_csv(FILE *out, const json_t *report)
{
    const char *rows = json_object_get(report, "lanes") ? "intervals" : "rows";
    table_print_csv(out, &(Table){rows, columns}, report);
}

static const OptionSpec timeline_options[] = {
    {"lanes", "N", "draw each thread of one capture in N slices of time, up to 4000"},
    {0},
};

const View timeline_view = {
    .name = "timeline",
    .summary = "Show the longest stalls, and what each thread did when",
    .details = "A stall is a pause for garbage collection, a wait for a lock, a thread blocked\n"
               "on a task, or a compilation that a thread had to wait for.\n",
    .examples = "fleetprof timeline trace.nettrace\n"
                "fleetprof export trace.nettrace --format chromium -o trace.json\n"
                "fleetprof top trace.nettrace --by request\n",
    .options = OPTION_GROUPS(timeline_options, inquiry_options),
    .run = run,
    .print_text = print_text,
    .print_csv = print_csv,
};
