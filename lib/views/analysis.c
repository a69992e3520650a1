#include "lib/views/analysis.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "lib/formats/import.h"
#include "lib/heap/snapshot.h"
#include "lib/profile/costs.h"
#include "lib/views/analysis_steps.h"
#include "lib/views/census.h"
#include "lib/views/report.h"
#include "lib/views/settings.h"

bool analysis_read_heaps(const Analysis *analysis)
{
    return analysis->census && analysis->census->snapshots;
}

static void reading_clear(Reading *reading)
{
    trust_clear(&reading->trust);
    json_decref(reading->report);
    json_decref(reading->settings);
}

void analysis_clear(Analysis *analysis)
{
    frames_unref(analysis->slices);
    reading_clear(&analysis->test);
    reading_clear(&analysis->base);
    filter_free(analysis->filter);
    json_decref(analysis->heap_query);
    g_free(analysis->metric);
    g_free(analysis->unit);
}

static Error *add_to_census(Analysis *analysis, const CallTree *tree)
{
    const Options *options = analysis->request->options;
    analysis->census->regrouped = options_has(options, "group") || options_has(options, "fold") ||
                                  options_has(options, "group-by") ||
                                  options_has(options, "just-my-code");
    if (tree->negated) /* so that a selector on the test side finds heaps too */
        analysis->read.kind = HEAP_KIND;
    return census_add(analysis->census, tree);
}

static SliceId slice_of(Analysis *analysis, const Profile *part, const Thread *thread)
{
    const char *value = is_by_thread(analysis) || is_by_request(analysis)
                            ? thread->name
                            : json_get_text(part->origin.labels, analysis->by);
    analysis->has_label |= value != NULL;
    g_autoptr(GString) name = g_string_new(analysis->by);
    g_string_append_c(name, '=');
    if (is_by_thread(analysis) && thread->tid && *thread->name)
        g_string_append_printf(name, "%s (%" PRIu64 ")", thread->name, thread->tid);
    else if (is_by_thread(analysis) && thread->tid)
        g_string_append_printf(name, "%" PRIu64, thread->tid);
    else
        g_string_append(name, value && *value ? value : "(none)");
    return frames_intern(analysis->slices, NULL, name->str, FRAME_MARKER);
}

typedef struct {
    Analysis *analysis;
    Reading *reading;
    Tally *tally; /* or else: */
    Merge *merge;
} Pass;

static SliceId *slice_threads(const Pass *pass, const Profile *part)
{
    Analysis *analysis = pass->analysis;
    if (!analysis->by && !analysis->request->base_source)
        return NULL;
    SliceId side = pass->reading == &analysis->base ? SLICE_BASE : SLICE_TEST;
    SliceId *slices = g_new(SliceId, part->thread_count);
    for (ThreadId id = 0; id < part->thread_count; id++)
        slices[id] = analysis->by ? slice_of(analysis, part, &part->threads[id]) : side;
    return slices;
}

static Error *add_part(const Profile *part, void *context)
{
    Pass *pass = context;
    Analysis *analysis = pass->analysis;
    g_autoptr(Profile) selected = profile_select_cost(part, analysis->read.metric);
    part = selected ?: part;
    bool keep_waiting = analysis->read.raw || options_has(analysis->request->options, "blocked") ||
                        !part_is_cpu(part);
    CallTree tree;
    TRY(analysis_check_part(analysis, part));
    TRY(filter_apply(analysis->filter, part, keep_waiting, &tree));
    TRY(analysis_choose_metric(analysis, part, &tree.metric));
    g_autofree SliceId *slices = slice_threads(pass, part);
    tree.thread_slices = slices;
    tree.negated = pass->reading == &analysis->base;

    trust_add(&pass->reading->trust, part);
    settings_add(pass->reading->settings, &part->origin);
    double samples = 0, total = 0;
    for (uint32_t row = 0; row < part->row_count; row++) {
        if (tree.row_nodes[row] != STACK_DROPPED) {
            samples += fabs(profile_values(part, row)[0]);
            total += profile_values(part, row)[tree.metric];
        }
    }
    pass->reading->samples += samples;
    pass->reading->total += total;
    if (!isfinite(pass->reading->total))
        return error_new(ERROR_LIMIT, "the weights add up to more than can be counted");
    if (analysis->census && profile_is_snapshot(part))
        return add_to_census(analysis, &tree);
    if (analysis->watch)
        TRY(analysis->watch(&tree, analysis->watch_context));
    if (pass->merge)
        return merge_add(pass->merge, &tree);
    tally_add(pass->tally, &tree);
    return NULL;
}

static void explain_emptiness(const Analysis *analysis, const Reading *reading, json_t *warnings)
{
    const Options *options = analysis->request->options;
    const Trust *trust = &reading->trust;
    if (reading->samples > 0 || reading->total != 0)
        return;
    if (trust->quality.samples == 0) {
        if (analysis->read.windowed)
            json_append_once(warnings, "no sample lies between --from-offset and --to-offset");
    } else if (trust->running_samples == 0 && !options_has(options, "blocked")) {
        json_append_once(warnings, "every sample is of a waiting thread; --blocked shows them");
    } else {
        json_append_once(warnings, "the filters left no sample%s",
                         options_has(options, "include")
                             ? ": every --include item must match, even an empty one after a ';'; "
                               "use | for alternatives"
                             : "");
    }
}

