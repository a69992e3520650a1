#include "lib/profile/tally.h"

#include <string.h>

/* When buckets are summed up the tree this many at a time, to bound the memory for each node. */
enum { LANES = 8 };

/* The latest start that leaves room for any offset on a 64-bit clock. */
#define MAX_START_US (2 * MAX_TIME_NS / NS_PER_US)

/* An array by name that has room for every name of the tree; new entries are zero. */
static void *by_name(GArray **array, size_t entry_size, const CallTree *tree)
{
    if (!*array)
        *array = g_array_new(false, true, entry_size);
    return g_array_set_size(*array, tree->names->count)->data;
}

typedef struct {
    double inclusive;
    uint32_t size; /* how many nodes of it some row reaches */
} Subtree;

typedef struct {
    double exclusive, inclusive;
    uint64_t subtree_end; /* the position after its last outermost node's subtree; 0 before any */
} NameSums;

/* Also adds each row's cost to its name's own. */
static Subtree *sum_subtrees(Tally *tally, const CallTree *tree)
{
    NameSums *sums = by_name(&tally->costs, sizeof(NameSums), tree);
    const CallTree own = *tree; /* stays in registers */
    Subtree *subtrees = g_new0(Subtree, own.node_count);
    const double *values = own.profile->values;
    size_t width = own.profile->metric_count;
    double sign = own.negated ? -1 : 1;
    for (size_t row = 0, count = own.profile->row_count; row < count; row++) {
        StackId node = own.row_nodes[row];
        if (node == STACK_DROPPED)
            continue;
        double value = sign * values[row * width + own.metric];
        subtrees[node].inclusive += value;
        subtrees[node].size = 1;
        sums[own.nodes[node].frame].exclusive += value;
    }
    for (StackId node = own.node_count - 1; node > 0; node--) {
        Subtree *caller = &subtrees[own.nodes[node].caller];
        caller->inclusive += subtrees[node].inclusive;
        caller->size += subtrees[node].size + ((subtrees[node].size > 0) & (caller->size == 0));
    }
    return subtrees;
}

/* The nodes that some row reaches, depth first. */
static StackId *order_nodes(const CallTree *tree, const Subtree *subtrees)
{
    const Stack *nodes = tree->nodes;
    g_autofree uint32_t *next_position = g_new(uint32_t, tree->node_count);
    StackId *order = g_new0(StackId, subtrees[0].size + 1);
    next_position[0] = 1;
    for (StackId node = 1; node < tree->node_count; node++) {
        if (!subtrees[node].size)
            continue;
        uint32_t position = next_position[nodes[node].caller];
        next_position[nodes[node].caller] += subtrees[node].size;
        next_position[node] = position + 1;
        order[position] = node;
    }
    return order;
}

/*
 * Adds and marks the nodes that carry their name's inclusive cost: those that some row reaches and
 * that have no caller of the same name. In depth-first order, that is a node which lies past the
 * subtree of the last one marked for its name. Positions go on counting from tree to tree, so
 * nothing is reset. `cell` is a When cell that takes the costs too, or NULL.
 */
static bool *add_outermost(Tally *tally, const CallTree *tree, const Subtree *subtrees, float *cell)
{
    const Stack *nodes = tree->nodes;
    g_autofree StackId *order = tree->depth_first ? NULL : order_nodes(tree, subtrees);
    bool *outermost = g_new0(bool, tree->node_count);
    NameSums *all_sums = (NameSums *)tally->costs->data;
    uint64_t position = tally->nodes_seen;
    for (uint32_t i = 0, count = order ? subtrees[0].size : tree->node_count; i < count; i++) {
        StackId node = order ? order[i] : i;
        Subtree subtree = subtrees[node];
        if (!subtree.size)
            continue;
        FrameId name = nodes[node].frame;
        NameSums *sums = &all_sums[name];
        /* A branch here is wrong too often, and a compiler makes one of a product with a bool. */
        static const double weights[] = {0, 1};
        bool counts = position >= sums->subtree_end;
        double counted = subtree.inclusive * weights[counts];
        sums->subtree_end = MAX(sums->subtree_end, position + subtree.size);
        sums->inclusive += counted;
        if (cell)
            cell[name] += counted;
        outermost[node] = counts;
        position++;
    }
    tally->nodes_seen = position;
    return outermost;
}

