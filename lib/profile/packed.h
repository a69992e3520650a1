/* An encoded profile, compressed and with a checksum, to pass between hosts. */
#pragma once

#include "lib/base/units.h"
#include "lib/profile/profile.h"

/** Of the profile before compression. A minute of a busy service takes a twentieth of it. */
#define MAX_PACKED_CONTENT_BYTES (4 * MIB)

/** ERROR_LIMIT for a profile that is too large. */
Error *profile_pack(const Profile *profile, GBytes **ret);

/** Checks everything. */
Error *profile_unpack(const void *data, size_t size, Profile **ret);
