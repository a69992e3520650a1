/* The `source` view: one method's cost on each of its lines. */
#include <string.h>

#include "lib/symbols/source_link.h"
#include "lib/views/analysis.h"
#include "lib/views/focus.h"
#include "lib/views/listing.h"
#include "lib/views/locator.h"
#include "lib/views/report.h"

/* A method's first statement comes after its signature, and its last before a brace. */
enum { LINES_BEFORE = 3, LINES_AFTER = 1, MAX_LISTED_LINES = 10000 };

#define NO_LINES_KEPT                                                                              \
    "history keeps lines only in a capture's file: a continuous profile has none, and others "     \
    "expire"

typedef struct {
    Site site;    /* with a document of the locator's; or else: */
    char *reason; /* why it has no line */
    double inclusive, exclusive;
} LineCost;

typedef struct {
    const char *typed;
    Locator locator;
    GHashTable *methods; /* by name: its LineCosts, by a text that tells them apart */
    bool has_samples, has_safe_points;
} Lines;

static void line_cost_free(void *data)
{
    g_free(((LineCost *)data)->reason);
    g_free(data);
}

static void lines_clear(Lines *lines)
{
    locator_clear(&lines->locator);
    g_hash_table_unref(lines->methods);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Lines, lines_clear)

/* The part's closest name, or 0. A tie leaves the focus to a closer name elsewhere, or to none. */
static FrameId choose_name(const CallTree *tree, const char *typed)
{
    g_autofree bool *reached = g_new0(bool, tree->node_count);
    g_autofree bool *judged = g_new0(bool, tree->names->count);
    for (uint32_t row = 0; row < tree->profile->row_count; row++)
        if (tree->row_nodes[row] != STACK_DROPPED)
            reached[tree->row_nodes[row]] = true;
    FrameId chosen = 0;
    int best = 0;
    for (StackId id = tree->node_count - 1; id > 0; id--) {
        Stack node = tree->nodes[id];
        reached[node.caller] |= reached[id];
        if (!reached[id] || judged[node.frame])
            continue;
        judged[node.frame] = true;
        int closeness = focus_closeness(&tree->names->frames[node.frame], typed);
        chosen = closeness > best ? node.frame : closeness == best ? 0 : chosen;
        best = MAX(best, closeness);
    }
    return chosen;
}

/* By stack, the innermost call of the method, so that a recursive one counts each sample once. */
static StackId *find_calls(const Profile *part, const char *name)
{
    StackId *calls = g_new0(StackId, part->stack_count);
    FrameId frame = 0;
    for (StackId id = 1; id < part->stack_count; id++) {
        if (!frame && strcmp(profile_leaf(part, id)->name, name) == 0)
            frame = part->stacks[id].frame;
        calls[id] = part->stacks[id].frame == frame ? id : calls[part->stacks[id].caller];
    }
    return calls;
}

static LineCost *cost_at(Lines *lines, GHashTable *costs, const Profile *part, SiteId id)
{
    LineCost fresh = {0};
    if (!part->sites && g_strcmp0(part->origin.format, "nettrace") != 0)
        fresh.reason = g_strdup_printf("fleetprof reads no lines from the format %s",
                                       part->origin.format ?: "of this profile");
    else if (!part->options.lines)
        fresh.reason = g_strdup(NO_LINES_KEPT);
    else
        fresh.site =
            locator_find(&lines->locator, part->sites, sites_get(part->sites, id), &fresh.reason);
    char *key =
        g_strdup(fresh.reason) ?: g_strdup_printf("%u:%u", fresh.site.document, fresh.site.line);
    LineCost *cost = g_hash_table_lookup(costs, key);
    if (cost) {
        g_free(fresh.reason);
        g_free(key);
    } else {
        g_hash_table_insert(costs, key, cost = g_memdup2(&fresh, sizeof(fresh)));
    }
    return cost;
}

