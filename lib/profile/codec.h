/* A whole profile as a protobuf message, to pass between processes. Nothing is lost on the way. */
#pragma once

#include "lib/profile/profile.h"

GBytes *profile_encode(const Profile *profile);

/** Checks everything, since the sender may have been parsing a hostile file. */
Error *profile_decode(const void *data, size_t size, Profile **ret);

/** The options in a form to pass along with a request for a profile. */
json_t *read_options_to_json(const ReadOptions *options);

/** The metric is borrowed from `object`. */
ReadOptions read_options_from_json(const json_t *object);
