/* Chromium's trace event JSON, for Perfetto and chrome://tracing. Written only. */
#pragma once

#include "lib/formats/formats.h"

/**
 * Each sample is a slice as long as its weight, at its time or as soon after as its thread is free.
 * A weight that is not a time is drawn as that many milliseconds.
 */
Error *chromium_write(const Profile *profile, FILE *out);
