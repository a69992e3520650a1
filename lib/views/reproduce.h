/* Command lines that show a finding again, safe to paste into a shell. */
#pragma once

#include "lib/views/view.h"

/**
 * A source as a quoted argument. A selector gets the range that `reading`, its part of a report,
 * says was read, so that it means the same captures tomorrow.
 */
char *reproduce_source(const char *source, const json_t *reading);

/** "fleetprof VIEW SOURCES", then --focus if there is one, and those of `options` that VIEW takes.
 */
char *reproduce_command(const char *view, const char *sources, const char *focus,
                        const Options *options);
