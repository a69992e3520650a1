#include "lib/profile/evidence.h"

#include <math.h>
#include <string.h>

#include "lib/profile/tally.h"

/* Some formats sum samples into one weighted entry. Those stand for one at least this often. */
#define LONGEST_SAMPLE_NS (10.0 * NS_PER_MS)

static Extent extent_of(const CallTree *tree, bool *has_negative_costs)
{
    const Profile *profile = tree->profile;
    double duration_ns = (double)profile->origin.duration_ns;
    Extent extent = {.captures = origin_captures(&profile->origin),
                     .seconds = duration_ns > 0 ? duration_ns / NS_PER_S : NAN};
    for (uint32_t row = 0; row < profile->row_count; row++) {
        if (tree->row_nodes[row] != STACK_DROPPED) {
            extent.total += tree_row_value(tree, row);
            *has_negative_costs |= tree_row_value(tree, row) < 0;
            extent.samples += fabs(profile_values(profile, row)[0]);
        }
    }
    if (strcmp(profile->metrics[tree->metric].unit, UNIT_NANOSECONDS) == 0)
        extent.samples = fmax(extent.samples, extent.total / LONGEST_SAMPLE_NS);
    return extent;
}

static void extend(Extent *sum, Extent more)
{
    sum->total += more.total;
    sum->samples += more.samples;
    sum->captures += more.captures;
    sum->seconds += more.seconds;
}

static void add_cost(Evidence *evidence, CostKey key, SliceId run, double cost, double total)
{
    if (cost == 0)
        return;
    breakdown_add(&evidence->costs, key, run, cost);
    g_array_index(evidence->squares, double, key) += cost * (cost / total);
}

Error *evidence_add(Evidence *evidence, const CallTree *tree, SliceId run)
{
    if (!evidence->runs) {
        evidence->runs = g_array_new(false, true, sizeof(Extent));
        evidence->squares = g_array_new(false, true, sizeof(double));
    }
    g_array_set_size(evidence->runs, MAX(evidence->runs->len, run + 1));
    g_array_set_size(evidence->squares, cost_key(tree->names->count, false));
    CallTree plain = *tree;
    plain.negated = false;
    plain.thread_slices = NULL;
    Extent extent = extent_of(&plain, &evidence->has_negative_costs);
    Extent *sum = &g_array_index(evidence->runs, Extent, run);
    evidence->repeats += extent.total > 0 && sum->total > 0;
    extend(sum, extent);
    if (extent.total <= 0)
        return NULL;

    g_auto(Tally) tally = {0};
    tally_add(&tally, &plain);
    for (FrameId name = 0; name < tree->names->count; name++) {
        NameCost cost = tally_cost(&tally, name);
        add_cost(evidence, cost_key(name, false), run, cost.inclusive, extent.total);
        add_cost(evidence, cost_key(name, true), run, cost.exclusive, extent.total);
    }
    if (evidence->costs.cells->len > MAX_EVIDENCE_CELLS)
        return error_hint(error_new(ERROR_LIMIT,
                                    "there are more than %d pairs of a method and a host or run",
                                    MAX_EVIDENCE_CELLS),
                          "narrow the selector, or merge names with --just-my-code or --group-by");
    return NULL;
}

void evidence_clear(Evidence *evidence)
{
    g_clear_pointer(&evidence->runs, g_array_unref);
    g_clear_pointer(&evidence->squares, g_array_unref);
    breakdown_clear(&evidence->costs);
}

void sides_init(Sides *sides, const Evidence *evidence, const Placement *placements)
{
    uint32_t run_count = evidence->runs->len, unit_count = 0;
    *sides = (Sides){
        .evidence = evidence,
        .places = g_new0(uint32_t, run_count),
        .units = g_new0(Extent, run_count),
        .shares = g_new0(double, run_count),
    };
    for (Side side = SIDE_BASE; side <= SIDE_TEST; side++) {
        g_autofree uint32_t *unit_places = g_new0(uint32_t, run_count);
        for (SliceId run = 1; run < run_count; run++) {
            Extent extent = g_array_index(evidence->runs, Extent, run);
            if (placements[run].side != side)
                continue;
            extend(&sides->extent[side], extent);
            if (extent.total <= 0)
                continue;
            uint32_t *place = &unit_places[placements[run].unit];
            sides->unit_count[side] += *place == 0;
            sides->places[run] = *place = *place ?: ++unit_count;
            extend(&sides->units[*place - 1], extent);
        }
    }
}

void sides_clear(Sides *sides)
{
    g_free(sides->places);
    g_free(sides->units);
    g_free(sides->shares);
}

/* Fills in the shares. Returns the variance between a run's captures, times a capture's total. */
static double gather(const Sides *sides, CostKey key)
{
    const Evidence *evidence = sides->evidence;
    memset(sides->shares, 0, sizeof(double) * evidence->runs->len);
    double squares = g_array_index(evidence->squares, double, key);
    for (const BreakdownCell *cell = NULL; (cell = breakdown_next(&evidence->costs, key, cell));) {
        uint32_t place = sides->places[cell->slice];
        if (place)
            sides->shares[place - 1] += cell->value / sides->units[place - 1].total;
        squares -=
            cell->value * (cell->value / g_array_index(evidence->runs, Extent, cell->slice).total);
    }
    return evidence->repeats > 0 ? squares / evidence->repeats : 0;
}

void sides_spread(const Sides *sides, CostKey key, Spread ret[2])
{
    double between_captures = gather(sides, key);
    uint32_t first[] = {0, sides->unit_count[SIDE_BASE]};
    for (Side side = SIDE_BASE; side <= SIDE_TEST; side++)
        ret[side] = spread_of(sides->shares + first[side], sides->unit_count[side]);

    /* Both sides get the noise of one share, or a side that has no sample would seem certain. */
    double share = (ret[SIDE_BASE].mean + ret[SIDE_TEST].mean) / 2;
    for (Side side = SIDE_BASE; side <= SIDE_TEST; side++) {
        for (uint32_t i = 0; i < sides->unit_count[side]; i++) {
            const Extent *unit = &sides->units[first[side] + i];
            double counting = share * (1 - share) / fmax(unit->samples, 1);
            ret[side].noise += fmax(counting, between_captures / unit->total) / ret[side].count;
        }
    }
}
