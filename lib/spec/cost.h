/* What a capture costs its target, in words for whoever is about to start one. */
#pragma once

#include "lib/spec/spec.h"

/** An array of sentences, the most important first. It is never empty. */
json_t *cost_describe(const CaptureSpec *spec);
