/*
 * Cost by name over time, for any number of profiles whose overall range is not known in advance.
 * Spans of time fall into a grid of cells whose width doubles as the range grows. The grid is
 * aligned to the clock, so the result does not depend on the order of the spans, and it is exact
 * for the buckets of one profile. Zeroed memory is an empty one.
 */
#pragma once

#include "lib/profile/profile.h"

enum { WHEN_CELLS = 4 * WHEN_BUCKETS };

typedef struct {
    uint64_t start_ns, end_ns;
} Span;

typedef struct {
    Span span;         /* from the earliest to the latest that fell into it */
    double covered_ns; /* the sum of their lengths */
    GArray *costs;     /* float by name; NULL while the cell is empty */
} WhenCell;

typedef struct {
    Span range;
    unsigned cell_bits; /* a cell is 2^cell_bits ns wide */
    WhenCell cells[WHEN_CELLS];
} When;

/** One of the WHEN_BUCKETS equal parts of `range`. */
Span when_bucket_span(Span range, int bucket);

/** Widens the range to hold `span`, which is at least WHEN_BUCKETS ns long. */
void when_extend(When *when, Span span);

/** Notes that `span`, inside the range, was observed. Returns costs by name to add to at once. */
float *when_cover(When *when, Span span, uint32_t name_count);

void when_costs(const When *when, FrameId name, double ret[WHEN_BUCKETS]);

/** How much observed time each bucket holds: its length, times the profiles that covered it. */
void when_coverage(const When *when, double ret_ns[WHEN_BUCKETS]);

void when_clear(When *when);

/** PerfView's character for a share, where 1 is 100%. */
char when_character(double share);
