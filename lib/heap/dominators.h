/*
 * The dominator tree: an object dominates those that can only be reached through it, and so retains
 * them. Objects that no root reaches hang under the root without keeping any other alive. Takes
 * O(E log N) time, and at its peak 32 bytes a node and 4 an edge beside the graph.
 */
#pragma once

#include "lib/heap/graph.h"

/* The arrays have an entry for every node, by its place in a preorder of the tree. */
typedef struct {
    NodeId *nodes;
    uint32_t *ends;   /* a node dominates those from its own place up to this one */
    double *retained; /* the bytes of those */
} Dominators;

void dominators_init(Dominators *tree, const HeapGraph *graph);
void dominators_clear(Dominators *tree);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Dominators, dominators_clear)
