/*
 * The file of a capture of calls or lines: a signature, and then a profile set (profile/codec.h) of
 * one profile, with the names as the runtime spells them.
 */
#pragma once

#include "lib/base/input.h"
#include "lib/profile/profile.h"

#define METRIC_CALLS "calls"
#define METRIC_HITS "hits" /* of source lines */

GBytes *counts_encode(const Profile *profile);

bool counts_sniff(const uint8_t *head, size_t size);
Error *counts_read(const Input *input, Profile *profile);
