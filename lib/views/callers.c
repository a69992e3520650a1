/* Who calls a method, and what it calls: PerfView's Caller-Callee. */
#include <math.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/views/by.h"
#include "lib/views/focus.h"
#include "lib/views/report.h"

/* Keys of the breakdown: these two, then two for each name. */
enum { KEY_INCLUSIVE, KEY_EXCLUSIVE, KEY_FIRST_NAME };
typedef enum { CALLERS, CALLEES } Side;
static const char *const side_members[] = {"callers", "callees"};

typedef struct {
    const Analysis *analysis;
    FrameId focus;
    const uint32_t *occurrences; /* by node: of the focus, from the root to there */
    Breakdown *costs;
    uint32_t limit;
    bool by_name;
} Neighbours;

typedef struct {
    const char *name;
    uint32_t key;
    double cost;
} Entry;

static int compare_entries(const void *a, const void *b, void *by_name)
{
    const Entry *left = a, *right = b;
    return *(bool *)by_name ? strcmp(left->name, right->name)
                            : compare_costs(left->cost, left->name, right->cost, right->name);
}

static uint32_t key_of(FrameId name, Side side)
{
    return KEY_FIRST_NAME + 2 * name + side;
}

/* A stack with the focus N times gives 1/N of its cost to each occurrence's caller and callee. */
static void add_slice(const CallTree *tree, const Slice *slice, void *context)
{
    const Neighbours *neighbours = context;
    Breakdown *costs = neighbours->costs;
    for (uint32_t i = 0; i < slice->node_count; i++) {
        StackId node = slice->nodes[i];
        uint32_t occurrences = neighbours->occurrences[node];
        if (occurrences)
            breakdown_add(costs, KEY_INCLUSIVE, slice->id, slice->values[node]);
        slice->values[node] = occurrences ? slice->values[node] / occurrences : 0;
        if (tree->nodes[node].frame == neighbours->focus)
            breakdown_add(costs, KEY_EXCLUSIVE, slice->id, slice->values[node]);
    }
    slice_accumulate(tree, slice);
    for (uint32_t i = 1; i < slice->node_count; i++) {
        Stack node = tree->nodes[slice->nodes[i]];
        FrameId caller = tree->nodes[node.caller].frame;
        if (node.frame == neighbours->focus)
            breakdown_add(costs, key_of(caller, CALLERS), slice->id,
                          slice->values[slice->nodes[i]]);
        if (caller == neighbours->focus)
            breakdown_add(costs, key_of(node.frame, CALLEES), slice->id,
                          slice->values[slice->nodes[i]]);
    }
}

/* Thirds leave rounding errors that depend on the order of the input and would reorder ties. */
static double cost_of(const Breakdown *costs, uint32_t key)
{
    double sum = 0;
    for (const BreakdownCell *cell = NULL; (cell = breakdown_next(costs, key, cell));)
        sum += cell->value;
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    return sum == round(sum)
               ? sum
               : g_ascii_strtod(g_ascii_formatd(digits, sizeof(digits), "%.12g", sum), NULL);
}

static void report_side(Neighbours *neighbours, const ByLabel *by, Side side, json_t *report)
{
    const FrameTable *names = neighbours->analysis->names;
    g_autoptr(GArray) entries = g_array_new(false, false, sizeof(Entry));
    for (FrameId name = 0; name < names->count; name++) {
        uint32_t key = key_of(name, side);
        if (breakdown_next(neighbours->costs, key, NULL))
            g_array_append_val(
                entries, ((Entry){tree_name(names, name), key, cost_of(neighbours->costs, key)}));
    }
    g_array_sort_with_data(entries, compare_entries, &neighbours->by_name);

    json_t *rows = json_array();
    for (unsigned i = 0; i < MIN(entries->len, neighbours->limit); i++) {
        const Entry *entry = &g_array_index(entries, Entry, i);
        json_t *row = json_pack("{so}", "name", json_text(entry->name));
        analysis_set_cost(neighbours->analysis, row, "value", entry->cost);
        by_fill_row(by, entry->key, row);
        json_array_append_new(rows, row);
    }
    json_object_set_new(report, side == CALLERS ? "caller_count" : "callee_count",
                        json_integer(entries->len));
    json_object_set_new(report, side_members[side], rows);
}

