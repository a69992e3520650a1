/* Several captures of one process as one profile, with every metric and the waiting state. */
#pragma once

#include "lib/profile/profile.h"

/**
 * `parts` share a frame table, and are not empty. The origin is the first's, with the lengths,
 * quality, event counts and warnings of all. Threads and times are dropped.
 */
Error *profile_sum(const GPtrArray *parts, Profile **ret);