static Error *read_source(Pass pass, Reading *reading, const char *source)
{
    Analysis *analysis = pass.analysis;
    pass.reading = reading;
    reading->settings = json_object();
    json_t *report = reading->report = json_pack("{s[]}", "warnings");
    Resolver *resolver = analysis->request->resolver;
    TRY(resolver->read(resolver, source, &analysis->read, add_part, &pass, report));
    if (reading->trust.parts == 0)
        return error_new(ERROR_NOT_FOUND, "%s holds no profile", source);

    json_t *warnings = json_object_get(report, "warnings");
    explain_emptiness(analysis, reading, warnings);
    const EventCost *cost = event_cost_find(analysis->metric);
    trust_warn(&reading->trust, cost && !cost->sampled ? 0 : reading->samples, warnings);
    if (analysis->by && !analysis->has_label)
        json_append_once(warnings, "no capture has the label '%s'; `info` shows their labels",
                         analysis->by);
    json_object_set_new(report, "captures", json_amount(reading->trust.parts));
    json_object_set_new(report, "samples", json_amount(reading->samples));
    return NULL;
}

static bool shows_milliseconds(const Analysis *analysis)
{
    return !analysis->read.raw && strcmp(analysis->unit, UNIT_NANOSECONDS) == 0;
}

/* Moves the reading's warnings to `warnings`, and the rest of what is known of it to `into`. */
static void report_reading(const Analysis *analysis, const Reading *reading, const char *prefix,
                           json_t *warnings, json_t *into)
{
    const json_t *own = json_object_get(reading->report, "warnings");
    for (size_t i = 0; i < json_array_size(own); i++)
        json_append_once(warnings, "%s%s", prefix, json_string_value(json_array_get(own, i)) ?: "");
    json_object_del(reading->report, "warnings");
    json_object_set_new(into, "total", analysis_amount(analysis, reading->total));
    json_object_update(into, reading->report);
}

static Error *read_sources(Pass pass, json_t *report)
{
    Analysis *analysis = pass.analysis;
    const ViewRequest *request = analysis->request;
    TRY(analysis_make_filter(analysis));
    if (request->base_source)
        TRY(read_source(pass, &analysis->base, request->base_source));
    TRY(read_source(pass, &analysis->test, request->source));

    json_t *warnings = json_object_get(report, "warnings");
    if (analysis_read_heaps(analysis))
        census_warn_of_mixture(analysis->census, warnings);
    json_object_set_new(report, "metric", json_text(analysis->metric));
    json_object_set_new(report, "unit",
                        json_text(shows_milliseconds(analysis) ? "ms" : analysis->unit));
    if (!request->base_source) {
        report_reading(analysis, &analysis->test, "", warnings, report);
        return NULL;
    }
    settings_compare(analysis->base.settings, analysis->test.settings, warnings);
    json_object_set_new(report, "base", json_object());
    json_object_set_new(report, "test", json_object());
    report_reading(analysis, &analysis->base, "base: ", warnings, json_object_get(report, "base"));
    report_reading(analysis, &analysis->test, "test: ", warnings, json_object_get(report, "test"));
    json_object_set_new(report, "total",
                        analysis_amount(analysis, analysis->test.total - analysis->base.total));
    return NULL;
}

Error *analysis_merge(Analysis *analysis, Merge *merge, json_t *report)
{
    TRY(read_sources((Pass){analysis, .merge = merge}, report));
    return analysis->fold_percent > 0 ? merge_fold(merge, analysis->fold_percent) : NULL;
}

Error *analysis_tally(Analysis *analysis, Tally *tally, json_t *report)
{
    if (analysis->fold_percent == 0)
        return read_sources((Pass){analysis, .tally = tally}, report);

    /* Only the whole tree tells what is small. */
    g_auto(Merge) merge = {0};
    TRY(analysis_merge(analysis, &merge, report));
    CallTree tree = merge_tree(&merge);
    tally_add(tally, &tree);
    return NULL;
}

json_t *analysis_amount(const Analysis *analysis, double cost)
{
    return json_amount(shows_milliseconds(analysis) ? cost / NS_PER_MS : cost);
}

double analysis_unit_ns(const Analysis *analysis)
{
    return unit_nanoseconds(analysis->unit);
}

void analysis_set_cost(const Analysis *analysis, json_t *row, const char *key, double cost)
{
    g_autofree char *percent_key = g_strconcat(key, "_percent", NULL);
    json_object_set_new(row, key, analysis_amount(analysis, cost));
    json_object_set_new(row, percent_key, report_percent(cost, analysis->test.total));
}

json_t *analysis_stack(const CallTree *tree, StackId node)
{
    g_autoptr(GArray) path = g_array_new(false, false, sizeof(FrameId));
    for (; node; node = tree->nodes[node].caller)
        g_array_append_val(path, tree->nodes[node].frame);
    json_t *names = json_array();
    for (unsigned i = path->len; i-- > 0;)
        json_array_append_new(names,
                              json_text(tree_name(tree->names, g_array_index(path, FrameId, i))));
    return names;
}
