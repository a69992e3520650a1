/*
 * The heaviest nodes of a call tree, in the order of a listing. Inverted, the tree starts at the
 * frames where cost was spent and branches into their callers. It grows heaviest first and stops at
 * the limit, so the inverted tree, which can be far larger than the profile, is never built whole.
 */
#pragma once

#include "lib/profile/tree.h"

#define MAX_OUTLINE_LINES 2000000
#define MAX_INVERSION_STEPS 500000000

typedef enum { OUTLINE_BY_INCLUSIVE, OUTLINE_BY_EXCLUSIVE, OUTLINE_BY_NAME } OutlineOrder;

typedef struct {
    bool inverted;
    uint32_t limit;     /* of lines, beside the root */
    OutlineOrder order; /* of siblings */

    /* Unless 0, a node's children past the limit become its last child, which has this name. */
    FrameId other;

    /* The outline_path_key of each name from the root down to a node. As far as the tree has that
     * path, nothing beside it is shown, so that the limit is spent below its end. */
    const uint32_t *path;
    uint32_t path_length;
} OutlineOptions;

typedef struct {
    FrameId name;
    uint32_t key;   /* in `by_slice`; 0 for the root */
    uint32_t depth; /* 0 for the root */
    double inclusive;
    double exclusive;        /* of the stacks that end here */
    double left_out;         /* the cost of the children past the limit, and */
    uint32_t left_out_count; /* their number */
} OutlineLine;

typedef struct {
    GArray *lines;      /* of OutlineLine: the root, then each node before its children */
    Breakdown by_slice; /* inclusive cost, if the tree has slices */
} Outline;

/** The low 24 bits of the name's 32-bit FNV-1a hash. Links hold these, so they must not change. */
uint32_t outline_path_key(const char *name);

/** `tree` must be a merged one, in which each stack occurs once. */
Error *outline_build(const CallTree *tree, OutlineOptions options, Outline *ret);

void outline_clear(Outline *outline);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Outline, outline_clear)
