/* The part of a Chromium trace that shows threads' states and a trace's intervals. For chromium.c.
 */
#pragma once

#include <stdio.h>

#include "lib/profile/profile.h"

/**
 * Writes them, if the profile has the answer to a query about intervals. `order` is export_order's,
 * and `started` says that `out` has an event already.
 */
void chromium_write_timeline(const Profile *profile, const uint32_t *order, bool started,
                             FILE *out);
