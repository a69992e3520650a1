/*
 * Each method's cost in each run, which is what statistics need beside a merged tree. A run is any
 * set of captures that cannot count as independent: those of one process, or of one host. Memory
 * follows the pairs of a run and a name that it has. Zeroed memory is empty evidence.
 */
#pragma once

#include "lib/profile/statistics.h"
#include "lib/profile/tree.h"

#define MAX_EVIDENCE_CELLS 30000000

/* What can change: a name's inclusive cost, or its own. */
typedef uint32_t CostKey;
static inline CostKey cost_key(FrameId name, bool own)
{
    return 2 * name + own;
}
static inline FrameId key_name(CostKey key)
{
    return key / 2;
}
static inline bool key_is_own(CostKey key)
{
    return key % 2;
}

typedef struct {
    double total, samples, captures;
    double seconds; /* NAN when a capture's length is unknown */
} Extent;

typedef struct {
    GArray *runs;            /* Extent by run; runs are numbered from 1 */
    Breakdown costs;         /* by CostKey and run */
    bool has_negative_costs; /* then shares mean nothing */

    /* Private. */
    GArray *squares; /* by CostKey: over captures, cost squared divided by the capture's total */
    double repeats;  /* captures with a cost, after the first such one of their run */
} Evidence;

/** Adds one capture. The tree's sign and slices are ignored. */
Error *evidence_add(Evidence *evidence, const CallTree *tree, SliceId run);

void evidence_clear(Evidence *evidence);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Evidence, evidence_clear)

typedef enum { SIDE_BASE, SIDE_TEST, SIDE_NEITHER } Side;

/* Where a run counts. Runs with the same side and unit, a number of any run, are one unit. */
typedef struct {
    Side side;
    SliceId unit;
} Placement;

/* The evidence arranged in two sides. Units without any cost are left out. */
typedef struct {
    Extent extent[2];
    uint32_t unit_count[2];

    /* Private. */
    const Evidence *evidence;
    uint32_t *places; /* by run: its unit's index plus one, with the base's units first; or 0 */
    Extent *units;
    double *shares;
} Sides;

/** `placements` has an entry for each run, and an unused first one. */
void sides_init(Sides *sides, const Evidence *evidence, const Placement *placements);
void sides_clear(Sides *sides);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sides, sides_clear)

/** How the key's share of a unit's total is spread on each side. */
void sides_spread(const Sides *sides, CostKey key, Spread ret[2]);
