/* Which of a schedule's matches a run takes, and when each starts. */
#pragma once

#include "lib/base/json.h"

/**
 * Takes up to `count` of `targets`, going on from *position, which starts at 0 and is kept between
 * runs. No target is taken twice before every other has had its turn, whichever come and go. Those
 * with an "error" only fill places that would stay empty.
 */
json_t *rotation_take(const json_t *targets, size_t count, int64_t *position);

/** Gives each target a "delay_ms": a random moment in a slice of `window_ms` that is its alone. */
void rotation_spread(const json_t *targets, int64_t window_ms);
