/*
 * The costs that events stand for. A trace can have several beside its CPU samples, and keeps them
 * all in one profile: each has its own metrics, and rows in which the other metrics are 0.
 */
#pragma once

#include "lib/profile/profile.h"

typedef enum { COST_ALLOCATIONS, COST_EXCEPTIONS, COST_LOCK_WAITS, COST_COUNT } CostId;

typedef struct {
    const char *kind;          /* of the captures that are about it */
    const char *metric, *unit; /* what it is weighed by */
    const char *counter;       /* the metric that counts its events; may be the same */
    bool sampled;              /* otherwise every event is there, and few are no noise */
} EventCost;

extern const EventCost event_costs[COST_COUNT];

/** The cost that has this metric, or NULL. */
const EventCost *event_cost_find(const char *metric);

/**
 * The rows of `profile` that `metric` (NULL for the default) is about, with their events as their
 * samples. NULL when that is the profile as it stands. It shares the frames.
 */
Profile *profile_select_cost(const Profile *profile, const char *metric);
