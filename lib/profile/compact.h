/*
 * The form in which history keeps a profile: a prefix tree over a shared dictionary of frames, with
 * every metric and the waiting state, but no threads and no times. It is one version byte, then one
 * zstd frame. In version 1 that holds the following, with every number a varint:
 *
 *   origin    length, JSON
 *   metrics   count, default; each one after the sample count has a name and a unit (length, text)
 *   frames    count; dictionary ids, rising, each as the difference from the one before
 *   callees   for the root and then each frame a count; then, in that order, the places in `frames`
 *             of what each one calls anywhere in the tree, most frequent first, each as its
 *             distance from the caller's place, zigzag-encoded
 *   tree      count; a byte for the root and for each node, depth first: 1 if it has a running row,
 *             2 a waiting row, 4 callees, 8 a further sibling, plus 16 times its place among its
 *             caller's callees, at most 15; then, for each node with 15, how much later it is
 *   values    for each metric a divisor, then each row's value over it; after a divisor of 0,
 *             each row's value as an eight-byte float
 */
#pragma once

#include "lib/profile/profile.h"

/** `dictionary_ids` has the positive id of each frame that a stack of the profile uses. */
GBytes *compact_encode(const Profile *profile, const int64_t *dictionary_ids);

/** *ret has the dictionary ids, as rising int64_t, that the profile refers to. */
Error *compact_frames(GBytes *compact, GArray **ret);

/** *ret has the origin and the metrics, and no stacks. */
Error *compact_heading(GBytes *compact, Profile **ret);

/** Gives the frame in the reader's table for each of `count` dictionary ids. */
typedef Error *(*FrameLookup)(void *context, const int64_t *ids, size_t count, FrameId *ret_frames);

/** The profile shares `frames`, into which `lookup` interns. */
Error *compact_decode(const void *data, size_t size, FrameTable *frames, FrameLookup lookup,
                      void *context, Profile **ret);
