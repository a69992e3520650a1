/* The last section of the compact form: where methods begin. A profile without homes has none. */
#pragma once

#include "lib/base/cursor.h"
#include "lib/profile/profile.h"

/** Whether the unit is one of .NET's own, whose PDB is looked for only when a user asks. */
bool unit_is_framework(const json_t *unit);

/** `places` has by frame its place in the list `used`, which has `count` frames. */
void compact_homes_encode(GByteArray *out, const Profile *profile, const uint32_t *places,
                          const FrameId *used, uint32_t count);

Error *compact_homes_decode(Cursor *in, const FrameId *used, uint32_t count, Profile *profile);
