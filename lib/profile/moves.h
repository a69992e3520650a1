/*
 * Cost that only changed its name. Under one caller, growth is made up for when
 *   - a new method replaces one that vanished (a rename);
 *   - the caller's own cost and a callee's trade places (inlining, or its end);
 *   - a callee took over calls that the caller used to make itself.
 * Two siblings that exist on both sides never make up for each other.
 */
#pragma once

#include "lib/profile/contrast.h"

/**
 * By key, how much of its growth towards the side `to` is such cost. `credible` says by key whether
 * a change stands out from noise; a loss that does not makes up for nothing, unless a method is
 * new. Release the result with g_free.
 */
double *moves_find(const Contrast *contrast, Side to, const bool *credible);
