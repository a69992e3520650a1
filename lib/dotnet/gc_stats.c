#include "lib/dotnet/gc_stats.h"

#include <math.h>

#include "lib/base/json_sum.h"
#include "lib/base/text.h"

static int compare_lengths(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

void gc_stats_init(GcStats *stats)
{
    *stats = (GcStats){.reasons = json_object()};
    for (int i = 0; i <= GENERATIONS; i++)
        stats->generations[i].pauses = g_tree_new(compare_lengths);
}

void gc_stats_clear(GcStats *stats)
{
    for (int i = 0; i <= GENERATIONS; i++)
        g_clear_pointer(&stats->generations[i].pauses, g_tree_unref);
    json_decref(stats->reasons);
}

static void count_pauses(GenerationStats *generation, size_t length_us, size_t count)
{
    void *key = GSIZE_TO_POINTER(length_us);
    count += GPOINTER_TO_SIZE(g_tree_lookup(generation->pauses, key));
    g_tree_insert(generation->pauses, key, GSIZE_TO_POINTER(count));
}

static size_t three_digits_us(int64_t ns)
{
    int64_t step_ns = NS_PER_US;
    while (ns / step_ns >= 1000)
        step_ns *= 10;
    return (ns + step_ns / 2) / step_ns * (step_ns / NS_PER_US);
}

double gc_pause_percentile(const GenerationStats *generation, double percent)
{
    double left = ceil(generation->count * percent / 100);
    for (GTreeNode *at = g_tree_node_first(generation->pauses); at; at = g_tree_node_next(at))
        if ((left -= (double)GPOINTER_TO_SIZE(g_tree_node_value(at))) <= 0)
            return fmin((double)GPOINTER_TO_SIZE(g_tree_node_key(at)) / 1000,
                        generation->longest_ns / NS_PER_MS);
    return NAN;
}

static void count_reason(GcStats *stats, const char *reason, double count)
{
    json_add(stats->reasons, reason, count);
}

typedef struct {
    int64_t first_pause_ns, last_pause_ns;
} Process;

typedef struct {
    EventPass pass;
    GcLog *log;
    GcStats *stats;
    IdMap process_index;
    GArray *processes;
    BestRows *rows; /* or NULL */
    bool longest_first;
    uint64_t incomplete;
    Collection sizes[GC_SIZE_POINTS]; /* the last in each stretch of time */
} Reading;

static json_t *row_of(const Collection *gc)
{
    static const char *const kinds[] = {"blocking", "background", "foreground"};
    return json_pack(
        "{sI so sI si ss ss so so so so so so so so}", "number", (json_int_t)gc->number, "time_ms",
        json_milliseconds(gc->pauses[0].start_ns), "pid", (json_int_t)gc->pid, "generation",
        (int)gc->generation, "type", kinds[gc->type < G_N_ELEMENTS(kinds) ? gc->type : 0], "reason",
        gc_reason_name(gc), "pause_ms", json_milliseconds(gc->pause_ns), "suspension_ms",
        json_milliseconds(gc->suspension_ns), "duration_ms",
        json_milliseconds(gc->end_ns - gc->start_ns), "heap_before", json_amount(gc->heap_before),
        "heap_after", json_amount(gc->heap_after), "large_objects", json_amount(gc->large_after),
        "promoted", json_amount(gc->promoted), "allocated", json_amount(gc->allocated));
}

static void add_to_generation(GenerationStats *generation, const Collection *gc)
{
    generation->count++;
    generation->induced += gc_is_induced(gc);
    generation->pause_ns += (double)gc->pause_ns;
    generation->longest_ns = fmax(generation->longest_ns, (double)gc->pause_ns);
    generation->promoted += fmax(gc->promoted, 0);
    generation->heap_max = fmax(generation->heap_max, fmax(gc->heap_before, gc->heap_after));
    count_pauses(generation, three_digits_us(gc->pause_ns), 1);
}

static void add_to_process(Reading *reading, const Collection *gc)
{
    uint32_t position = idmap_intern(&reading->process_index, gc->pid, reading->processes->len + 1);
    int64_t start_ns = gc->pauses[0].start_ns, end_ns = gc->pauses[gc->pause_count > 1].end_ns;
    if (position > reading->processes->len)
        g_array_append_val(reading->processes, ((Process){start_ns, end_ns}));
    Process *process = &g_array_index(reading->processes, Process, position - 1);
    process->first_pause_ns = MIN(process->first_pause_ns, start_ns);
    process->last_pause_ns = MAX(process->last_pause_ns, end_ns);
}

static void add_collection(const Collection *gc, void *context)
{
    Reading *reading = context;
    const Profile *profile = reading->pass.survey->profile;
    if (!window_holds(profile, gc->start_ns))
        return;
    if (!gc->complete || gc->pause_count == 0) {
        reading->incomplete++;
        return;
    }
    GcStats *stats = reading->stats;
    add_to_generation(&stats->generations[gc->generation], gc);
    add_to_generation(&stats->generations[GENERATIONS], gc);
    add_to_process(reading, gc);
    count_reason(stats, gc_reason_name(gc), 1);
    stats->allocated += fmax(gc->allocated, 0);
    stats->allocating_ns += (double)gc->allocating_ns;
    stats->background += gc->type == GC_TYPE_BACKGROUND;
    stats->large_max = fmax(stats->large_max, gc->large_after);
    stats->suspension_max_ns = fmax(stats->suspension_max_ns, (double)gc->suspension_ns);

    reading->sizes[window_stretch(profile, gc->end_ns, GC_SIZE_POINTS)] = *gc;
    double key = (double)(reading->longest_first ? -gc->pause_ns : gc->pauses[0].start_ns);
    if (reading->rows && best_rows_offer(reading->rows, key))
        best_rows_add(reading->rows, key, row_of(gc));
}

static Error *add_event(const Event *event, void *context)
{
    Reading *reading = context;
    gc_log_add(reading->log, event, reading->pass.stream->file.header.pointer_size);
    return NULL;
}

static json_t *sums_to_json(const GcStats *stats)
{
    json_t *generations = json_array();
    for (const GenerationStats *each = stats->generations; each <= stats->generations + GENERATIONS;
         each++) {
        json_t *pauses = json_array();
        for (GTreeNode *at = g_tree_node_first(each->pauses); at; at = g_tree_node_next(at))
            json_array_append_new(
                pauses, json_pack("[II]", (json_int_t)GPOINTER_TO_SIZE(g_tree_node_key(at)),
                                  (json_int_t)GPOINTER_TO_SIZE(g_tree_node_value(at))));
        json_array_append_new(generations,
                              json_pack("{sf sf sf sf sf sf so}", "count", each->count, "induced",
                                        each->induced, "pause_ns", each->pause_ns, "longest_ns",
                                        each->longest_ns, "promoted", each->promoted, "heap_max",
                                        each->heap_max, "pauses", pauses));
    }
    return json_pack("{so sO sf sf sf sf sf sf sf}", "generations", generations, "reasons",
                     stats->reasons, "background", stats->background, "large_max", stats->large_max,
                     "suspension_max_ns", stats->suspension_max_ns, "process_ns", stats->process_ns,
                     "collecting_ns", stats->collecting_ns, "allocated", stats->allocated,
                     "allocating_ns", stats->allocating_ns);
}

static void add_generation_sums(GenerationStats *generation, const json_t *sums)
{
    generation->count += json_get_number(sums, "count");
    generation->induced += json_get_number(sums, "induced");
    generation->pause_ns += json_get_number(sums, "pause_ns");
    generation->promoted += json_get_number(sums, "promoted");
    generation->longest_ns = fmax(generation->longest_ns, json_get_number(sums, "longest_ns"));
    generation->heap_max = fmax(generation->heap_max, json_get_number(sums, "heap_max"));
    const json_t *pauses = json_object_get(sums, "pauses");
    for (size_t i = 0; i < json_array_size(pauses); i++) {
        const json_t *pair = json_array_get(pauses, i);
        count_pauses(generation, json_integer_value(json_array_get(pair, 0)),
                     json_integer_value(json_array_get(pair, 1)));
    }
}

void gc_stats_add(GcStats *stats, const json_t *sums)
{
    for (int i = 0; i <= GENERATIONS; i++)
        add_generation_sums(&stats->generations[i],
                            json_array_get(json_object_get(sums, "generations"), i));
    const char *reason;
    json_t *count;
    json_object_foreach (json_object_get(sums, "reasons"), reason, count) {
        count_reason(stats, reason, json_number_value(count));
    }
    stats->large_max = fmax(stats->large_max, json_get_number(sums, "large_max"));
    stats->suspension_max_ns =
        fmax(stats->suspension_max_ns, json_get_number(sums, "suspension_max_ns"));
    stats->background += json_get_number(sums, "background");
    stats->process_ns += json_get_number(sums, "process_ns");
    stats->collecting_ns += json_get_number(sums, "collecting_ns");
    stats->allocated += json_get_number(sums, "allocated");
    stats->allocating_ns += json_get_number(sums, "allocating_ns");
}

/* The heaps of several processes make no one line. */
static json_t *list_sizes(const Reading *reading)
{
    json_t *sizes = json_array();
    for (int i = 0; i < GC_SIZE_POINTS && reading->processes->len == 1; i++) {
        const Collection *gc = &reading->sizes[i];
        if (gc->complete)
            json_array_append_new(sizes,
                                  json_pack("{so so so}", "time_ms", json_milliseconds(gc->end_ns),
                                            "heap_after", json_amount(gc->heap_after),
                                            "large_objects", json_amount(gc->large_after)));
    }
    return sizes;
}

Error *gc_stats_read(const Survey *survey, GcStats *stats, json_t *answer)
{
    Profile *profile = survey->profile;
    g_auto(BestRows) rows = best_rows_new(json_get_integer(profile->options.query, "limit"));
    g_autoptr(GArray) processes = g_array_new(false, false, sizeof(Process));
    Reading reading = {
        .pass = {survey, survey->meanings & MEANING(MEANS_GC_START) ? GC_MEANINGS : 0},
        .stats = stats,
        .processes = processes,
        .rows = answer ? &rows : NULL,
        .longest_first = json_get_flag(profile->options.query, "longest_first"),
    };
    g_autoptr(GcLog) log = reading.log = gc_log_new(add_collection, &reading);
    Error *error = event_pass_run(&reading.pass, add_event, &reading);
    gc_log_finish(log);
    idmap_clear(&reading.process_index);
    TRY(error);

    stats->process_ns = (double)window_length_ns(profile) * MAX(processes->len, 1);
    for (unsigned i = 0; i < processes->len; i++) {
        const Process *process = &g_array_index(processes, Process, i);
        stats->collecting_ns += (double)(process->last_pause_ns - process->first_pause_ns);
    }
    if (!answer)
        return NULL;
    if (reading.incomplete)
        json_append_once(profile->origin.warnings,
                         "left out %.0f collection%s whose start or end is not in the capture",
                         (double)reading.incomplete, text_plural(reading.incomplete));
    best_rows_finish(&rows, answer);
    json_object_set_new(answer, "sizes", list_sizes(&reading));
    json_object_set_new(answer, "sums", sums_to_json(stats));
    return NULL;
}