bool *tally_outermost(const CallTree *tree)
{
    g_auto(Tally) tally = {0};
    g_autofree Subtree *subtrees = sum_subtrees(&tally, tree);
    return add_outermost(&tally, tree, subtrees, NULL);
}

typedef struct {
    Breakdown *breakdown;
    const bool *outermost;
} SliceTally;

static void add_slice(const CallTree *tree, const Slice *slice, void *context)
{
    const SliceTally *sums = context;
    slice_accumulate(tree, slice);
    for (uint32_t i = 0; i < slice->node_count; i++) {
        StackId node = slice->nodes[i];
        if (sums->outermost[node])
            breakdown_add(sums->breakdown, tree->nodes[node].frame, slice->id, slice->values[node]);
    }
}

/* An end of 0 is no time at all, so ends are kept one past the last sample. */
static inline void widen(Span *span, Span other)
{
    if (!other.end_ns)
        return;
    span->start_ns = span->end_ns ? MIN(span->start_ns, other.start_ns) : other.start_ns;
    span->end_ns = MAX(span->end_ns, other.end_ns);
}

static void add_first_and_last(Tally *tally, const CallTree *tree, uint64_t origin_ns)
{
    g_autofree Span *spans = g_new0(Span, tree->node_count);
    for (uint32_t i = 0; i < tree->profile->row_count; i++) {
        const Row *row = &tree->profile->rows[i];
        if (tree->row_nodes[i] != STACK_DROPPED)
            widen(&spans[tree->row_nodes[i]],
                  (Span){origin_ns + row->first_ns, origin_ns + row->last_ns + 1});
    }
    Span *times = by_name(&tally->times, sizeof(Span), tree);
    for (StackId node = tree->node_count; node-- > 0;) {
        widen(&spans[tree->nodes[node].caller], spans[node]);
        widen(&times[tree->nodes[node].frame], spans[node]);
    }
}

static inline void add_lanes(float *restrict sums, const float *restrict costs)
{
    for (int lane = 0; lane < LANES; lane++)
        sums[lane] += costs[lane];
}

static void add_buckets(Tally *tally, const CallTree *tree, const bool *outermost, Span range)
{
    size_t node_bytes = sizeof(float) * LANES * tree->node_count;
    size_t name_bytes = sizeof(float) * LANES * tree->names->count;
    g_autofree float *node_costs = g_malloc(node_bytes), *name_costs = g_malloc(name_bytes);
    for (int first = 0; first < WHEN_BUCKETS; first += LANES) {
        memset(node_costs, 0, node_bytes);
        memset(name_costs, 0, name_bytes);
        for (uint32_t row = 0; row < tree->profile->row_count; row++)
            if (tree->row_nodes[row] != STACK_DROPPED)
                add_lanes(node_costs + (size_t)LANES * tree->row_nodes[row],
                          profile_when(tree->profile, row) + first);
        for (size_t node = tree->node_count; node-- > 0;) {
            const float *costs = node_costs + LANES * node;
            if (node > 0)
                add_lanes(node_costs + (size_t)LANES * tree->nodes[node].caller, costs);
            if (outermost[node])
                add_lanes(name_costs + (size_t)LANES * tree->nodes[node].frame, costs);
        }
        for (int lane = 0; lane < LANES; lane++) {
            Span bucket = when_bucket_span(range, first + lane);
            float *sums = when_cover(&tally->when, bucket, tree->names->count);
            for (size_t name = 0; name < tree->names->count; name++)
                sums[name] += name_costs[LANES * name + lane];
        }
    }
}

static bool is_timed(const CallTree *tree)
{
    for (uint32_t row = 0; row < tree->profile->row_count; row++)
        if (tree->row_nodes[row] != STACK_DROPPED && tree->profile->rows[row].first_ns == NO_TIME)
            return false;
    return true;
}

