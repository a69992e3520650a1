/*
 * Growth in one method shows in all its callers, and often in its callees. This finds the few that
 * explain the rest. It takes the suspect in which the growth is most concentrated, removes that
 * one's samples, and repeats with the suspects that have still grown.
 */
#pragma once

#include "lib/profile/contrast.h"

typedef struct {
    CostKey key;
    double moved; /* the part of its growth that is none */

    /* Results. */
    double growth;        /* the share that it is blamed for; 0 when it is cleared */
    CostKey explained_by; /* for a cleared one, the culprit that took most of its growth; or 0 */
} Suspect;

/** Whether a key that went from `before` to `after` has grown enough to be named. */
typedef bool (*GrowthTest)(CostKey key, double before, double after, void *context);

/** `suspects` is an array of Suspect that grew towards the side `to`. */
void blame(const Contrast *contrast, Side to, GArray *suspects, GrowthTest has_grown,
           void *context);
