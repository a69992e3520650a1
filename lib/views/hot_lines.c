/* The `lines` view: the lines of all methods, by their own cost. */
#include <string.h>

#include "lib/views/analysis.h"
#include "lib/views/locator.h"
#include "lib/views/report.h"

typedef struct {
    FrameId name;
    Site site; /* with a document of the locator's */
    double value;
} HotLine;

typedef struct {
    Locator locator;
    GArray *lines;
    IdMap places, index; /* a document and line to a number; that and a name to a HotLine, from 1 */
    double unlocated;
    bool has_samples;
} Ranking;

static void ranking_clear(Ranking *ranking)
{
    locator_clear(&ranking->locator);
    g_array_unref(ranking->lines);
    idmap_clear(&ranking->places);
    idmap_clear(&ranking->index);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Ranking, ranking_clear)

static HotLine *line_at(Ranking *ranking, FrameId name, Site site)
{
    uint32_t fresh = ranking->lines->len + 1;
    uint32_t place = idmap_intern(&ranking->places, idmap_pair(site.document, site.line), fresh);
    uint32_t number = idmap_intern(&ranking->index, idmap_pair(place, name), fresh);
    if (number == fresh)
        g_array_append_vals(ranking->lines, &(HotLine){name, site}, 1);
    return &g_array_index(ranking->lines, HotLine, number - 1);
}

static Error *add_part(CallTree *tree, void *context)
{
    Ranking *ranking = context;
    const Profile *part = tree->profile;
    ranking->has_samples |= g_strcmp0(part->origin.kind, "lines") != 0;
    for (uint32_t row = 0; row < part->row_count; row++) {
        if (tree->row_nodes[row] == STACK_DROPPED)
            continue;
        Site site = sites_get(part->sites, profile_site(part, part->rows[row].stack));
        if (site.line || site.unit)
            site = locator_find(&ranking->locator, part->sites, site, NULL);
        if (site.line)
            line_at(ranking, tree->nodes[tree->row_nodes[row]].frame, site)->value +=
                tree_row_value(tree, row);
        else
            ranking->unlocated += tree_row_value(tree, row);
    }
    return NULL;
}

static int compare_hot_lines(const void *a, const void *b, void *context)
{
    const HotLine *left = a, *right = b;
    return compare_costs(left->value, tree_name(context, left->name), right->value,
                         tree_name(context, right->name))
               ?: (left->site.line > right->site.line) - (left->site.line < right->site.line);
}

static json_t *row_of(const Analysis *analysis, const Ranking *ranking, const HotLine *line)
{
    const json_t *document = site_document(ranking->locator.own, line->site);
    json_t *row =
        json_pack("{so sO sI}", "name", json_text(tree_name(analysis->names, line->name)), "file",
                  json_object_get(document, "path"), "line", (json_int_t)line->site.line);
    analysis_set_cost(analysis, row, "value", line->value);
    return row;
}

static Error *run(const ViewRequest *request, json_t *report)
{
    if (options_has(request->options, "fold-percent"))
        return error_new(ERROR_MISUSE, "--fold-percent does not apply to lines; use --fold");
    g_auto(Ranking) ranking = {{request->resolver}, g_array_new(false, false, sizeof(HotLine))};
    g_auto(Analysis) analysis = {0};
    g_auto(Tally) tally = {0};
    uint32_t limit = DEFAULT_LIMIT;
    TRY(analysis_init(&analysis, request));
    TRY(analysis_limit(request->options, &limit));
    analysis.read.lines = true;
    analysis.read.kind = analysis.read.kind ?: "lines";
    analysis.watch = add_part;
    analysis.watch_context = &ranking;
    TRY(analysis_tally(&analysis, &tally, report));

    g_array_sort_with_data(ranking.lines, compare_hot_lines, analysis.names);
    json_t *rows = json_array(), *warnings = json_object_get(report, "warnings");
    for (uint32_t i = 0; i < MIN(ranking.lines->len, limit); i++)
        json_array_append_new(
            rows, row_of(&analysis, &ranking, &g_array_index(ranking.lines, HotLine, i)));
    json_object_set_new(report, "rows", rows);
    json_object_set_new(report, "row_count", json_integer(ranking.lines->len));
    json_object_set_new(report, "counted", json_boolean(!ranking.has_samples));
    if (ranking.unlocated != 0 && analysis.test.total != 0)
        json_append_once(warnings, "%.3g%% of the cost has no line; `source --focus NAME` says why",
                         100 * ranking.unlocated / analysis.test.total);
    if (ranking.has_samples && ranking.lines->len > 0)
        json_append_once(warnings,
                         "these lines were sampled: inlined code counts for the line that "
                         "calls it, and optimised code can move cost to a line nearby");
    return NULL;
}

static void print_text(FILE *out, const json_t *report)
{
    if (!report_print_heading(out, report))
        return;
    g_autoptr(json_t) placed = json_deep_copy(report);
    size_t index;
    json_t *row;
    json_array_foreach (json_object_get(placed, "rows"), index, row) {
        g_autofree char *place = report_place(row);
        json_object_set_new(row, "place", json_text(place));
    }
    const Column columns[] = {
        {"%", "value_percent", CELL_PERCENT},
        {json_get_flag(report, "counted") ? "Count" : "Cost", "value", CELL_AMOUNT},
        {"Line", "place"},
        {"Name", "name"},
        {0},
    };
    table_print_text(out, &(Table){"rows", columns, "no lines"}, placed);
    report_print_cut(out, report, "rows", "row_count", "lines");
}

static void print_csv(FILE *out, const json_t *report)
{
    static const Column columns[] = {
        {NULL, "name"},  {NULL, "file"},          {NULL, "line"},
        {NULL, "value"}, {NULL, "value_percent"}, {0},
    };
    table_print_csv(out, &(Table){"rows", columns}, report);
}

static const OptionSpec hot_line_options[] = {
    {"limit", "N", "show N rows; 0 for all (default 25)"},
    {0},
};

const View lines_view = {
    .name = "lines",
    .summary = "List source lines by how often they ran",
    .details = "Reads captures of kind lines; of a sampled capture it gives each line's own\n"
               "cost. `source --focus NAME` shows one method's lines beside their text.\n",
    .examples = "fleetprof lines cart.counts\n"
                "fleetprof lines service=orders --include Cart.Total --limit 0\n",
    .options = OPTION_GROUPS(hot_line_options, stack_options),
    .run = run,
    .print_text = print_text,
    .print_csv = print_csv,
};
