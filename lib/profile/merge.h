/*
 * Call trees from one filter, merged into one profile in which each stack occurs once. It has the
 * sample count and the trees' metric. Times survive only while there is a single tree, since those
 * of different captures do not share a clock. Zeroed memory is an empty merge.
 */
#pragma once

#include "lib/profile/tree.h"

typedef struct {
    /* Set before the first tree. Without either, the merged tree has the trees' slices. */
    bool keeps_threads;
    const FrameTable *slice_roots; /* by slice, the name of a frame to put above its stacks */

    Profile *profile; /* NULL before the first tree */

    /* Private. */
    StackId *row_nodes;
    SliceId *thread_slices;
    uint64_t trees;
    bool sliced;
} Merge;

Error *merge_add(Merge *merge, const CallTree *tree);

/**
 * PerfView's Fold %: removes each node whose own inclusive cost and whose name's are both under
 * `percent` of the total. Its subtree's cost goes to its caller.
 */
Error *merge_fold(Merge *merge, double percent);

/** Lasts until the merge changes. Needs at least one tree. */
CallTree merge_tree(Merge *merge);

void merge_clear(Merge *merge);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Merge, merge_clear)
