/* What the readers of foreign formats share: units, numbers, names and limits. */
#pragma once

#include "lib/profile/profile.h"

/** Readers refuse a larger weight, so that no sum of weights overflows. */
#define MAX_WEIGHT 1e30
#define MAX_TABLE_ENTRIES 50000000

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

/**
 * Takes 12, -0.5 and 1e6, up to MAX_WEIGHT. A comma may be a decimal point or group thousands, so
 * it is not taken.
 */
bool import_parse_number(const char *text, double *ret);

/** Keeps a line above the data as the setting "title". False when there is one already. */
bool import_title(Profile *profile, const char *line);

/** The stack of `frames`, an array of FrameId with the leaf first. */
StackId import_leaf_first(Profile *profile, const GArray *frames);

/** What follows the last slash or backslash. */
const char *path_leaf(const char *path);

/** The length of `name` without a final offset such as "+0x1f". */
size_t name_length_without_offset(const char *name);

/** The frame of a whole name; UNNAMED for an empty one. */
FrameId import_frame(Profile *profile, const char *name);

/** As import_metric, for a file with one weight that names only its unit. Sets the kind too. */
double import_sole_metric(Profile *profile, const char *unit);

/** ERROR_LIMIT when a table of `what`, which a reader must keep, is past MAX_TABLE_ENTRIES. */
Error *import_check_count(size_t count, const char *what);
