/*
 * The form in which history keeps a profile: a prefix tree over a shared dictionary of frames, with
 * every metric and the waiting state, but no threads and no times. It is one version byte, then one
 * zstd frame. In version 2 that holds the following; numbers are varints unless stated, and nodes
 * are in depth-first order.
 *
 *   origin    length, JSON without the directories
 *   metrics   count, default; each one after the sample count has a name and a unit (length, text)
 *   frames    count; the dictionary ids of the 224 with the most nodes, then of the rare rest.
 *             Each list rises, and has each id as the difference from the one before
 *   folders   count; for each directory its text, a count, and for that many of its modules the
 *             place of one of their frames
 *   codes     count of nodes; a byte for each: its frame's place in `frames`, or for a rare frame
 *             224 plus the high part of its place among the rare ones
 *   lows      length; the low part for each node with a rare frame, little-endian, in the fewest
 *             bytes that leave the high part under 32; four zero bytes
 *   shapes    a byte for the root and for each node: 1 if it has callees, 2 a further sibling, 4 a
 *             waiting row, plus 8 times the samples of its running row; 0 is no such row
 *   values    count of rows; a column with the samples of waiting rows and of those that say 31; a
 *             column for each further metric
 *   homes     to the end, and often nothing: groups of a PDB's id and name, or an empty text and a
 *             source file's path; a count; and for that many methods the token or the first line,
 *             as the difference from the one before, and the place of the frame
 *
 * A column is 0, then eight-byte floats; or 1, a divisor, then each value over it; or 2, then the
 * weight of every sample as one float.
 */
#pragma once

#include "lib/profile/profile.h"

/** `dictionary_ids` has the positive id of each frame that a stack of the profile uses. */
GBytes *compact_encode(const Profile *profile, const int64_t *dictionary_ids);

/** *ret has the dictionary ids, as int64_t, that the profile refers to. */
Error *compact_frames(GBytes *compact, GArray **ret);

/** *ret has the metrics and the origin, but for its directories, and no stacks. */
Error *compact_heading(GBytes *compact, Profile **ret);

/** Gives the frame in the reader's table for each of `count` dictionary ids. */
typedef Error *(*FrameLookup)(void *context, const int64_t *ids, size_t count, FrameId *ret_frames);

/** The profile shares `frames`, into which `lookup` interns. */
Error *compact_decode(const void *data, size_t size, FrameTable *frames, FrameLookup lookup,
                      void *context, Profile **ret);
