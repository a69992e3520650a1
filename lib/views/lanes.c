#include "lib/views/lanes.h"

#include <math.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/formats/export.h"
#include "lib/profile/when.h"
#include "lib/views/inquiry.h"
#include "lib/views/report.h"

typedef struct {
    double running_ns, waiting_ns;
    double claim; /* of `stack` to name the slice */
    StackId stack;
} Cell;

typedef struct {
    int64_t slice_count;
    uint32_t limit;
    json_t *report;

    const Profile *part;
    int metric;
    double from_ns, slice_ns;
    json_t *method_indices;
} Lanes;

/* A wait ends in the kernel or the runtime, and the program's own call says more about it. */
static const char *method_of(const Profile *part, StackId stack)
{
    for (StackId at = stack; at; at = part->stacks[at].caller)
        if (profile_leaf(part, at)->kind == FRAME_MANAGED)
            return profile_leaf(part, at)->name;
    return stack ? profile_leaf(part, stack)->name : NO_STACK_MARKER;
}

static json_int_t method_index(Lanes *lanes, StackId stack)
{
    const char *name = method_of(lanes->part, stack);
    json_t *methods = json_object_get(lanes->report, "methods");
    if (!json_object_get(lanes->method_indices, name)) {
        json_object_set_new_nocheck(lanes->method_indices, name,
                                    json_integer((json_int_t)json_array_size(methods)));
        json_array_append_new(methods, json_text(name));
    }
    return json_get_integer(lanes->method_indices, name);
}

static void spread_row(const Lanes *lanes, uint32_t index, Cell *slices)
{
    const Row *row = &lanes->part->rows[index];
    if (row->first_ns == NO_TIME)
        return;
    double start = ((double)row->first_ns - lanes->from_ns) / lanes->slice_ns;
    double end = start + profile_values(lanes->part, index)[lanes->metric] / lanes->slice_ns;
    double count = (double)lanes->slice_count;
    for (int64_t i = (int64_t)CLAMP(start, 0, count); (double)i < MIN(end, count); i++) {
        double share = MIN(end, (double)i + 1) - MAX(start, (double)i);
        *(row->waiting ? &slices[i].waiting_ns : &slices[i].running_ns) += share * lanes->slice_ns;
        double claim = share + !row->waiting;
        if (claim > slices[i].claim) {
            slices[i].claim = claim;
            slices[i].stack = row->stack;
        }
    }
}

static json_t *runs_of(Lanes *lanes, const Cell *slices)
{
    json_t *runs = json_array(), *length = NULL;
    json_int_t before[3] = {0};
    for (int64_t i = 0; i < lanes->slice_count; i++) {
        if (slices[i].claim == 0) {
            length = NULL;
            continue;
        }
        /* Rounding up keeps a short burst visible. */
        double running = fmin(100, ceil(100 * slices[i].running_ns / lanes->slice_ns - 1e-6));
        double waiting = fmin(100 - running, round(100 * slices[i].waiting_ns / lanes->slice_ns));
        json_int_t now[3] = {llround(running), llround(waiting),
                             method_index(lanes, slices[i].stack)};
        if (length && memcmp(now, before, sizeof(now)) == 0) {
            json_integer_set(length, json_integer_value(length) + 1);
            continue;
        }
        length = json_integer(1);
        json_array_append_new(runs,
                              json_pack("[IoIII]", (json_int_t)i, length, now[0], now[1], now[2]));
        memcpy(before, now, sizeof(now));
    }
    return runs;
}

typedef struct {
    ThreadId thread;
    uint32_t first, end; /* its rows, in export_order */
    double running_ns, waiting_ns;
} Lane;

static int busiest_first(const void *a, const void *b)
{
    const Lane *left = a, *right = b;
    return (left->running_ns < right->running_ns) - (left->running_ns > right->running_ns);
}

static GArray *find_lanes(const Lanes *lanes, const uint32_t *order)
{
    const Profile *part = lanes->part;
    GArray *found = g_array_new(false, false, sizeof(Lane));
    for (uint32_t i = 0; lanes->metric >= 0 && i < part->row_count;) {
        Lane lane = {.thread = part->rows[order[i]].thread, .first = i};
        for (; i < part->row_count && part->rows[order[i]].thread == lane.thread; i++)
            *(part->rows[order[i]].waiting ? &lane.waiting_ns : &lane.running_ns) +=
                profile_values(part, order[i])[lanes->metric];
        lane.end = i;
        if (lane.thread && lane.running_ns + lane.waiting_ns > 0)
            g_array_append_val(found, lane);
    }
    g_array_sort(found, busiest_first);
    return found;
}

