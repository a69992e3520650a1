/* All that reading a nettrace does beside its CPU samples: the part before them, and the part
 * after. */
#pragma once

#include "lib/dotnet/survey.h"

typedef struct EventReading EventReading;

/**
 * Adds the metrics of events' costs. Until the reading is freed, the profile gives each sample its
 * logical stack.
 */
Error *event_reading_begin(const Survey *survey, EventReading **ret);
void event_reading_free(EventReading *reading);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventReading, event_reading_free)

/** Whether the options have any use for the CPU samples. */
bool event_reading_wants_samples(const EventReading *reading);

/** Adds the costs, the figures and the answer to the query, as far as the options ask for them. */
Error *event_reading_finish(EventReading *reading);