static Error *add_part(CallTree *tree, void *context)
{
    Lines *lines = context;
    const Profile *part = tree->profile;
    FrameId focus = choose_name(tree, lines->typed);
    if (!focus)
        return NULL;
    const char *name = tree_name(tree->names, focus);
    GHashTable *costs = g_hash_table_lookup(lines->methods, name);
    if (!costs) {
        costs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, line_cost_free);
        g_hash_table_insert(lines->methods, g_strdup(name), costs);
    }
    g_autofree StackId *calls = find_calls(part, name);
    g_autoptr(GHashTable) by_site = g_hash_table_new(NULL, NULL);
    for (uint32_t row = 0; row < part->row_count; row++) {
        StackId node = tree->row_nodes[row], call = calls[part->rows[row].stack];
        if (node == STACK_DROPPED || !call)
            continue;
        void *site = GUINT_TO_POINTER(profile_site(part, call));
        LineCost *cost = g_hash_table_lookup(by_site, site);
        if (!cost)
            g_hash_table_insert(by_site, site,
                                cost = cost_at(lines, costs, part, GPOINTER_TO_UINT(site)));
        cost->inclusive += tree_row_value(tree, row);
        cost->exclusive += tree->nodes[node].frame == focus ? tree_row_value(tree, row) : 0;
    }
    lines->has_samples |= g_strcmp0(part->origin.kind, "lines") != 0;
    lines->has_safe_points |=
        g_strcmp0(json_get_text(part->origin.settings, "engine"), "runtime") == 0;
    return locator_watch_homes(tree, &lines->locator);
}

/* Lines in their order, and then what has none, the costliest first. */
static int compare_line_costs(const void *left, const void *right)
{
    const LineCost *a = left, *b = right;
    if (a->reason && b->reason)
        return compare_costs(a->inclusive, a->reason, b->inclusive, b->reason);
    if (a->reason || b->reason)
        return a->reason ? 1 : -1;
    uint64_t first = idmap_pair(a->site.document, a->site.line);
    uint64_t second = idmap_pair(b->site.document, b->site.line);
    return (first > second) - (first < second);
}

static void widen(json_t *file, Site site)
{
    int64_t first = MAX((int64_t)MIN(site.first_line ?: site.line, site.line) - LINES_BEFORE, 1);
    int64_t last = (int64_t)MAX(site.last_line, site.line) + LINES_AFTER;
    first = MIN(first, json_get_integer(file, "first_line") ?: first);
    last = MAX(last, json_get_integer(file, "last_line"));
    json_object_set_new(file, "first_line", json_integer(first));
    json_object_set_new(file, "last_line", json_integer(MIN(last, first + MAX_LISTED_LINES)));
}

static void set_link(json_t *object, const json_t *document, uint32_t line)
{
    const char *url = json_get_text(document, "link");
    g_autofree char *page = url ? source_link_page(url, line) : NULL;
    if (page)
        json_object_set_new(object, "link", json_text(page));
}

/* Adds the file of `first`, which the costs after it may share, and gives the first that does not.
 */
static const GList *add_file(const Lines *lines, const GList *first, Site home, json_t *files)
{
    Site site = first ? ((const LineCost *)first->data)->site : home;
    const json_t *document = site_document(lines->locator.own, site);
    json_t *file = json_pack("{sO}", "path", json_object_get(document, "path"));
    json_object_set(file, "checksum", json_object_get(document, "checksum"));
    for (; first && ((const LineCost *)first->data)->site.document == site.document;
         first = first->next)
        widen(file, ((const LineCost *)first->data)->site);
    if (home.document == site.document)
        widen(file, home);
    set_link(file, document, site.first_line ?: site.line);
    if (json_get_text(document, "text"))
        listing_set_text(file, json_get_text(document, "text"), "embedded");
    json_array_append_new(files, file);
    return first;
}

static void report_costs(const Analysis *analysis, Lines *lines, const GList *costs, json_t *report)
{
    json_t *files = json_object_get(report, "files");
    Site home = locator_find_home(&lines->locator, json_get_text(report, "focus"));
    double whole = 0, own = 0, unlocated = 0;
    for (const GList *item = costs; item; item = item->next) {
        whole += ((const LineCost *)item->data)->inclusive;
        own += ((const LineCost *)item->data)->exclusive;
    }
    analysis_set_cost(analysis, report, "inclusive", whole);
    analysis_set_cost(analysis, report, "exclusive", own);
    for (const GList *item = costs, *next_file = costs; item; item = item->next) {
        const LineCost *cost = item->data;
        json_t *row = json_object();
        if (cost->reason) {
            json_object_set_new(row, "reason", json_text(cost->reason));
            unlocated += cost->inclusive;
        } else {
            next_file = item == next_file ? add_file(lines, item, home, files) : next_file;
            const json_t *document = site_document(lines->locator.own, cost->site);
            json_object_set(row, "file", json_object_get(document, "path"));
            json_object_set_new(row, "file_index", json_amount((double)json_array_size(files) - 1));
            json_object_set_new(row, "line", json_integer(cost->site.line));
            set_link(row, document, cost->site.line);
        }
        json_object_set_new(row, "value", analysis_amount(analysis, cost->inclusive));
        json_object_set_new(row, "value_percent", report_percent(cost->inclusive, whole));
        json_object_set_new(row, "exclusive", analysis_amount(analysis, cost->exclusive));
        json_array_append_new(json_object_get(report, cost->reason ? "unlocated" : "rows"), row);
    }
    if (json_array_size(files) == 0 && home.line)
        add_file(lines, NULL, home, files);
    if (unlocated != 0 && whole != 0)
        json_append_once(json_object_get(report, "warnings"),
                         "%.3g%% of the method's cost has no line", 100 * unlocated / whole);
}

