/*
 * A profile's rows hung on the call tree that the filter made of its stacks. It borrows all that it
 * points to. Nothing here recurses, and all work is linear in nodes and rows.
 */
#pragma once

#include "lib/profile/rewrite.h"

/** What views call node 0 and name 0. Its own cost is that of stacks with no frame left. */
#define ROOT_NAME "ROOT"

/** A share of the rows that is also counted apart: a host, a thread, a side of a diff. From 1. */
typedef uint32_t SliceId;

typedef struct {
    const Profile *profile;
    FrameTable *names;
    const Stack *nodes; /* callers first; two of them may spell the same stack */
    uint32_t node_count;
    const StackId *row_nodes; /* by row of `profile`; STACK_DROPPED for one filtered out */
    uint32_t metric;
    bool depth_first;             /* known to have each subtree in one piece, just after its root */
    bool negated;                 /* a baseline's rows count against the total */
    const SliceId *thread_slices; /* by thread of `profile`; NULL when nothing is counted apart */
} CallTree;

static inline double tree_row_value(const CallTree *tree, uint32_t row)
{
    double value = profile_values(tree->profile, row)[tree->metric];
    return tree->negated ? -value : value;
}

static inline SliceId tree_row_slice(const CallTree *tree, uint32_t row)
{
    return tree->thread_slices ? tree->thread_slices[tree->profile->rows[row].thread] : 0;
}

static inline const char *tree_name(const FrameTable *names, FrameId name)
{
    return name ? names->frames[name].name : ROOT_NAME;
}

/** Orders costs by falling magnitude, and equal ones by name. */
int compare_costs(double left, const char *left_name, double right, const char *right_name);

/** Each node's own cost. Release it with g_free. */
double *tree_exclusive(const CallTree *tree);

/** Turns each node's own cost into that of its whole subtree. */
void tree_accumulate(const CallTree *tree, double *values);

/* The rows of one slice, and the part of the tree that they reach. */
typedef struct {
    SliceId id;
    const uint32_t *rows;
    const StackId *nodes; /* callers first, starting with the root */
    uint32_t row_count, node_count;
    double *values; /* by node: its own cost in this slice. The visitor may change them */
} Slice;

typedef void (*SliceVisitor)(const CallTree *tree, const Slice *slice, void *context);

/** Visits each slice that has rows. A tree without slices is one, with id 0. */
void tree_each_slice(const CallTree *tree, SliceVisitor visit, void *context);

/** tree_accumulate for the slice's values. */
void slice_accumulate(const CallTree *tree, const Slice *slice);

/* A sparse table of costs by slice, for keys of the user's choice. Zeroed memory is an empty one.
 */
typedef struct {
    IdMap cell_index, first_cells;
    GArray *cells;
} Breakdown;

typedef struct {
    SliceId slice;
    uint32_t next;
    double value;
} BreakdownCell;

void breakdown_add(Breakdown *breakdown, uint32_t key, SliceId slice, double value);

/** The key's cell after `previous`, or its first for NULL, in no order; NULL after the last. */
const BreakdownCell *breakdown_next(const Breakdown *breakdown, uint32_t key,
                                    const BreakdownCell *previous);

void breakdown_clear(Breakdown *breakdown);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Breakdown, breakdown_clear)
