/*
 * A heap as a profile: each object is a sample, and its stack is its path of types from a root.
 * That is all that history keeps of a snapshot, and enough for sums by type, paths and comparisons.
 */
#pragma once

#include "lib/base/input.h"
#include "lib/heap/graph.h"
#include "lib/profile/profile.h"

#define METRIC_HEAP_COUNT "count"
#define METRIC_HEAP_BYTES "bytes"

/**
 * What the row's objects retain, leaving out each that another object of its type retains. The rows
 * of one type add up to its retained size; those of different types overlap.
 */
#define METRIC_HEAP_RETAINED "retained"

/** Fills a profile that has no metrics yet, and answers its options' query; see query.h. */
Error *snapshot_fill(const HeapGraph *graph, Profile *profile);

/** The same from a .gcdump, or from a trace of the runtime's walk. */
Error *snapshot_read_gcdump(const Input *input, Profile *profile);
Error *snapshot_read_trace(const Input *input, Profile *profile);

bool profile_is_snapshot(const Profile *profile);
