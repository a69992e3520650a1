/* That a condition was met. Plain data: it can be copied, and needs no freeing. */
#pragma once

#include "lib/base/json.h"
#include "lib/spec/condition.h"

typedef struct {
    ConditionKind kind;
    char condition[MAX_CONDITION_BYTES + 1];
    int64_t at_ns;      /* on the monotonic clock; up to about a second before it is known */
    int64_t at_us;      /* the same as Unix time */
    double value;       /* NAN for none */
    char unit[24];      /* each text may be empty; long ones are cut */
    char message[1024]; /* says what happened */
    char path[512];     /* of a request, or a log file */
} Firing;

static inline bool firing_is_exit(const Firing *firing)
{
    return firing->kind == CONDITION_EXIT || firing->kind == CONDITION_CRASH;
}

/** {condition, at}, with those of value, unit, message and path that it has. */
json_t *firing_to_json(const Firing *firing);
