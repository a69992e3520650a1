/* The readings of EventCounters, Meters and /proc. What only grows is given as a rate. */
#pragma once

#include "lib/dotnet/survey.h"

enum { MAX_COUNTERS = 20000, MAX_COUNTER_FIGURES = 200 };

/**
 * Gives an object with a member for each counter, named PROVIDER/NAME{TAGS}: {provider, name, tags,
 * unit, readings, min, max, sum, last, over_time}. `over_time` has the mean, or null, of each of
 * WHEN_BUCKETS stretches. Warns of what the program refused to report.
 */
Error *counters_read(const Survey *survey, json_t **ret);

/** Sets "counters"; or with "readings" in the query, "rows" of those. It may have "names" too. */
Error *counters_answer(const Survey *survey, json_t *answer);
