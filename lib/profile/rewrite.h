/* Passes that make a new profile from an old one by mapping its frames or stacks. */
#pragma once

#include "lib/profile/profile.h"

#define STACK_DROPPED UINT32_MAX

/** An empty profile with the origin, options, metrics, threads and range of `model`. */
Profile *profile_new_like(const Profile *model, FrameTable *frames);

/** Adds `row` to `to`, with the values and When buckets of row `index` of `from`. */
void profile_copy_row(Profile *to, const Row *row, const Profile *from, uint32_t index);

/**
 * Adds every row of `from` to `to`, which profile_new_like made from it. `stacks` maps each stack
 * of `from` to one of `to`, or to STACK_DROPPED.
 */
void profile_copy_rows(Profile *to, const Profile *from, const StackId *stacks);

/** The frame of `table` that replaces `frame`, or 0 to charge its cost to its caller. */
typedef FrameId (*FrameRenamer)(const Frame *frame, FrameTable *table, void *context);

/** Renames each frame in use once. `frames` is the new profile's table, or NULL for a new one. */
Error *profile_rename(const Profile *from, FrameTable *frames, FrameRenamer rename, void *context,
                      Profile **ret);