static void warn(const Lines *lines, const json_t *report)
{
    json_t *warnings = json_object_get(report, "warnings");
    const json_t *files = json_object_get(report, "files");
    g_autoptr(json_t) paths = json_object();
    for (size_t i = 0; i < json_array_size(files); i++)
        json_object_set_new(paths, json_get_text(json_array_get(files, i), "path"), json_true());
    if (json_object_size(paths) < json_array_size(files))
        json_append_once(warnings, "the captures are of builds whose sources differ, so each "
                                   "version of the file is listed apart");
    if (json_array_size(json_object_get(report, "rows")) == 0 || !lines->has_samples)
        return;
    json_append_once(warnings,
                     "inlined code counts for the line that calls it, and not for its own "
                     "method; optimised code can move cost to a line nearby");
    if (lines->has_safe_points)
        json_append_once(warnings,
                         "the runtime engine stops a thread only at safe points, so cost "
                         "gathers on calls and at the ends of loops; --engine kernel does not");
}

static Error *run(const ViewRequest *request, json_t *report)
{
    const char *typed = options_text(request->options, "focus");
    if (!typed || !*typed)
        return error_hint(error_new(ERROR_MISUSE, "source needs --focus NAME"),
                          "`top` lists the names; any unique part of one will do");
    if (options_has(request->options, "fold-percent"))
        return error_new(ERROR_MISUSE, "--fold-percent does not apply to lines; use --fold");
    g_auto(Lines) lines = {
        typed,
        {request->resolver, .with_text = true},
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_hash_table_unref),
    };
    g_auto(Analysis) analysis = {0};
    TRY(analysis_init(&analysis, request));
    analysis.read.lines = true;
    analysis.watch = add_part;
    analysis.watch_context = &lines;
    g_auto(Tally) tally = {0};
    TRY(analysis_tally(&analysis, &tally, report));
    json_object_update_new(report,
                           json_pack("{sn s[] s[] s[]}", "focus", "files", "rows", "unlocated"));
    if (analysis.test.total == 0 && analysis.test.samples == 0 &&
        g_hash_table_size(lines.methods) == 0)
        return NULL;

    FrameId focus = 0;
    TRY(focus_find(&tally, analysis.names, typed, &focus));
    const char *name = tree_name(analysis.names, focus);
    GHashTable *costs = g_hash_table_lookup(lines.methods, name);
    if (!costs || g_hash_table_size(costs) == 0)
        return error_new(ERROR_MISUSE, "'%s' is a group, and only a method has lines", name);
    json_object_set_new(report, "focus", json_text(name));
    json_object_set_new(report, "counted", json_boolean(!lines.has_samples));
    g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_values(costs), compare_line_costs);
    report_costs(&analysis, &lines, sorted, report);
    warn(&lines, report);
    return NULL;
}

static const OptionSpec line_options[] = {
    {"focus", "NAME", "the method: its whole name, or any part that no other name has"},
    {0},
};

const View source_view = {
    .name = "source",
    .summary = "Show a method's source, with the cost of each line",
    .details = "A line's cost includes what it calls, and its own cost does not. Lines add up to\n"
               "the method's inclusive cost: a recursive stack counts for its innermost call.\n",
    .examples = "fleetprof source trace.nettrace --focus 'Cart.Total' --source-root ~/src/shop\n"
                "fleetprof source job:12 --focus Serialize\n",
    .options = OPTION_GROUPS(line_options, stack_options),
    .run = run,
    .print_text = listing_print_text,
    .print_csv = listing_print_csv,
    .local_options = listing_options,
    .finish_locally = listing_read_roots,
};
