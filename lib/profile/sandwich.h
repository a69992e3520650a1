/*
 * The two halves of a method's stacks. Each stack is cut at the method's outermost call, so that
 * recursion counts once, and stacks without the method are dropped.
 */
#pragma once

#include "lib/profile/merge.h"

typedef enum {
    SANDWICH_CALLEES, /* from the method inwards */
    SANDWICH_CALLERS, /* from the root to the method */
} SandwichHalf;

/** Adds that half of each of the tree's stacks to `merge`. */
Error *sandwich_add(Merge *merge, CallTree tree, FrameId method, SandwichHalf half);
