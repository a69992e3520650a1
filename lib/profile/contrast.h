/*
 * One call tree with the cost of two sides, as shares.
 *
 * When one method gets cheaper, every other share rises although nothing there has changed. So the
 * base's shares are multiplied by `drift`, the factor by which the typical share moved, and what is
 * left between the sides is a change of the code itself.
 *
 * A method that also calls others has its own cost in a child of its own, whose frame is the own
 * CostKey. The frame of every other node is the inclusive key of its name.
 */
#pragma once

#include "lib/profile/evidence.h"

typedef struct {
    FrameTable *names;
    Stack *nodes; /* callers first */
    uint32_t node_count, key_count;
    bool *outermost;      /* by node: no caller has the same key */
    double *inclusive[2]; /* by side and node */
    double *costs[2];     /* by side and key */
    double drift;
} Contrast;

/** `tree` is a merged one, and `slice_sides` says where each slice counts. Both must have cost. */
void contrast_init(Contrast *contrast, const CallTree *tree, const Side *slice_sides,
                   const Sides *sides);
void contrast_clear(Contrast *contrast);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Contrast, contrast_clear)

/** By key, the node in which it grew most towards the side `to`. Release it with g_free. */
StackId *contrast_steepest(const Contrast *contrast, Side to);
