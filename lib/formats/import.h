/* What the readers of foreign formats share: units of weight, threads and sample counts. */
#pragma once

#include "lib/profile/profile.h"

/** Readers refuse a larger weight, so that no sum of weights overflows. */
#define MAX_WEIGHT 1e30

/** Nanoseconds in one `unit`; 0 when it is not a unit of time. */
double unit_nanoseconds(const char *unit);

/**
 * Adds a metric and makes it the default. Unless reading raw, time is counted in nanoseconds, and
 * the first such metric is METRIC_TIME. Returns the scale to give to import_weight.
 */
double import_metric(Profile *profile, const char *name, const char *unit);

/** A weight of the file, in the unit of the metric that import_metric gave `scale` for. */
double import_weight(double value, double scale);

/** A time or length of time in the range that samples may have. */
int64_t import_time(double ns);

/** Warns that the sample count is only the number of weighted stacks in the file. */
void import_warn_uncounted(Profile *profile);

/** ERROR_LIMIT when `depth` is past MAX_STACK_DEPTH. */
Error *import_check_depth(size_t depth);
