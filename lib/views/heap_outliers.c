/* Hosts that hold much more or less of a type than their peers do. */
#include <math.h>

#include "lib/base/terminal.h"
#include "lib/views/heap_changes.h"
#include "lib/views/heap_output.h"
#include "lib/views/report.h"

/* In robust standard deviations. A few hosts can agree by chance, hence the floor under those. */
#define LEAST_SCORE 6
#define LEAST_DEVIATION 0.05

typedef struct {
    const Census *census;
    Criteria criteria;
    FrameTable *hosts;
    Breakdown amounts; /* by type and host: charged, summed over the host's snapshots */
    double *snapshots; /* by host */
    json_t *more, *less;
    SliceId *hosts_of; /* by snapshot; 0 for one that is left out */
    double *usual;     /* by path: charged, as the mean of the snapshots */
    GPtrArray *paths;  /* by host, once needed: by type, where it holds more than is usual */
} Peers;

/* An incomplete snapshot would pass for a small heap. */
static void gather(Peers *peers, const char *by, json_t *warnings)
{
    double complete = 0;
    FOR_EACH_SNAPSHOT (snapshot, peers->census)
        complete += snapshot->complete;
    FOR_EACH_SNAPSHOT (snapshot, peers->census) {
        if (!snapshot->complete)
            continue;
        const char *name = peer_name(snapshot->labels, by);
        if (!name)
            json_append_once(warnings,
                             "snapshots without the label '%s' count as one, named (none)",
                             by ?: "host");
        SliceId host = frames_intern(peers->hosts, NULL, name ?: "(none)", FRAME_MARKER);
        peers->snapshots[host]++;
        peers->hosts_of[snapshot - (const Snapshot *)peers->census->snapshots->data] = host;
        snapshot_add_paths(snapshot, 1 / complete, peers->usual);
        FOR_EACH_ENTRY (entry, snapshot)
            breakdown_add(&peers->amounts, entry->type, host, entry->sum.charged);
    }
}

/* Host 0 stands for all of them, and gives each type's largest path. */
static const StackId *paths_of(Peers *peers, SliceId host)
{
    const Census *census = peers->census;
    if (peers->paths->pdata[host])
        return peers->paths->pdata[host];
    g_autofree double *amounts = g_new0(double, census->paths->stack_count);
    for (StackId path = 0; path < census->paths->stack_count; path++)
        amounts[path] = host ? -peers->usual[path] : peers->usual[path];
    for (uint32_t i = 0; host && i < census->snapshots->len; i++)
        if (peers->hosts_of[i] == host)
            snapshot_add_paths(&g_array_index(census->snapshots, Snapshot, i),
                               1 / peers->snapshots[host], amounts);
    return peers->paths->pdata[host] = census_leading_paths(census, amounts);
}

static void judge_type(Peers *peers, FrameId type)
{
    uint32_t count = peers->hosts->count - 1;
    g_autofree double *amounts = g_new0(double, count);
    for (const BreakdownCell *cell = NULL; (cell = breakdown_next(&peers->amounts, type, cell));)
        amounts[cell->slice - 1] = cell->value / peers->snapshots[cell->slice];
    g_autofree double *sorted = g_memdup2(amounts, count * sizeof(*amounts));
    double median = median_of(sorted, count);
    double deviation =
        fmax(robust_deviation(sorted, count, median), fmax(LEAST_DEVIATION * median, 1));

    for (uint32_t i = 0; i < count; i++) {
        double excess = amounts[i] - median, p = erfc(fabs(excess) / deviation / M_SQRT2);
        if (fabs(excess) < fmax(LEAST_SCORE * deviation, peers->criteria.min_cost) ||
            fabs(excess) <= peers->criteria.threshold * median ||
            p * count > peers->criteria.significance)
            continue;
        json_t *name = json_text(census_name(peers->census, type));
        json_array_append_new(
            excess > 0 ? peers->more : peers->less,
            json_pack("{so so sO ss so so so so so sb so}", "host",
                      json_text(peers->hosts->frames[i + 1].name), "name", name, "type", name,
                      "direction", excess > 0 ? "more" : "less", "value", census_amount(amounts[i]),
                      "peers", census_amount(median), "difference", census_amount(fabs(excess)),
                      "change_percent", report_percent(excess, median), "p", json_amount(p),
                      "notable", excess > 0, "path",
                      census_path(peers->census, paths_of(peers, excess > 0 ? i + 1 : 0)[type])));
    }
}

Error *heap_outliers(const Analysis *analysis, const char *by, Criteria criteria, uint32_t limit,
                     json_t *report)
{
    const Census *census = analysis->census;
    g_autofree double *totals = g_new(double, census->snapshots->len);
    for (uint32_t i = 0; i < census->snapshots->len; i++)
        totals[i] = g_array_index(census->snapshots, Snapshot, i).total.charged;
    TRY(heap_criteria_settle(&criteria, analysis, analysis->request->options,
                             median_of(totals, census->snapshots->len), report));
    heap_describe(census, report);

    g_autoptr(FrameTable) hosts = frames_new();
    g_autofree double *snapshots = g_new0(double, census->snapshots->len + 1);
    g_autofree SliceId *hosts_of = g_new0(SliceId, census->snapshots->len);
    g_autofree double *usual = g_new0(double, census->paths->stack_count);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(paths, (int)census->snapshots->len + 1);
    g_autoptr(json_t) more = json_array();
    g_autoptr(json_t) less = json_array();
    Peers peers = {census, criteria, hosts, {{0}}, snapshots, more, less, hosts_of, usual, paths};
    json_t *warnings = json_object_get(report, "warnings");
    gather(&peers, by, warnings);
    bool judged = hosts->count - 1 >= MIN_PEERS;
    for (FrameId type = 0; judged && type < census_type_count(census); type++)
        judge_type(&peers, type);
    breakdown_clear(&peers.amounts);
    if (!judged)
        json_append_once(warnings,
                         "too few peers to judge: that takes %d values of '%s' with a complete "
                         "snapshot, and there are %u; --by chooses another label",
                         MIN_PEERS, by ?: "host", hosts->count - 1);

    size_t count = heap_rank(more, "difference", "host", limit);
    count += heap_rank(less, "difference", "host", limit - json_array_size(more));
    json_array_extend(more, less);
    json_object_update_new(report, json_pack("{so si sb sI sO}", "by", json_text(by ?: "host"),
                                             "hosts", hosts->count - 1, "judged", judged,
                                             "row_count", (json_int_t)count, "rows", more));
    return NULL;
}

static const Column columns[] = {
    {"Outlier", "host"},
    {"Holds", "direction"},
    {"Its", "value", CELL_AMOUNT},
    {"Peers", "peers", CELL_AMOUNT},
    {"Type", "name"},
    {NULL, "path"},
    {0},
};

void heap_outliers_print(FILE *out, const json_t *report)
{
    g_autofree char *summary = heap_summary(report);
    terminal_print_prose(out, "Total: %s", summary);
    fputc('\n', out);
    const char *none =
        json_get_flag(report, "judged") ? "none differs from its peers" : "too few peers to judge";
    table_print_text(out, &(Table){"rows", columns, none}, report);
    report_print_cut(out, report, "rows", "row_count", "differences");
    heap_print_row_paths(out, report);
}

void heap_outliers_print_csv(FILE *out, const json_t *report)
{
    heap_print_csv(out, "rows", columns, report);
}
