/*
 * Says for each method whether it got worse between two sides. A change must be significant across
 * units of evidence, with the false discovery rate controlled over all methods, and large enough to
 * matter. Then moved cost is set aside (moves.h) and the methods to name are chosen (blame.h).
 */
#pragma once

#include "lib/profile/evidence.h"

/* In the order of a listing. */
typedef enum {
    VERDICT_REGRESSED,
    VERDICT_IMPROVED,
    VERDICT_MOVED,
    VERDICT_INCONCLUSIVE,
    VERDICT_SAME,
} VerdictKind;

const char *verdict_name(VerdictKind verdict);

typedef struct {
    double threshold;     /* the least relative change, where 1 is 100% */
    double min_cost;      /* the least change in the mean cost of a capture */
    double significance;  /* the false discovery rate */
    bool thresholds_only; /* takes every change as significant */
} Criteria;

/* Growth past the thresholds that did not move there, and that its test does not bear out. */
typedef struct {
    double size;   /* as a share; 0 where there is none */
    double change; /* relative */
    double share[2], p;
} Unproven;

typedef struct {
    VerdictKind verdict;
    double share[2];      /* inclusive, of each side's total */
    double change;        /* relative, beyond the typical method's; infinite for a new one */
    double p;             /* NAN where no test was made */
    double blamed;        /* the size of the change that the verdict is about, as a share */
    StackId stack;        /* for a regression or an improvement, where it is largest */
    FrameId explained_by; /* the method whose change shows in this one too; or 0 */
    Unproven unproven[2]; /* of the inclusive cost, and of the own */
} Judgement;

/**
 * A Judgement for each name; release them with g_free. `tree` is the merged one, and `slice_sides`
 * says where each of its slices counts. Each side must have a unit.
 */
Judgement *verdicts_judge(const CallTree *tree, const Side *slice_sides, const Sides *sides,
                          Criteria criteria);
