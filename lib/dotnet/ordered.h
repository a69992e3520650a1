/*
 * Events in order of time. A file has that order only within a thread, but no event crosses a
 * sequence point, so memory follows the wanted events between two of those.
 */
#pragma once

#include "lib/dotnet/event_types.h"

/** Past this, what has gathered is delivered without waiting for the sequence point. */
#define MAX_UNORDERED_BYTES (512 * MIB)

/** As events_run, for the events that have one of the meanings. */
Error *events_run_ordered(EventStream *stream, bool with_stacks, Meanings wanted,
                          EventHandler handler, void *context);
