/*
 * diff, trend and outliers for heaps. Those views read their sources as ever, and come here when
 * what they read went into a census. Amounts are compared as they are, not as shares, because a
 * leak makes the whole heap grow.
 */
#pragma once

#include "lib/views/census.h"
#include "lib/views/criteria.h"

/** Whether one of these functions made the report. */
bool report_is_of_heaps(const json_t *report);

/** Marks the report as of heaps, and sets the mean "objects" and "bytes" of a snapshot. */
void heap_describe(const Census *census, json_t *report);

/** criteria_settle, where --min defaults to a hundredth of `heap`. Marks the report as of heaps. */
Error *heap_criteria_settle(Criteria *criteria, const Analysis *analysis, const Options *options,
                            double heap, json_t *report);

Error *heap_diff(const Analysis *analysis, Criteria criteria, uint32_t limit, json_t *report);
void heap_diff_print_csv(FILE *out, const json_t *report);
char *heap_diff_describe_row(const json_t *report, const json_t *row);
extern const Table heap_diff_table;

/** `step_us` may be 0 for the default. */
Error *heap_trend(const Analysis *analysis, int64_t step_us, json_t *report);

/** What follows the points in text. */
void heap_trend_print(FILE *out, const json_t *report);

/** The types that keep growing. */
void heap_trend_print_csv(FILE *out, const json_t *report);

Error *heap_outliers(const Analysis *analysis, const char *by, Criteria criteria, uint32_t limit,
                     json_t *report);
void heap_outliers_print(FILE *out, const json_t *report);
void heap_outliers_print_csv(FILE *out, const json_t *report);
