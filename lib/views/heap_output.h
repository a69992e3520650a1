/* How every report of heaps ranks its rows, and words sizes and paths. */
#pragma once

#include <stdint.h>

#include "lib/views/table.h"

/** Sorts by falling `key`, then by `name_key`, and keeps `limit`. Returns how many there were. */
size_t heap_rank(json_t *rows, const char *key, const char *name_key, uint32_t limit);

/** "1.2 MiB in 3,000 objects", and what was read if that is more than one file. */
char *heap_summary(const json_t *about);

/** Prints a path with one type a line, each under its owner. */
void heap_print_path(FILE *out, const json_t *path);

/** Prints the "path" of each of the first few "rows" that has one. */
void heap_print_row_paths(FILE *out, const json_t *report);

/** The same paths, as a line of text each. */
json_t *heap_row_paths(const json_t *report);

/** The report's `member` as CSV, with each row's "path" as one text. */
void heap_print_csv(FILE *out, const char *member, const Column *columns, const json_t *report);