/*
 * Of a profile without times inside, all that is known is that its cost lies within its span. For
 * such a one this returns the When cell that is to take the cost; otherwise NULL. Where the profile
 * has buckets to add, *ret_buckets is their range.
 */
static float *add_times(Tally *tally, const CallTree *tree, bool has_rows, Span *ret_buckets)
{
    const Profile *profile = tree->profile;
    bool placed = profile->origin.started_at_us > 0 && profile->origin.started_at_us < MAX_START_US;
    uint64_t origin_ns = placed ? profile->origin.started_at_us * NS_PER_US : 0;
    tally->origin_ns = tally->trees == 1 ? origin_ns : MIN(tally->origin_ns, origin_ns);
    tally->unplaced |= !placed;
    bool timed = is_timed(tree);
    tally->untimed |= !timed;
    if (tally_has_times(tally))
        add_first_and_last(tally, tree, origin_ns);

    bool has_range = timed && profile->range_start_ns != NO_TIME;
    int64_t start_ns = has_range ? profile->range_start_ns : 0;
    int64_t end_ns =
        has_range ? profile->range_end_ns : MIN(profile->origin.duration_ns, MAX_TIME_NS);
    tally->unbounded |= end_ns <= start_ns && has_rows;
    if (end_ns <= start_ns || tally->unbounded || (tally->unplaced && tally->trees > 1))
        return NULL;
    Span range = {origin_ns + start_ns, origin_ns + MAX(end_ns, start_ns + WHEN_BUCKETS)};
    when_extend(&tally->when, range);
    if (has_range && (profile->when || profile->row_count == 0)) {
        *ret_buckets = range;
        return NULL;
    }
    if (has_rows)
        tally->longest_untimed_ns = MAX(tally->longest_untimed_ns, range.end_ns - range.start_ns);
    return when_cover(&tally->when, range, tree->names->count);
}

void tally_add(Tally *tally, const CallTree *tree)
{
    tally->trees++;
    g_autofree Subtree *subtrees = sum_subtrees(tally, tree);
    Span buckets = {0};
    float *cell =
        tally->wants_times ? add_times(tally, tree, subtrees[0].size > 0, &buckets) : NULL;
    g_autofree bool *outermost = add_outermost(tally, tree, subtrees, cell);
    if (buckets.end_ns)
        add_buckets(tally, tree, outermost, buckets);
    if (tree->thread_slices)
        tree_each_slice(tree, add_slice, &(SliceTally){&tally->by_slice, outermost});
}

NameCost tally_cost(const Tally *tally, FrameId name)
{
    bool known = tally->costs && name < tally->costs->len;
    NameSums sums = known ? g_array_index(tally->costs, NameSums, name) : (NameSums){0};
    return (NameCost){sums.exclusive, sums.inclusive, sums.subtree_end > 0};
}

GArray *tally_names(const Tally *tally)
{
    GArray *names = g_array_new(false, false, sizeof(FrameId));
    for (FrameId name = 0; tally->costs && name < tally->costs->len; name++)
        if (name ? tally_cost(tally, name).seen : tally_cost(tally, name).exclusive != 0)
            g_array_append_val(names, name);
    return names;
}

static bool is_placed(const Tally *tally)
{
    return tally->wants_times && tally->trees > 0 && (tally->trees == 1 || !tally->unplaced);
}

bool tally_has_when(const Tally *tally)
{
    Span bucket = when_bucket_span(tally->when.range, 0);
    return is_placed(tally) && !tally->unbounded && bucket.end_ns > bucket.start_ns &&
           tally->longest_untimed_ns <= bucket.end_ns - bucket.start_ns;
}

bool tally_has_times(const Tally *tally)
{
    return is_placed(tally) && !tally->untimed;
}

void tally_clear(Tally *tally)
{
    g_clear_pointer(&tally->costs, g_array_unref);
    g_clear_pointer(&tally->times, g_array_unref);
    breakdown_clear(&tally->by_slice);
    when_clear(&tally->when);
}
