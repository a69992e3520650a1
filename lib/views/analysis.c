#include "lib/views/analysis.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "lib/base/labels.h"
#include "lib/base/text.h"
#include "lib/dotnet/dump.h"
#include "lib/formats/import.h"
#include "lib/heap/paths.h"
#include "lib/heap/snapshot.h"
#include "lib/heap/spanning.h"
#include "lib/profile/costs.h"
#include "lib/views/census.h"
#include "lib/views/report.h"
#include "lib/views/settings.h"

const OptionSpec stack_options[] = {
    {"group", "RULES", "Rename frames: 'PATTERN->NAME', or 'PATTERN=>NAME' to keep entry points",
     .repeats = true},
    {"group-by", "KIND", "Group frames by module, namespace or class"},
    {"just-my-code", NULL, "Charge framework code to the method of yours that called it"},
    {"fold", "PATTERNS", "Charge matching frames to their callers", .repeats = true},
    {"fold-percent", "N", "Fold whatever costs under N% of the total"},
    {"include", "PATTERNS", "Keep only stacks that match every pattern", .repeats = true},
    {"exclude", "PATTERNS", "Drop stacks that match any pattern", .repeats = true},
    {"process", "PID|PATTERN", "Keep only these processes", .repeats = true},
    {"thread", "TID|PATTERN", "Keep only these threads", .repeats = true},
    {"from-offset", "D", "Start this far into each capture"},
    {"to-offset", "D", "End this far into each capture"},
    {"blocked", NULL, "Keep the samples of waiting threads"},
    {"keep-recursion", NULL, "Keep adjacent frames of one name apart"},
    {"metric", "NAME", "Weigh by this metric; `info` lists them"},
    {"priority", "RULES", "In a heap, which type owns a shared object: 'PATTERN->NUMBER'",
     .repeats = true},
    {"live", NULL, "In a dump's heap, leave out the objects that no root reaches"},
    {"raw", NULL, "Take names, samples and unit as the file has them"},
    {0},
};

const OptionSpec by_options[] = {
    {"by", "LABEL|thread|request",
     "Split the cost by a label, such as host, by thread or by request"},
    {0},
};

const OptionSpec outline_options[] = {
    {"invert", NULL, "Start at the methods that spent the cost, and branch into their callers"},
    {"sort", "COLUMN", "Order siblings by inclusive (default), exclusive or name"},
    {0},
};

static bool is_by_thread(const Analysis *analysis)
{
    return g_strcmp0(analysis->by, "thread") == 0;
}

/* The reader then gives each request's path a thread. */
static bool is_by_request(const Analysis *analysis)
{
    return g_strcmp0(analysis->by, "request") == 0;
}

static Error *read_fold_percent(const Options *options, double *ret)
{
    const char *text = options_text(options, "fold-percent") ?: "0";
    char *end;
    *ret = g_ascii_strtod(text, &end);
    if (end == text || (*end && strcmp(end, "%") != 0) || !(*ret >= 0 && *ret <= 100))
        return error_new(ERROR_MISUSE, "--fold-percent takes a number from 0 to 100, not '%s'",
                         text);
    return NULL;
}

void analysis_ask_heaps(Analysis *analysis, json_t *query)
{
    if (json_object_size(query) == 0)
        return;
    analysis->heap_query = analysis->heap_query ?: json_pack("{s{}}", HEAP_KIND);
    json_object_update(json_object_get(analysis->heap_query, HEAP_KIND), query);
    analysis->read.query = analysis->heap_query;
    analysis->read.kind = HEAP_KIND;
}

bool analysis_read_heaps(const Analysis *analysis)
{
    return analysis->census && analysis->census->snapshots;
}

static Error *read_priorities(Analysis *analysis, const Options *options)
{
    if (!options_has(options, "priority"))
        return NULL;
    g_autoptr(GString) rules = g_string_new(NULL);
    for (size_t i = 0; i < options_count(options, "priority"); i++)
        g_string_append_printf(rules, "%s;", options_nth(options, "priority", i));
    g_autoptr(json_t) query = json_pack("{so}", "priority", json_text(rules->str));
    analysis_ask_heaps(analysis, query);
    return spanning_check_rules(rules->str);
}

