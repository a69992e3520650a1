#include "lib/views/flame_graph.h"

#include <math.h>
#include <string.h>

#include "lib/profile/sandwich.h"
#include "lib/views/focus.h"

enum { DEFAULT_NODES = 500000, PATH_KEY_DIGITS = 6 };

/* A change of this many points of share has the full colour. */
#define FULL_COLOUR_POINTS 5.0

static double percent_of(const FlameGraph *graph, const OutlineLine *line, SliceId side)
{
    const Breakdown *halves = &graph->outline.by_slice;
    for (const BreakdownCell *cell = NULL; (cell = breakdown_next(halves, line->key, cell));)
        if (cell->slice == side)
            return 2 * cell->value;
    return 0;
}

double flame_heat(const FlameGraph *graph, const OutlineLine *line)
{
    double points = percent_of(graph, line, SLICE_TEST) - percent_of(graph, line, SLICE_BASE);
    return copysign(round(100 * sqrt(fmin(fabs(points) / FULL_COLOUR_POINTS, 1))) / 100, points);
}

int flame_hue(const Frame *frame)
{
    if (frame->kind == FRAME_MARKER || !*frame->name || frame_is_unnamed(frame))
        return -1;
    g_autoptr(GString) group = g_string_new(NULL);
    bool grouped = preset_group_name(GROUP_BY_NAMESPACE, frame, group);
    unsigned hash = g_str_hash(grouped ? group->str : frame->name) * 2654435761U >> 16;
    if (frame->kind == FRAME_KERNEL || g_str_equal(frame->module, "kernel"))
        return 275;
    return preset_is_framework(frame, "") ? 165 + hash % 60 : 8 + hash % 48;
}

static json_t *width_of(const FlameGraph *graph, double cost)
{
    return graph->compares ? json_amount(cost) : analysis_amount(&graph->analysis, cost);
}

static json_t *changes_of(const FlameGraph *graph)
{
    json_t *changes = json_array();
    for (unsigned i = 0; i < graph->outline.lines->len; i++) {
        const OutlineLine *line = &g_array_index(graph->outline.lines, OutlineLine, i);
        json_array_append_new(changes, json_amount(percent_of(graph, line, SLICE_BASE)));
        json_array_append_new(changes, json_amount(percent_of(graph, line, SLICE_TEST)));
        json_array_append_new(changes, json_amount(flame_heat(graph, line)));
    }
    return changes;
}

json_t *flame_graph_json(const FlameGraph *graph)
{
    const FrameTable *table = graph->analysis.names;
    json_t *names = json_array(), *hues = json_array(), *nodes = json_array();
    g_autofree uint32_t *places = g_new0(uint32_t, table->count); /* in `names`, plus one */
    for (unsigned i = 0; i < graph->outline.lines->len; i++) {
        const OutlineLine *line = &g_array_index(graph->outline.lines, OutlineLine, i);
        if (!places[line->name]) {
            json_array_append_new(names, json_text(tree_name(table, line->name)));
            json_array_append_new(hues, json_integer(flame_hue(&table->frames[line->name])));
            places[line->name] = json_array_size(names);
        }
        json_array_append_new(nodes, json_integer(places[line->name] - 1));
        json_array_append_new(nodes, json_integer(line->depth));
        json_array_append_new(nodes, width_of(graph, line->inclusive));
        json_array_append_new(nodes, width_of(graph, line->exclusive));
    }
    return json_pack("{so so so so* sI sO sO*}", "names", names, "hues", hues, "nodes", nodes,
                     "changes", graph->compares ? changes_of(graph) : NULL, "other",
                     (json_int_t)places[graph->other] - 1, "metrics", graph->metrics, "matched",
                     graph->matched);
}

static Error *negative_weights(void)
{
    return error_hint(error_new(ERROR_CONFLICT, "a flame graph cannot show negative weights"),
                      "`tree` and `top` can");
}

static Error *scale_sides(const Analysis *analysis, const CallTree *tree, Profile *merged)
{
    if (analysis->base.total == 0 || analysis->test.total == 0)
        return error_new(ERROR_CONFLICT, "the %s has no samples, so there are no shares to compare",
                         analysis->base.total == 0 ? "baseline" : "source");
    for (uint32_t row = 0; row < merged->row_count; row++) {
        double *value = &merged->values[(size_t)row * merged->metric_count + tree->metric];
        bool is_base = tree_row_slice(tree, row) == SLICE_BASE;
        if (is_base ? *value > 0 : *value < 0)
            return negative_weights();
        *value = 50 * fabs(*value) / (is_base ? analysis->base.total : analysis->test.total);
    }
    return NULL;
}

static Error *check_lines(FlameGraph *graph)
{
    const GArray *lines = graph->outline.lines;
    double left_out = 0;
    for (unsigned i = 0; i < lines->len; i++) {
        const OutlineLine *line = &g_array_index(lines, OutlineLine, i);
        if (line->exclusive < 0 || line->left_out < 0)
            return negative_weights();
        left_out += line->left_out;
        graph->kept_nodes += i > 0 && line->name != graph->other;
    }
    if (left_out > 0)
        graph->left_out = left_out / g_array_index(lines, OutlineLine, 0).inclusive;
    return NULL;
}

