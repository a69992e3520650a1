/*
 * What --raw turns off for the files of other tools. They spell processes, threads and a thread's
 * state as frames, and leave addresses, paths and compiler tiers in names.
 */
#pragma once

#include "lib/profile/profile.h"

/**
 * Makes a profile as `options` ask from one that was read with the same options and `threads`.
 * Pseudo-frames become threads and the waiting state, and names become stable.
 */
Error *interpret(const Profile *from, const ReadOptions *options, Profile **ret);
