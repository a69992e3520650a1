/* The options that stack views share, and what they ask of readers and of the filter. */
#include <string.h>

#include "lib/base/labels.h"
#include "lib/heap/paths.h"
#include "lib/heap/spanning.h"
#include "lib/profile/costs.h"
#include "lib/views/analysis_steps.h"

const OptionSpec stack_options[] = {
    {"group", "RULES", "rename frames: 'PATTERN->NAME', or 'PATTERN=>NAME' to keep entry points",
     .repeats = true},
    {"group-by", "KIND", "group frames by module, namespace or class"},
    {"just-my-code", NULL, "charge framework code to the method of yours that called it"},
    {"fold", "PATTERNS", "charge matching frames to their callers", .repeats = true},
    {"fold-percent", "N", "fold whatever costs under N% of the total"},
    {"include", "PATTERNS", "keep only stacks that match every pattern", .repeats = true},
    {"exclude", "PATTERNS", "drop stacks that match any pattern", .repeats = true},
    {"process", "PID|PATTERN", "keep only these processes", .repeats = true},
    {"thread", "TID|PATTERN", "keep only these threads", .repeats = true},
    {"from-offset", "D", "start this far into each capture"},
    {"to-offset", "D", "end this far into each capture"},
    {"blocked", NULL, "keep the samples of waiting threads"},
    {"keep-recursion", NULL, "keep adjacent frames of one name apart"},
    {"metric", "NAME", "weigh by this metric; `info` lists them"},
    {"priority", "RULES", "in a heap, which type owns a shared object: 'PATTERN->NUMBER'",
     .repeats = true},
    {"live", NULL, "in a dump's heap, leave out the objects that no root reaches"},
    {"raw", NULL, "take names, samples and unit as the file has them"},
    {0},
};

const OptionSpec by_options[] = {
    {"by", "LABEL|thread|request",
     "split the cost by a label, such as host, by thread or by request"},
    {0},
};

const OptionSpec outline_options[] = {
    {"invert", NULL, "start at the methods that spent the cost, and branch into their callers"},
    {"sort", "COLUMN", "order siblings by inclusive (default), exclusive or name"},
    {0},
};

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

/* The values of a repeated option, with room for one more, kept alive by `lists`. */
static const char **list_of(const Options *options, const char *name, GPtrArray *lists)
{
    const char **list = g_new0(const char *, options_count(options, name) + 2);
    for (size_t i = 0; i < options_count(options, name); i++)
        list[i] = options_nth(options, name, i);
    g_ptr_array_add(lists, list);
    return list;
}

Error *analysis_make_filter(Analysis *analysis)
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
