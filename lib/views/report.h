/* Wording that the views share. Whatever reads a report tolerates any JSON. */
#pragma once

#include "lib/views/table.h"

/** A count in groups of thousands. */
char *report_count(double count);

/** The member `key` of `object`, formatted in the report's unit and followed by it. */
char *report_amount(const json_t *report, const json_t *object, const char *key);

/** "from A to B", in local time. */
char *report_range(const json_t *object, const char *start_key, const char *end_key);

/** "3 cpu captures from A to B" for stored captures, "3 captures" for files, NULL for one file. */
char *report_source(const json_t *report);

/** 100 * part / |whole|, or null when the whole is 0. */
json_t *report_percent(double part, double whole);

/** What text shows for a source without samples. */
#define NO_SAMPLES "no samples"

/** "1,234.5 ms in 1,234 samples", then the source if there is more to say than one file. */
char *report_summary(const json_t *report, const json_t *reading);

/** Prints the summary and an empty line. Without samples it says so instead, and returns false. */
bool report_print_heading(FILE *out, const json_t *report);

/** Says how to see the rest when the array `member` has fewer entries than `count_member` says. */
void report_print_cut(FILE *out, const json_t *report, const char *member, const char *count_member,
                      const char *things);

/** The text of a view that writes a file: what went into it. */
void report_print_written(FILE *out, const json_t *report);

/** "NAME:LINE" from a row's "line" and its "file", which may be a path of Windows. */
char *report_place(const json_t *row);
