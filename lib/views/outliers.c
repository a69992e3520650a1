/*
 * Hosts unlike their peers. A quick screen by medians finds suspects, and each of those is then
 * judged as a canary is in a diff.
 */
#include <math.h>
#include <string.h>

#include "lib/base/text.h"
#include "lib/views/heap_changes.h"
#include "lib/views/report.h"

enum { MAX_SUSPECTS = 50 };

/* In robust standard deviations. Blatant hosts are no peers, or two of them would hide each other.
 */
enum { SUSPECT_SCORE = 3, BLATANT_SCORE = 8 };

typedef struct {
    const char *by;    /* the label that was asked for, or NULL */
    FrameTable *hosts; /* a host's id is its run and its slice */
    Evidence evidence;
    GArray *slices;
    uint64_t unlabelled;
} Peers;

typedef struct {
    SliceId host;
    double score;
} Screened;

static void peers_clear(Peers *peers)
{
    frames_unref(peers->hosts);
    evidence_clear(&peers->evidence);
    g_array_unref(peers->slices);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Peers, peers_clear)

static Error *watch(CallTree *tree, void *context)
{
    Peers *peers = context;
    const char *name = peer_name(tree->profile->origin.labels, peers->by);
    peers->unlabelled += name ? 0 : origin_captures(&tree->profile->origin);
    SliceId host = frames_intern(peers->hosts, NULL, name ?: "(none)", FRAME_MARKER);
    g_array_set_size(peers->slices, 0);
    for (ThreadId thread = 0; thread < tree->profile->thread_count; thread++)
        g_array_append_val(peers->slices, host);
    tree->thread_slices = (const SliceId *)peers->slices->data;
    return evidence_add(&peers->evidence, tree, host);
}

static Extent extent_of(const Peers *peers, SliceId host)
{
    return g_array_index(peers->evidence.runs, Extent, host);
}

static void screen_key(const Peers *peers, CostKey key, double threshold, GArray *screened)
{
    uint32_t count = screened->len;
    g_autofree double *shares = g_new0(double, peers->hosts->count), *sorted = g_new(double, count);
    const Breakdown *costs = &peers->evidence.costs;
    for (const BreakdownCell *cell = NULL; (cell = breakdown_next(costs, key, cell));)
        shares[cell->slice] = cell->value / extent_of(peers, cell->slice).total;
    Screened *hosts = (Screened *)screened->data;
    for (uint32_t i = 0; i < count; i++)
        sorted[i] = shares[hosts[i].host];
    double median = median_of(sorted, count);
    double deviation = robust_deviation(sorted, count, median);

    for (uint32_t i = 0; i < count; i++) {
        double share = shares[hosts[i].host], between = (share + median) / 2;
        double counting = sqrt(between * (1 - between) / extent_of(peers, hosts[i].host).samples);
        if (fabs(share - median) > threshold * median)
            hosts[i].score = fmax(hosts[i].score, fabs(share - median) / fmax(deviation, counting));
    }
}

static int compare_scores(const void *a, const void *b)
{
    double left = ((const Screened *)a)->score, right = ((const Screened *)b)->score;
    return (left < right) - (left > right);
}

/* The hosts that have samples, the most suspect first. */
static GArray *screen(const Peers *peers, const FrameTable *names, double threshold)
{
    GArray *screened = g_array_new(false, false, sizeof(Screened));
    for (SliceId host = 1; host < peers->hosts->count; host++)
        if (extent_of(peers, host).total > 0)
            g_array_append_val(screened, ((Screened){host}));
    for (CostKey key = 1; screened->len > 0 && key < cost_key(names->count, false); key++)
        if (breakdown_next(&peers->evidence.costs, key, NULL))
            screen_key(peers, key, threshold, screened);
    g_array_sort(screened, compare_scores);
    return screened;
}

