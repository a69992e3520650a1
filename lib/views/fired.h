/* What fired a capture, in reports: the member "trigger", as lib/profile/origin.h has it. */
#pragma once

#include "lib/views/source.h"

/** Reads through another resolver, and gives the report of a single part that part's "trigger". */
typedef struct {
    Resolver resolver;
    Resolver *inner;
} FiredResolver;

FiredResolver fired_resolver(Resolver *inner);

/** The cause of the report's trigger, then its time and its offset in the capture; or NULL. */
char *fired_describe(const json_t *report);

/** A line with that, if there is a trigger. */
void fired_print_heading(FILE *out, const json_t *report);

/** Which of WHEN_BUCKETS parts of the range the trigger lies in; -1 for none. */
int fired_bucket(const json_t *trigger, double start_ms, double end_ms);

/**
 * A copy of the report whose "rows", or other `member`, end with one that has a caret under the
 * histograms in their "when". The report's own "when" gives the range.
 */
json_t *fired_add_caret(const json_t *report, const char *member);

/** A copy of the report where each row of `member` with a "time_ms" has FIRED_DISTANCE too. */
json_t *fired_add_distances(const json_t *report, const char *member);
#define FIRED_DISTANCE "since_firing_ms"