static json_t *describe_lane(Lanes *lanes, const Lane *lane, const uint32_t *order)
{
    g_autofree Cell *slices = g_new0(Cell, lanes->slice_count);
    for (uint32_t i = lane->first; i < lane->end; i++)
        spread_row(lanes, order[i], slices);
    const Thread *thread = &lanes->part->threads[lane->thread];
    return json_pack("{sI sI so so so so}", "pid", (json_int_t)thread->pid, "tid",
                     (json_int_t)thread->tid, "name", json_text(thread->name), "running_ms",
                     json_amount(lane->running_ns / NS_PER_MS), "waiting_ms",
                     json_amount(lane->waiting_ns / NS_PER_MS), "runs", runs_of(lanes, slices));
}

static Error *add_part(const Profile *part, void *context)
{
    Lanes *lanes = context;
    if (json_object_get(lanes->report, "lanes"))
        return error_hint(error_new(ERROR_MISUSE, "--lanes draws one capture, not several"),
                          "name a file, or capture:ID");
    const ReadOptions *read = &part->options;
    double to_ns = fmax(part->origin.duration_ns, (double)part->last_ns);
    to_ns = read->windowed ? fmin(to_ns, (double)read->to_ns) : to_ns;
    lanes->from_ns = read->windowed ? (double)MAX(read->from_ns, 0) : 0;
    to_ns = fmax(to_ns, lanes->from_ns + (double)lanes->slice_count);
    lanes->slice_ns = (to_ns - lanes->from_ns) / (double)lanes->slice_count;
    lanes->part = part;
    lanes->metric = profile_find_metric(part, METRIC_TIME);

    g_autofree uint32_t *order = export_order(part);
    g_autoptr(GArray) found = find_lanes(lanes, order);
    json_t *list = json_array();
    for (uint32_t i = 0; i < MIN(found->len, lanes->limit); i++)
        json_array_append_new(list, describe_lane(lanes, &g_array_index(found, Lane, i), order));
    json_object_update_new(
        lanes->report,
        json_pack("{so so so si sO*}", "from_ms", json_amount(lanes->from_ns / NS_PER_MS), "to_ms",
                  json_amount(to_ns / NS_PER_MS), "lanes", list, "lane_count", (int)found->len,
                  "intervals", json_object_get(part->origin.answer, "intervals")));
    return NULL;
}

Error *lanes_run(const ViewRequest *request, json_t *report)
{
    g_autoptr(json_t) method_indices = json_object();
    Lanes lanes = {.report = report, .method_indices = method_indices};
    TRY(options_integer(request->options, "lanes", 1, MAX_LANE_SLICES, &lanes.slice_count));
    g_auto(Inquiry) inquiry = {0};
    TRY(inquiry_init(&inquiry, request, "intervals", "timeline"));
    lanes.limit = inquiry.limit;
    inquiry.read.threads = inquiry.read.every_sample = true;
    json_object_update_new(inquiry.query,
                           json_pack("{si sb}", "limit", MAX_LANE_INTERVALS, "any_kind", true));
    json_object_update_new(
        report, json_pack("{sI s[]}", "slices", (json_int_t)lanes.slice_count, "methods"));
    return inquiry_run(&inquiry, add_part, &lanes, report);
}

static char *draw_lane(const json_t *lane, int64_t slice_count)
{
    char *text = g_strnfill(slice_count, ' ');
    size_t index;
    const json_t *run;
    json_array_foreach (json_object_get(lane, "runs"), index, run) {
        int64_t first = CLAMP(json_integer_value(json_array_get(run, 0)), 0, slice_count);
        int64_t length = CLAMP(json_integer_value(json_array_get(run, 1)), 0, slice_count - first);
        memset(text + first, when_character(json_number_value(json_array_get(run, 2)) / 100),
               length);
    }
    return text;
}

void lanes_print_text(FILE *out, const json_t *report)
{
    g_autofree char *from = inquiry_format(report, "from_ms", CELL_MILLISECONDS);
    g_autofree char *to = inquiry_format(report, "to_ms", CELL_MILLISECONDS);
    inquiry_print_heading(out, report, "Running, from %s to %s", from, to);
    int64_t slice_count = CLAMP(json_get_integer(report, "slices"), 0, MAX_LANE_SLICES);
    size_t index;
    const json_t *lane;
    json_array_foreach (json_object_get(report, "lanes"), index, lane) {
        g_autofree char *drawn = draw_lane(lane, slice_count);
        text_print_line(out, "%8.0f  %s  %s", json_get_number(lane, "tid"), drawn,
                        json_get_text_or(lane, "name", ""));
    }
    report_print_cut(out, report, "lanes", "lane_count", "threads");
}
