/*
 * Cost by name, summed over call trees from one filter without merging them, so memory follows the
 * number of names. A sample counts once for a name, however often its stack repeats it. Name 0 is
 * the root, whose inclusive cost is the total. Zeroed memory is an empty tally.
 */
#pragma once

#include "lib/profile/tree.h"
#include "lib/profile/when.h"

typedef struct {
    double exclusive, inclusive;
    bool seen; /* some row has it, though its costs may sum to 0 */
} NameCost;

typedef struct {
    bool wants_times; /* set before the first tree, for `when` and `times` */

    Breakdown by_slice; /* inclusive cost by name, from the trees that have slices */
    When when;          /* see tally_has_when */
    GArray *times; /* Span by name, its first sample to 1 ns past its last; see tally_has_times */
    uint64_t origin_ns; /* where on the clock of those two the earliest profile started */

    /* Private. */
    GArray *costs;
    uint64_t nodes_seen, trees, longest_untimed_ns;
    bool unplaced, unbounded, untimed;
} Tally;

void tally_add(Tally *tally, const CallTree *tree);

/** By node, whether it carries its name's inclusive cost. Release it with g_free. */
bool *tally_outermost(const CallTree *tree);

/** All zero for a name that no tree had. */
NameCost tally_cost(const Tally *tally, FrameId name);

/** The FrameId of each name seen, and of the root if it has cost of its own. */
GArray *tally_names(const Tally *tally);

/** Whether every profile has its place in time, and times no coarser than a When bucket. */
bool tally_has_when(const Tally *tally);

/** Whether every profile has its place in time, and a time for each sample. */
bool tally_has_times(const Tally *tally);

void tally_clear(Tally *tally);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tally, tally_clear)
