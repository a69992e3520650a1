/* What `heap` and `roots` share: their filters, reading a source, and the wording of its size. */
#pragma once

#include "lib/views/analysis.h"
#include "lib/views/census.h"

/** Filters of objects, and those of stack_options that apply to a heap. */
extern const OptionSpec heap_options[];

typedef struct {
    Analysis analysis;
    Census census;
    TypeSum *means; /* by type */
    TypeSum total;
    uint32_t limit;
    FrameId type; /* that --type names, or 0 */
} HeapReading;

/**
 * `asked` has the view's own part of the query, and may be empty. Sets "objects", "bytes",
 * "complete" and "type" in the report. Clear the reading also after a failure.
 */
Error *heap_read(HeapReading *reading, const ViewRequest *request, const json_t *asked,
                 json_t *report);

void heap_reading_clear(HeapReading *reading);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HeapReading, heap_reading_clear)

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
