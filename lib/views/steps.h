/* How a trend divides time. */
#pragma once

#include "lib/base/json.h"

/* The year 9000; later starts cannot be written as a time. */
#define LATEST_START_US (INT64_C(221845392000) * G_USEC_PER_SEC)

/** A round step that gives up to 60 points. */
int64_t steps_default_us(int64_t span_us);

/** Warns of captures without a time, and fails when none has one. */
Error *steps_check_dates(const char *source, uint64_t dated, uint64_t undated, json_t *report);
