/* The values in one event of an EventCounter or a Meter. What only grows is given as a rate. */
#pragma once

#include "lib/dotnet/event_types.h"

typedef struct {
    const char *provider, *name, *tags, *unit;
    double value; /* not finite when there is none */
} Reading;

typedef void ReadingHandler(void *context, Reading reading);

/**
 * Takes the fields of an event that means MEANS_EVENT_COUNTER or MEANS_METER. *meter_seconds starts
 * as 0, and keeps a process's interval between calls. Gives a warning if the event is a refusal,
 * and otherwise NULL.
 */
const char *readings_of(EventType *type, const json_t *fields, double *meter_seconds,
                        ReadingHandler *handle, void *context);
