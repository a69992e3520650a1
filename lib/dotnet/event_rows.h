/* Chooses events, and turns them into rows: {time_ms, pid, tid, provider, name, fields}. */
#pragma once

#include "lib/dotnet/survey.h"

/**
 * What a query may have: "providers", "names" and "threads" (arrays, of which any must match),
 * "texts" (all must), "all" to include bookkeeping, and "columns" (the fields to keep).
 */
typedef struct EventFilter EventFilter;

EventFilter *event_filter_new(const json_t *query, bool hides_payloads);
void event_filter_free(EventFilter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventFilter, event_filter_free)

/** The event's row, or NULL when the filter drops it. Uses the memo of its type. */
json_t *event_filter_row(EventFilter *filter, const EventStream *stream, const Event *event);

/** The fields on one line, as `a=1 b="x y" c.d=2`. Not yet safe for a terminal. */
char *event_fields_format(const json_t *fields);

/**
 * Sets "rows", "row_count" and "types", an object of {provider, name, count}. The query may also
 * have "limit", "last" and "stacks".
 */
Error *event_rows_read(const Survey *survey, const json_t *query, json_t *answer);