static json_t *row_of(const char *host, FrameId name, const Judgement *judgement,
                      const CallTree *tree)
{
    json_t *row = json_pack("{so so ss so so so}", "host", json_text(host), "name",
                            json_text(tree_name(tree->names, name)), "direction",
                            judgement->verdict == VERDICT_REGRESSED ? "more" : "less",
                            "host_percent", json_amount(100 * judgement->share[SIDE_TEST]),
                            "peers_percent", json_amount(100 * judgement->share[SIDE_BASE]),
                            "points", json_amount(100 * judgement->blamed));
    judgement_fill_row(judgement, tree, row);
    return row;
}

static void judge_host(const Peers *peers, const GArray *screened, SliceId host,
                       const CallTree *tree, Criteria criteria, GPtrArray *rows)
{
    uint32_t count = peers->hosts->count;
    g_autofree Placement *placements = g_new0(Placement, count);
    g_autofree Side *slice_sides = g_new0(Side, count);
    uint32_t may_leave_out = MIN(screened->len / 3, screened->len - MIN_PEERS);
    for (uint32_t i = 0; i < may_leave_out; i++)
        if (g_array_index(screened, Screened, i).score >= BLATANT_SCORE)
            slice_sides[g_array_index(screened, Screened, i).host] = SIDE_NEITHER;
    slice_sides[host] = SIDE_TEST;
    for (SliceId each = 1; each < count; each++)
        placements[each] = (Placement){slice_sides[each], each};

    g_auto(Sides) sides = {0};
    sides_init(&sides, &peers->evidence, placements);
    g_autofree Judgement *judgements = verdicts_judge(tree, slice_sides, &sides, criteria);
    for (FrameId name = 0; name < tree->names->count; name++)
        if (judgements[name].verdict <= VERDICT_IMPROVED)
            g_ptr_array_add(rows,
                            row_of(peers->hosts->frames[host].name, name, &judgements[name], tree));
}

static int compare_rows(const void *a, const void *b)
{
    const json_t *left = *(json_t *const *)a, *right = *(json_t *const *)b;
    return -strcmp(json_get_text(left, "direction"), json_get_text(right, "direction"))
               ?: compare_costs(json_get_number(left, "points"), json_get_text(left, "host"),
                                json_get_number(right, "points"), json_get_text(right, "host"));
}

static void free_row(void *row)
{
    json_decref(row);
}

static GPtrArray *find_outliers(const Peers *peers, const CallTree *tree, Criteria criteria,
                                json_t *report)
{
    GPtrArray *rows = g_ptr_array_new_with_free_func(free_row);
    json_t *warnings = json_object_get(report, "warnings");
    g_autoptr(GArray) screened = screen(peers, tree->names, criteria.threshold);
    json_object_set_new(report, "hosts", json_integer(screened->len));
    json_object_set_new(report, "judged", json_boolean(screened->len >= MIN_PEERS));
    if (screened->len < MIN_PEERS) {
        json_append_once(
            warnings,
            "too few peers to judge: that takes %d values of '%s' with samples, and there "
            "are %u; --by chooses another label",
            MIN_PEERS, peers->by ?: "host", screened->len);
        return rows;
    }
    criteria.significance /= screened->len; /* each host is another chance of a false alarm */
    const Screened *hosts = (const Screened *)screened->data;
    for (uint32_t i = 0; i < MIN(screened->len, MAX_SUSPECTS) && hosts[i].score >= SUSPECT_SCORE;
         i++)
        judge_host(peers, screened, hosts[i].host, tree, criteria, rows);
    if (screened->len > MAX_SUSPECTS && hosts[MAX_SUSPECTS].score >= BLATANT_SCORE)
        json_append_once(warnings,
                         "only the %d most unusual were judged, and more stand out; they may be "
                         "several groups, which `top --by` shows",
                         MAX_SUSPECTS);
    g_ptr_array_sort(rows, compare_rows);
    return rows;
}

