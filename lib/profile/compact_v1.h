/*
 * Reads version 1 of the compact form. Its origin includes the directories, its frames are one
 * rising list, and after them come, with every number a varint:
 *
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

#include "lib/base/cursor.h"
#include "lib/profile/profile.h"

/** Reads what follows the list of frames. */
Error *compact_v1_decode(Cursor *in, const FrameId *frames, uint32_t frame_count, Profile *profile);

static inline Error *compact_damaged(const char *part)
{
    return error_new(ERROR_BAD_DATA, "the stored profile has damaged %s", part);
}
