/* The part of a spec that says which runtime events and counters to record. Only spec.c uses it. */
#pragma once

#include "lib/spec/spec.h"

/** Needs the spec's `kind` and `launched`. */
Error *tracing_parse(const Options *options, CaptureSpec *spec);

void tracing_describe(const CaptureSpec *spec, json_t *settings);