static Error *run(const ViewRequest *request, json_t *report)
{
    g_auto(Analysis) analysis = {0};
    Criteria criteria;
    uint32_t limit = DEFAULT_LIMIT;
    TRY(analysis_init(&analysis, request));
    TRY(analysis_limit(request->options, &limit));
    TRY(criteria_read(request->options, &criteria));
    if (g_strcmp0(analysis.by, "thread") == 0 || options_has(request->options, "fold-percent"))
        return error_new(ERROR_MISUSE, "outliers takes neither --by thread nor --fold-percent");

    g_auto(Peers) peers = {g_steal_pointer(&analysis.by), frames_new(),
                           .slices = g_array_new(false, false, sizeof(SliceId))};
    analysis.watch = watch;
    analysis.watch_context = &peers;
    g_auto(Merge) merge = {0};
    g_auto(Census) census = {0};
    analysis.census = &census;
    TRY(analysis_merge(&analysis, &merge, report));
    if (analysis_read_heaps(&analysis))
        return heap_outliers(&analysis, peers.by, criteria, limit, report);
    TRY(criteria_settle(&criteria, &analysis, request->options, report));
    if (peers.evidence.has_negative_costs)
        return error_new(ERROR_CONFLICT,
                         "a profile has negative weights, so shares have no meaning");
    if (peers.unlabelled)
        json_append_once(json_object_get(report, "warnings"),
                         "%.0f capture%s without the label '%s' count as one, named (none)",
                         (double)peers.unlabelled, text_plural(peers.unlabelled),
                         peers.by ?: "host");

    CallTree tree = merge_tree(&merge);
    g_autoptr(GPtrArray) found = find_outliers(&peers, &tree, criteria, report);
    json_t *rows = json_array();
    for (unsigned i = 0; i < MIN(found->len, limit); i++)
        json_array_append(rows, found->pdata[i]);
    json_object_set_new(report, "by", json_text(peers.by ?: "host"));
    json_object_set_new(report, "row_count", json_integer(found->len));
    json_object_set_new(report, "rows", rows);
    return NULL;
}

static const Column columns[] = {
    {"Outlier", "host"},
    {"Spends", "direction"},
    {"Change", "change_percent", CELL_CHANGE},
    {"Its %", "host_percent", CELL_PERCENT},
    {"Peers %", "peers_percent", CELL_PERCENT},
    {NULL, "p"},
    {"Name", "name"},
    {0},
};

static void print_text(FILE *out, const json_t *report)
{
    if (report_is_of_heaps(report)) {
        heap_outliers_print(out, report);
        return;
    }
    if (!report_print_heading(out, report))
        return;
    g_autofree char *none = g_strdup_printf("none of the %.0f differs from its peers",
                                            json_get_number(report, "hosts"));
    Table table = {"rows", columns,
                   json_get_flag(report, "judged") ? none : "too few peers to judge"};
    table_print_text(out, &table, report);
    report_print_cut(out, report, "rows", "row_count", "differences");
}

static void print_csv(FILE *out, const json_t *report)
{
    if (report_is_of_heaps(report))
        heap_outliers_print_csv(out, report);
    else
        table_print_csv(out, &(Table){"rows", columns}, report);
}

static const OptionSpec outliers_options[] = {
    {"by", "LABEL", "compare the values of this label (default host; file for files without one)"},
    {"limit", "N", "show N rows; 0 for all (default 25)"},
    {0},
};

const View outliers_view = {
    .name = "outliers",
    .summary = "Find hosts that differ from their peers, and in which methods",
    .details = "It compares shares, so a host that is only busier is no outlier. It needs 4\n"
               "hosts. For heaps it compares how much of each type the hosts hold.\n",
    .examples = "fleetprof outliers service=orders\n"
                "fleetprof outliers service=orders --since 1h --by pod\n",
    .options = OPTION_GROUPS(outliers_options, criteria_options, stack_options),
    .run = run,
    .print_text = print_text,
    .print_csv = print_csv,
};
