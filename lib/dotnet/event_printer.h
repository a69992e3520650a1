/* Prints the events of a nettrace stream while it arrives, one a line. Memory stays flat. */
#pragma once

#include <stdio.h>

#include "lib/base/json.h"

typedef struct EventPrinter EventPrinter;

/** `query` is as in event_rows.h, or NULL. With `as_json` each line is a row of the events view. */
EventPrinter *event_printer_new(const json_t *query, bool as_json, FILE *out);
void event_printer_free(EventPrinter *printer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventPrinter, event_printer_free)

/**
 * Takes the stream's next bytes, from its first on and cut anywhere. Prints the events of the
 * blocks that are now whole, in order of time, and flushes. Fails when `out` cannot be written.
 */
Error *event_printer_feed(EventPrinter *printer, const void *bytes, size_t size);

/** How many events the stream has lost so far. */
uint64_t event_printer_lost(const EventPrinter *printer);

/** Whether any event of the provider has come, printed or not. */
bool event_printer_saw(const EventPrinter *printer, const char *provider);