Error *analysis_init(Analysis *analysis, const ViewRequest *request)
{
    const Options *options = request->options;
    *analysis = (Analysis){
        .request = request,
        .keep_recursion = options_has(options, "keep-recursion"),
        .by = request->base_source ? NULL : options_text(options, "by"),
        .slices = frames_new(),
    };
    if (analysis->by && (!*analysis->by || analysis->by[label_name_length(analysis->by)]))
        return error_new(ERROR_MISUSE, "--by takes the name of a label, or thread, not '%s'",
                         analysis->by);

    ReadOptions *read = &analysis->read;
    *read = (ReadOptions){
        .raw = options_has(options, "raw"),
        .threads = is_by_thread(analysis) || options_has(options, "thread") ||
                   options_has(options, "process"),
        .windowed = options_has(options, "from-offset") || options_has(options, "to-offset"),
        .metric = options_text(options, "metric"),
    };
    if (is_by_request(analysis) && read->threads)
        return error_new(ERROR_MISUSE, "--by request does not go with --thread or --process");
    read->requests = is_by_request(analysis);
    read->threads |= read->requests;
    const EventCost *cost = event_cost_find(read->metric);
    read->kind = cost ? cost->kind : read->requests ? "timeline" : NULL;
    read->to_ns = read->windowed ? MAX_TIME_NS : 0;
    TRY(options_duration(options, "from-offset", &read->from_ns));
    TRY(options_duration(options, "to-offset", &read->to_ns));
    if (read->from_ns > read->to_ns)
        return error_new(ERROR_MISUSE, "--from-offset is later than --to-offset");
    return read_priorities(analysis, options)
               ?: read_fold_percent(options, &analysis->fold_percent);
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

/* The values of a repeated option, with room for one more, kept alive by `lists`. */
static const char **list_of(const Options *options, const char *name, GPtrArray *lists)
{
    const char **list = g_new0(const char *, options_count(options, name) + 2);
    for (size_t i = 0; i < options_count(options, name); i++)
        list[i] = options_nth(options, name, i);
    g_ptr_array_add(lists, list);
    return list;
}

static Error *make_filter(Analysis *analysis)
{
    static const char *const presets[] = {"module", "namespace", "class", NULL};
    const Options *options = analysis->request->options;
    int preset = -1;
    TRY(options_choice(options, "group-by", presets, &preset));

    g_autoptr(GPtrArray) lists = g_ptr_array_new_with_free_func(g_free);
    const char **excludes = list_of(options, "exclude", lists);
    if (options_has(options, "live"))
        excludes[options_count(options, "exclude")] = "^" UNREACHABLE_MARKER;
    RuleTexts texts = {
        .groups = list_of(options, "group", lists),
        .folds = list_of(options, "fold", lists),
        .includes = list_of(options, "include", lists),
        .excludes = excludes,
        .processes = list_of(options, "process", lists),
        .threads = list_of(options, "thread", lists),
        .group_by = GROUP_BY_MODULE + preset,
        .just_my_code = options_has(options, "just-my-code"),
    };
    TRY(filter_new(&texts, analysis->keep_recursion, &analysis->filter));
    analysis->names = filter_names(analysis->filter);
    return NULL;
}

static const char *part_name(const Profile *part)
{
    return json_get_text_or(part->origin.labels, "file", "a capture");
}

static Error *no_such_metric(const Profile *part, const char *name)
{
    g_autoptr(GString) known = g_string_new(part->metrics[0].name);
    for (uint32_t i = 1; i < part->metric_count; i++)
        g_string_append_printf(known, ", %s", part->metrics[i].name);
    return error_hint(error_new(ERROR_MISUSE, "%s has no metric '%s'", part_name(part), name),
                      "it has %s", known->str);
}

/* A part without samples has no say, unless there is no other. */
static Error *choose_metric(Analysis *analysis, const Profile *part, uint32_t *ret)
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
static Error *check_part(const Analysis *analysis, const Profile *part)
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
    TRY(check_heap(analysis, part) ?: check_part(analysis, part));
    TRY(filter_apply(analysis->filter, part, keep_waiting, &tree));
    TRY(choose_metric(analysis, part, &tree.metric));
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
    TRY(make_filter(analysis));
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

Error *analysis_limit(const Options *options, uint32_t *limit)
{
    int64_t value = *limit;
    TRY(options_integer(options, "limit", 0, INT32_MAX, &value));
    *limit = value ?: UINT32_MAX;
    return NULL;
}

Error *analysis_outline_options(const Options *options, OutlineOptions *outline)
{
    static const char *const orders[] = {"inclusive", "exclusive", "name", NULL};
    int order = OUTLINE_BY_INCLUSIVE;
    TRY(options_choice(options, "sort", orders, &order));
    outline->order = order;
    outline->inverted = options_has(options, "invert");
    return analysis_limit(options, &outline->limit);
}
