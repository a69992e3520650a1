#include "lib/profile/contrast.h"

#include <math.h>

#include "lib/profile/tally.h"

/* A stack or name with fewer samples on the smaller side says little about the typical share. */
enum { SAMPLES_FOR_RATIO = 10 };

typedef struct {
    double ratio, weight;
} Ratio;

static int compare_ratios(const void *a, const void *b)
{
    double left = ((const Ratio *)a)->ratio, right = ((const Ratio *)b)->ratio;
    return (left > right) - (left < right);
}

/* Returns the share that the listed ratios stand for. */
static double list_ratios(double *const shares[2], uint32_t count, double least, GArray *ratios)
{
    double covered = 0;
    g_array_set_size(ratios, 0);
    for (uint32_t i = 0; i < count; i++) {
        double base = shares[SIDE_BASE][i], test = shares[SIDE_TEST][i];
        Ratio ratio = {test / base, (base + test) / 2};
        if (base > 0 && test > 0 && ratio.weight >= least) {
            g_array_append_val(ratios, ratio);
            covered += ratio.weight;
        }
    }
    return covered;
}

/*
 * The median by weight is misled by one dominant method, and the median by count by one method with
 * many callees. Between the two, this takes what is nearest to an unchanged absolute cost.
 */
static double typical_ratio(GArray *ratios, double covered, double unchanged)
{
    if (ratios->len == 0)
        return 1;
    g_array_sort(ratios, compare_ratios);
    const Ratio *sorted = (const Ratio *)ratios->data;
    uint32_t heavy = 0;
    for (double below = 0; heavy + 1 < ratios->len; heavy++)
        if ((below += sorted[heavy].weight) >= covered / 2)
            break;
    double low = sorted[MIN(heavy, (ratios->len - 1) / 2)].ratio;
    double high = sorted[MAX(heavy, ratios->len / 2)].ratio;
    return CLAMP(unchanged, low, high);
}

static double find_drift(const CallTree *tree, double *const own[2], const Extent extent[2])
{
    Extent base = extent[SIDE_BASE], test = extent[SIDE_TEST];
    double length = test.seconds / base.seconds;
    length = isfinite(length) ? length : test.captures / base.captures;
    double least = SAMPLES_FOR_RATIO / fmin(base.samples, test.samples);

    g_autoptr(GArray) ratios = g_array_new(false, false, sizeof(Ratio));
    double covered = list_ratios(own, tree->node_count, least, ratios);
    if (covered < 0.5) { /* the stacks are too many for their samples */
        uint32_t count = tree->names->count;
        g_autofree double *both = g_new0(double, 2 * (size_t)count);
        double *by_name[] = {both, both + count};
        for (Side side = SIDE_BASE; side <= SIDE_TEST; side++)
            for (StackId node = 0; node < tree->node_count; node++)
                by_name[side][tree->nodes[node].frame] += own[side][node];
        covered = list_ratios(by_name, count, least, ratios);
    }
    return typical_ratio(ratios, covered, length * base.total / test.total);
}

/* Until the sums are made, `inclusive` holds each node's own cost. */
static void split_off_own_costs(Contrast *contrast, const CallTree *tree)
{
    g_autofree bool *calls = g_new0(bool, tree->names->count);
    for (StackId node = 1; node < tree->node_count; node++)
        calls[tree->nodes[tree->nodes[node].caller].frame] = true;
    double *base = contrast->inclusive[SIDE_BASE], *test = contrast->inclusive[SIDE_TEST];
    for (StackId node = 0; node < tree->node_count; node++) {
        FrameId name = tree->nodes[node].frame;
        contrast->nodes[node] = (Stack){cost_key(name, false), tree->nodes[node].caller};
        if (!calls[name] || (base[node] == 0 && test[node] == 0))
            continue;
        StackId own = contrast->node_count++;
        contrast->nodes[own] = (Stack){cost_key(name, true), node};
        contrast->outermost[own] = true;
        base[own] = base[node];
        test[own] = test[node];
        base[node] = test[node] = 0;
    }
}

void contrast_init(Contrast *contrast, const CallTree *tree, const Side *slice_sides,
                   const Sides *sides)
{
    size_t room = 2 * (size_t)tree->node_count;
    uint32_t key_count = cost_key(tree->names->count, false);
    *contrast = (Contrast){
        .names = tree->names,
        .nodes = g_new0(Stack, room),
        .node_count = tree->node_count,
        .key_count = key_count,
        .outermost = g_realloc(tally_outermost(tree), room * sizeof(bool)),
        .inclusive = {g_new0(double, room), g_new0(double, room)},
        .costs = {g_new0(double, key_count), g_new0(double, key_count)},
    };
    for (uint32_t row = 0; row < tree->profile->row_count; row++) {
        Side side = slice_sides[tree_row_slice(tree, row)];
        if (side != SIDE_NEITHER)
            contrast->inclusive[side][tree->row_nodes[row]] +=
                fabs(tree_row_value(tree, row)) / sides->extent[side].total;
    }
    contrast->drift = find_drift(tree, contrast->inclusive, sides->extent);
    for (StackId node = 0; node < tree->node_count; node++)
        contrast->inclusive[SIDE_BASE][node] *= contrast->drift;
    split_off_own_costs(contrast, tree);

    for (Side side = SIDE_BASE; side <= SIDE_TEST; side++) {
        double *inclusive = contrast->inclusive[side];
        for (StackId node = contrast->node_count - 1; node > 0; node--) {
            inclusive[contrast->nodes[node].caller] += inclusive[node];
            if (contrast->outermost[node])
                contrast->costs[side][contrast->nodes[node].frame] += inclusive[node];
        }
    }
}

void contrast_clear(Contrast *contrast)
{
    g_free(contrast->nodes);
    g_free(contrast->outermost);
    for (Side side = SIDE_BASE; side <= SIDE_TEST; side++) {
        g_free(contrast->inclusive[side]);
        g_free(contrast->costs[side]);
    }
}

StackId *contrast_steepest(const Contrast *contrast, Side to)
{
    const double *before = contrast->inclusive[!to], *after = contrast->inclusive[to];
    StackId *steepest = g_new0(StackId, contrast->key_count);
    for (StackId node = 1; node < contrast->node_count; node++) {
        StackId *best = &steepest[contrast->nodes[node].frame];
        if (!*best || after[node] - before[node] > after[*best] - before[*best])
            *best = node;
    }
    return steepest;
}