static Error *read_path(const char *text, GArray *keys)
{
    size_t length = strlen(text);
    if (length % PATH_KEY_DIGITS || text[strspn(text, "0123456789abcdef")])
        return error_new(ERROR_MISUSE, "--path takes %d hexadecimal digits for each frame",
                         PATH_KEY_DIGITS);
    g_array_set_size(keys, length / PATH_KEY_DIGITS);
    for (size_t i = 0; i < length; i++) {
        uint32_t *key = &g_array_index(keys, uint32_t, i / PATH_KEY_DIGITS);
        *key = *key << 4 | g_ascii_xdigit_value(text[i]);
    }
    return NULL;
}

static Error *note_metrics(CallTree *tree, void *metrics)
{
    for (uint32_t i = 0; i < tree->profile->metric_count; i++)
        json_append_once(metrics, "%s", tree->profile->metrics[i].name);
    return NULL;
}

/* Over the whole tree, which a search of the pruned one cannot do. A stack counts once. */
static Error *measure_matches(FlameGraph *graph, const CallTree *tree, Pattern *pattern)
{
    g_autofree bool *names = g_new0(bool, tree->names->count);
    for (FrameId name = 1; name < tree->names->count; name++) {
        PatternMatch match;
        TRY(pattern_match(pattern, tree_name(tree->names, name), &match));
        names[name] = match.found;
    }
    g_autofree bool *nodes = g_new0(bool, tree->node_count);
    for (StackId node = 1; node < tree->node_count; node++)
        nodes[node] = nodes[tree->nodes[node].caller] || names[tree->nodes[node].frame];
    double base = 0, test = 0;
    for (uint32_t row = 0; row < tree->profile->row_count; row++) {
        bool is_base = graph->compares && tree_row_slice(tree, row) == SLICE_BASE;
        if (nodes[tree->row_nodes[row]])
            *(is_base ? &base : &test) += tree_row_value(tree, row);
    }
    graph->matched = json_pack("{so so* so*}", "total", width_of(graph, base + test), "base",
                               graph->compares ? json_amount(2 * base) : NULL, "test",
                               graph->compares ? json_amount(2 * test) : NULL);
    return NULL;
}

static Error *focus_on(const char *typed, bool inverted, const CallTree *tree, Merge *focused)
{
    FrameId method = 0;
    TRY(focus_find_in_tree(tree, typed, &method));
    return sandwich_add(focused, *tree, method, inverted ? SANDWICH_CALLERS : SANDWICH_CALLEES);
}

static Error *read_tree(FlameGraph *graph, const ViewRequest *request, Merge *merge, json_t *report)
{
    Analysis *analysis = &graph->analysis;
    const char *focus = options_text(request->options, "focus");
    if (focus && !*focus)
        return error_new(ERROR_MISUSE, "--focus is empty (an unset shell variable?)");
    if (graph->compares && options_has(request->options, "by"))
        return error_new(ERROR_MISUSE, "--by and --baseline exclude each other");

    /* The label's frames go on last, or a focus would cut them off. */
    merge->slice_roots = graph->compares ? NULL : analysis->slices;
    g_auto(Merge) unfocused = {0};
    Merge *whole = focus ? &unfocused : merge;
    analysis->watch = note_metrics;
    analysis->watch_context = graph->metrics;
    TRY(analysis_merge(analysis, whole, report));
    CallTree tree = merge_tree(whole);
    if (graph->compares)
        TRY(scale_sides(analysis, &tree, whole->profile));
    return focus ? focus_on(focus, options_has(request->options, "invert"), &tree, merge) : NULL;
}

Error *flame_graph_build(FlameGraph *graph, const ViewRequest *request, json_t *report)
{
    *graph = (FlameGraph){.compares = request->base_source != NULL, .metrics = json_array()};
    OutlineOptions options = {.limit = DEFAULT_NODES};
    g_autoptr(GArray) path = g_array_new(false, true, sizeof(uint32_t));
    g_autoptr(Pattern) search = NULL;
    TRY(analysis_init(&graph->analysis, request));
    TRY(analysis_outline_options(request->options, &options));
    TRY(read_path(options_text(request->options, "path") ?: "", path));
    if (options_has(request->options, "search"))
        TRY(error_wrap(pattern_compile(options_text(request->options, "search"), &search),
                       "--search"));

    g_auto(Merge) merge = {0};
    TRY(read_tree(graph, request, &merge, report));
    CallTree tree = merge_tree(&merge);
    if (search)
        TRY(measure_matches(graph, &tree, search));
    options.other = graph->other = frames_intern(tree.names, NULL, "[other]", FRAME_MARKER);
    options.path = (const uint32_t *)path->data;
    options.path_length = path->len;
    TRY(outline_build(&tree, options, &graph->outline));
    return check_lines(graph);
}

void flame_graph_clear(FlameGraph *graph)
{
    analysis_clear(&graph->analysis);
    outline_clear(&graph->outline);
    json_decref(graph->metrics);
    json_decref(graph->matched);
}
