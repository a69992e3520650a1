/* When an agent does what, so that a large fleet does not do it all at once. */
#pragma once

#include <stdint.h>

#include "proto/control.pb-c.h"

typedef struct {
    double place;        /* this agent's in the fleet, from 0 to 1 */
    int64_t progress_ms; /* between polls while runs are under way */
    int64_t lag_ms;      /* from the end of a continuous profile to its upload */
    int64_t return_ms;
} Pace;

Pace pace_begin(void);

/** Takes what the collector asks for, within reason. `asked` is NULL from an older one. */
void pace_obey(Pace *pace, const Pb__Pace *asked);

/** The wait before the next attempt at a link. `retry_after_ms` is the collector's, or 0. */
int64_t pace_return_ms(const Pace *pace, unsigned failures, int64_t retry_after_ms);
