/* The parts that a stack view refuses, because its numbers would mislead. */
#include <string.h>

#include "lib/base/text.h"
#include "lib/dotnet/dump.h"
#include "lib/formats/import.h"
#include "lib/heap/snapshot.h"
#include "lib/views/analysis_steps.h"

static const char *part_name(const Profile *part)
{
    return json_get_text_or(part->origin.labels, "file", "a capture");
}

static Error *no_such_metric(const Profile *part, const char *name)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (uint32_t i = 0; i < part->metric_count; i++)
        text_list_add(known, part->metrics[i].name);
    return error_hint(error_new(ERROR_MISUSE, "%s has no metric '%s'", part_name(part), name),
                      "it has %s", known->str);
}

/* A part without samples has no say, unless there is no other. */
Error *analysis_choose_metric(Analysis *analysis, const Profile *part, uint32_t *ret)
{
    int index = profile_find_metric(part, analysis->read.metric);
    if (index < 0 && part->row_count > 0)
        return no_such_metric(part, analysis->read.metric);
    const Metric *metric = &part->metrics[ *ret = MAX(index, 0)];

    if (!analysis->metric_is_settled) {
        g_free(analysis->metric);
        g_free(analysis->unit);
        analysis->metric = g_strdup(metric->name);
        analysis->unit = g_strdup(metric->unit);
        analysis->metric_is_settled = part->row_count > 0;
    } else if (part->row_count > 0 && (strcmp(metric->name, analysis->metric) != 0 ||
                                       strcmp(metric->unit, analysis->unit) != 0)) {
        return error_hint(
            error_new(
                ERROR_CONFLICT,
                "%s measures %s (in %s) and an earlier capture %s (in %s): they do not add up",
                part_name(part), metric->name, metric->unit, analysis->metric, analysis->unit),
            "view them apart, or choose a metric that all have, such as --metric samples");
    }
    return NULL;
}

/* An option that the data cannot honour must not pass for one that was applied. */
static Error *check_options(const Analysis *analysis, const Profile *part)
{
    if (part->row_count == 0)
        return NULL;
    if (analysis->read.windowed && part->first_ns == NO_TIME)
        return error_new(ERROR_CONFLICT,
                         "%s has no sample times, so --from-offset and --to-offset cannot apply",
                         part_name(part));
    if (part->thread_count == 1 &&
        (is_by_thread(analysis) || options_has(analysis->request->options, "thread")))
        return error_new(ERROR_CONFLICT, "%s does not tell threads apart", part_name(part));
    if (is_by_request(analysis) && g_strcmp0(part->origin.format, "nettrace") != 0)
        return error_new(ERROR_CONFLICT, "%s does not tell requests apart", part_name(part));
    bool has_processes =
        json_get_text(part->origin.labels, "process") || json_get_text(part->origin.labels, "pid");
    for (ThreadId id = 1; id < part->thread_count && !has_processes; id++)
        has_processes = part->threads[id].pid || *part->threads[id].process;
    if (!has_processes && options_has(analysis->request->options, "process"))
        return error_new(ERROR_CONFLICT, "%s does not tell processes apart", part_name(part));
    return NULL;
}

static Error *check_heap(const Analysis *analysis, const Profile *part)
{
    bool is_heap = profile_is_snapshot(part);
    bool wants_heap = analysis_read_heaps(analysis) || !g_strcmp0(analysis->read.kind, HEAP_KIND);
    bool has_others = !analysis_read_heaps(analysis) && analysis->metric;
    if (!is_heap && wants_heap && g_strcmp0(part->origin.kind, DUMP_KIND) == 0)
        return error_hint(error_new(ERROR_CONFLICT, "it is a dump, which only the runtime's own "
                                                    "code can read, and a collector runs none"),
                          DUMP_ADVICE);
    if (!is_heap)
        return wants_heap ? error_new(ERROR_CONFLICT, "%s is no heap snapshot", part_name(part))
                          : NULL;
    if (analysis->census && has_others)
        return error_new(ERROR_CONFLICT, "%s is a heap snapshot, and an earlier capture is not",
                         part_name(part));
    if (g_strcmp0(analysis->read.metric, METRIC_HEAP_RETAINED) == 0 ||
        (analysis->census && g_strcmp0(analysis->read.metric, METRIC_SAMPLES) == 0))
        return error_hint(error_new(ERROR_MISUSE, "a heap's --metric is bytes or count"),
                          "retained sizes overlap, so they do not add up; `heap` shows them");
    if (analysis->census && analysis->fold_percent > 0)
        return error_new(ERROR_MISUSE, "--fold-percent does not apply to heaps here; use --fold");
    if (options_has(analysis->request->options, "priority") &&
        !json_object_get(part->origin.answer, HEAP_KIND))
        return error_new(ERROR_NOT_FOUND, "--priority needs a snapshot's artefact, and one has "
                                          "expired");
    return NULL;
}

Error *analysis_check_part(const Analysis *analysis, const Profile *part)
{
    return check_heap(analysis, part) ?: check_options(analysis, part);
}
