/* The call tree, from the roots down or from the hot methods up. */
#include "lib/base/text.h"
#include "lib/profile/outline.h"
#include "lib/views/by.h"
#include "lib/views/report.h"

/* Server code is often more than 25 frames below its thread's start. */
enum { DEFAULT_NODES = 100, MAX_INDENT = 60 };

static json_t *row_of(const Analysis *analysis, const OutlineLine *line, bool inverted)
{
    json_t *row = json_pack("{so si}", "name", json_text(tree_name(analysis->names, line->name)),
                            "depth", line->depth);
    analysis_set_cost(analysis, row, "inclusive", line->inclusive);
    if (!inverted)
        analysis_set_cost(analysis, row, "exclusive", line->exclusive);
    if (line->left_out_count) {
        analysis_set_cost(analysis, row, "left_out", line->left_out);
        json_object_set_new(row, "left_out_count", json_integer(line->left_out_count));
    }
    return row;
}

static Error *run(const ViewRequest *request, json_t *report)
{
    g_auto(Analysis) analysis = {0};
    OutlineOptions options = {.limit = DEFAULT_NODES};
    TRY(analysis_init(&analysis, request));
    TRY(analysis_outline_options(request->options, &options));

    g_auto(Merge) merge = {0};
    g_auto(Outline) outline = {0};
    TRY(analysis_merge(&analysis, &merge, report));
    CallTree tree = merge_tree(&merge);
    TRY(outline_build(&tree, options, &outline));
    g_auto(ByLabel) by = {0};
    by_init(&by, &analysis, &outline.by_slice, 0, report);

    json_t *rows = json_array();
    double left_out = 0, left_out_count = 0;
    for (unsigned i = 0; merge.profile->row_count > 0 && i < outline.lines->len; i++) {
        const OutlineLine *line = &g_array_index(outline.lines, OutlineLine, i);
        json_t *row = row_of(&analysis, line, options.inverted);
        by_fill_row(&by, line->key, row);
        json_array_append_new(rows, row);
        left_out += line->left_out;
        left_out_count += line->left_out_count;
    }
    json_object_set_new(report, "inverted", json_boolean(options.inverted));
    analysis_set_cost(&analysis, report, "left_out", left_out);
    json_object_set_new(report, "left_out_count", json_amount(left_out_count));
    json_object_set_new(report, "rows", rows);
    return NULL;
}

typedef struct {
    size_t parent, children, last_child;
    unsigned indent;      /* of its children, in levels */
    uint64_t open_levels; /* a bit for each of those levels that has a sibling still to come */
} Place;

/* Finds each row's parent from the depths, whatever they are. Row 0 is the root. */
static Place *place_rows(const json_t *rows)
{
    Place *places = g_new0(Place, json_array_size(rows) + 1);
    for (size_t i = 1; i < json_array_size(rows); i++) {
        double depth = json_get_number(json_array_get(rows, i), "depth");
        size_t parent = i - 1;
        while (parent > 0 && json_get_number(json_array_get(rows, parent), "depth") >= depth)
            parent = places[parent].parent;
        places[i].parent = parent;
        places[parent].children++;
        places[parent].last_child = i;
    }
    return places;
}

/* An only child stands straight under its parent, so that deep stacks stay on the screen. */
static void draw_branch(Place *places, size_t index, GString *label)
{
    const Place *parent = &places[places[index].parent];
    Place *place = &places[index];
    place->indent = parent->indent;
    place->open_levels = parent->open_levels;
    for (unsigned level = 0; level < parent->indent; level++)
        g_string_append(label, parent->open_levels >> level & 1 ? "│  " : "   ");
    if (index == 0 || parent->children == 1)
        return;
    bool last = parent->last_child == index;
    g_string_append(label, last ? "└─ " : "├─ ");
    if (place->indent < MAX_INDENT)
        place->open_levels |= (uint64_t)!last << place->indent++;
}

/* A copy of the report whose rows have their names drawn as a tree. */
static json_t *draw_tree(const json_t *report)
{
    const json_t *rows = json_object_get(report, "rows");
    g_autofree Place *places = place_rows(rows);
    g_autoptr(GString) label = g_string_new(NULL);
    json_t *drawn = json_array();
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_copy(json_array_get(rows, i));
        draw_branch(places, i, g_string_truncate(label, 0));
        g_string_append(label, json_get_text_or(row, "name", ""));
        if (json_get_number(row, "left_out_count") > 0)
            g_string_append_printf(label, "  [+%.0f more, %.1f%%]",
                                   json_get_number(row, "left_out_count"),
                                   json_get_number(row, "left_out_percent"));
        json_object_set_new(row, "name", json_text(label->str));
        json_array_append_new(drawn, row);
    }
    return json_pack("{so so}", "unit", json_text(json_get_text(report, "unit")), "rows", drawn);
}

static const Column columns[] = {
    {"Inc %", "inclusive_percent", CELL_PERCENT},
    {"Inclusive", "inclusive", CELL_AMOUNT},
    {"Exc %", "exclusive_percent", CELL_PERCENT, true},
    {"Exclusive", "exclusive", CELL_AMOUNT, true},
    BY_COLUMN,
    {NULL, "left_out", CELL_AMOUNT, true},
    {NULL, "depth"},
    {"Name", "name"},
    {0},
};
static const Table table = {"rows", columns, NO_SAMPLES, .is_outline = true};

static void print_text(FILE *out, const json_t *report)
{
    if (!report_print_heading(out, report))
        return;
    g_autoptr(json_t) drawn = draw_tree(report);
    table_print_text(out, &table, drawn);
    double count = json_get_number(report, "left_out_count");
    if (count > 0) {
        g_autofree char *branches = report_count(count);
        fprintf(out,
                "%s lighter branch%s left out, with %.1f%% of the total; --limit 0 shows all\n",
                branches, text_plural_es(count), json_get_number(report, "left_out_percent"));
    }
    by_print_legend(out, report);
}

static void print_csv(FILE *out, const json_t *report)
{
    by_print_csv(out, &table, report);
}

static const OptionSpec tree_options[] = {
    {"limit", "N", "show the N heaviest nodes; 0 for all (default 100)"},
    {0},
};

const View tree_view = {
    .name = "tree",
    .summary = "Show the call tree",
    .details = "A line without a branch mark is the only child of the line above it.\n",
    .examples = "fleetprof tree trace.nettrace --just-my-code\n"
                "fleetprof tree service=orders --invert --limit 40\n",
    .options = OPTION_GROUPS(tree_options, outline_options, by_options, stack_options),
    .run = run,
    .print_text = print_text,
    .print_csv = print_csv,
};
