/* `timeline --lanes`: one capture's threads in equal slices of time, for drawing. */
#pragma once

#include "lib/views/view.h"

enum { MAX_LANE_SLICES = 4000, MAX_LANE_INTERVALS = 5000 };

/**
 * Reports "from_ms", "to_ms", "slices", "methods", the longest "intervals" and the busiest "lanes"
 * of "lane_count". A lane has "runs" of like slices, each [first slice, slices, percent running,
 * percent waiting, index into "methods"]. Slices without samples are in no run.
 */
Error *lanes_run(const ViewRequest *request, json_t *report);

void lanes_print_text(FILE *out, const json_t *report);
