/* What `heap` and `roots` share: their filters, and reading a source. */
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
