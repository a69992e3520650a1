/* The options of a capture that keeps only its latest part. Only spec.c uses this. */
#pragma once

#include "lib/spec/spec.h"

/** Reads --ring and --before. Either implies a ring, and so does a condition that stops one. */
Error *ring_spec_parse(const Options *options, CaptureSpec *spec);

void ring_spec_settings(const CaptureSpec *spec, json_t *settings);