static void report_neighbours(Neighbours neighbours, const CallTree *tree, json_t *report)
{
    const Analysis *analysis = neighbours.analysis;
    g_auto(Breakdown) costs = {0};
    g_autofree uint32_t *occurrences = g_new0(uint32_t, tree->node_count);
    for (StackId node = 1; node < tree->node_count; node++)
        occurrences[node] =
            occurrences[tree->nodes[node].caller] + (tree->nodes[node].frame == neighbours.focus);
    neighbours.costs = &costs;
    neighbours.occurrences = occurrences;
    tree_each_slice(tree, add_slice, &neighbours);

    g_auto(ByLabel) by = {0};
    by_init(&by, analysis, &costs, KEY_INCLUSIVE, report);
    json_object_set_new(
        report, "focus",
        json_text(neighbours.focus ? tree_name(tree->names, neighbours.focus) : NULL));
    analysis_set_cost(analysis, report, "inclusive", cost_of(&costs, KEY_INCLUSIVE));
    analysis_set_cost(analysis, report, "exclusive", cost_of(&costs, KEY_EXCLUSIVE));
    report_side(&neighbours, &by, CALLERS, report);
    report_side(&neighbours, &by, CALLEES, report);
}

static Error *run(const ViewRequest *request, json_t *report)
{
    static const char *const orders[] = {"value", "name", NULL};
    const char *focus = options_text(request->options, "focus");
    if (!focus || !*focus)
        return error_hint(error_new(ERROR_MISUSE, "callers needs --focus NAME"),
                          "`top` lists the names; any unique part of one will do");
    g_auto(Analysis) analysis = {0};
    Neighbours neighbours = {&analysis, .limit = DEFAULT_LIMIT};
    int order = 0;
    TRY(analysis_init(&analysis, request));
    TRY(analysis_limit(request->options, &neighbours.limit));
    TRY(options_choice(request->options, "sort", orders, &order));
    neighbours.by_name = order == 1;

    g_auto(Merge) merge = {0};
    TRY(analysis_merge(&analysis, &merge, report));
    CallTree tree = merge_tree(&merge);
    TRY(focus_find_in_tree(&tree, focus, &neighbours.focus));
    report_neighbours(neighbours, &tree, report);
    return NULL;
}

static void print_side(FILE *out, const json_t *report, Side side)
{
    const Column columns[] = {
        {"%", "value_percent", CELL_PERCENT},
        {"Cost", "value", CELL_AMOUNT},
        BY_COLUMN,
        {side == CALLERS ? "Caller" : "Callee", "name"},
        {0},
    };
    fputc('\n', out);
    table_print_text(
        out, &(Table){side_members[side], columns, side == CALLERS ? "no callers" : "no callees"},
        report);
    report_print_cut(out, report, side_members[side],
                     side == CALLERS ? "caller_count" : "callee_count", side_members[side]);
}

static void print_text(FILE *out, const json_t *report)
{
    if (!report_print_heading(out, report))
        return;
    g_autofree char *inclusive = report_amount(report, report, "inclusive");
    g_autofree char *exclusive = report_amount(report, report, "exclusive");
    text_print_line(out, "%s", json_get_text_or(report, "focus", ""));
    text_print_line(out, "inclusive %s (%.1f%%), exclusive %s (%.1f%%)", inclusive,
                    json_get_number(report, "inclusive_percent"), exclusive,
                    json_get_number(report, "exclusive_percent"));
    print_side(out, report, CALLERS);
    print_side(out, report, CALLEES);
    by_print_legend(out, report);
}

static void print_csv(FILE *out, const json_t *report)
{
    static const Column columns[] = {
        {NULL, "relation"}, {NULL, "value_percent"}, {NULL, "value"}, {NULL, "name"}, {0},
    };
    g_autoptr(json_t) both = json_pack("{s[] sO?}", "rows", "by", json_object_get(report, "by"));
    for (Side side = CALLERS; side <= CALLEES; side++) {
        const json_t *rows = json_object_get(report, side_members[side]);
        for (size_t i = 0; i < json_array_size(rows); i++) {
            json_t *row = json_copy(json_array_get(rows, i));
            json_object_set_new(row, "relation",
                                json_string(side == CALLERS ? "caller" : "callee"));
            json_array_append_new(json_object_get(both, "rows"), row);
        }
    }
    by_print_csv(out, &(Table){"rows", columns}, both);
}

static const OptionSpec callers_options[] = {
    {"focus", "NAME", "the method: its whole name, or any part that no other name has"},
    {"sort", "COLUMN", "value (default) or name"},
    {"limit", "N", "show N callers and N callees; 0 for all (default 25)"},
    {0},
};

const View callers_view = {
    .name = "callers",
    .summary = "Show a method's callers and callees",
    .details = "Callers add up to the inclusive cost; so do callees and the exclusive cost.\n"
               "A stack that holds the method N times gives 1/N of its cost to each occurrence.\n",
    .examples = "fleetprof callers trace.nettrace --focus 'Cart.Total'\n"
                "fleetprof callers service=orders --focus Serialize --by version\n",
    .options = OPTION_GROUPS(callers_options, by_options, stack_options),
    .run = run,
    .print_text = print_text,
    .print_csv = print_csv,
};
