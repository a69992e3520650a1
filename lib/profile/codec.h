/* A whole profile as a protobuf message, to pass between processes. Nothing is lost on the way. */
#pragma once

#include <stdio.h>

#include "lib/base/input.h"
#include "lib/profile/profile.h"

GBytes *profile_encode(const Profile *profile);

/** Checks everything, since the sender may have been parsing a hostile file. */
Error *profile_decode(const void *data, size_t size, Profile **ret);

/** A set of profiles is their messages, each after its size in four bytes, little-endian. */
Error *profile_set_append(FILE *out, const Profile *profile);

/** Reads the profile at *offset, and moves past it. */
Error *profile_set_next(const Input *set, uint64_t *offset, Profile **ret);

/** The options in a form to pass along with a request for a profile. */
json_t *read_options_to_json(const ReadOptions *options);

/** The texts and the query are borrowed from `object`. */
ReadOptions read_options_from_json(const json_t *object);
