/* Builds the graph from the events in which a runtime walks its heap: a nettrace of kind heap. */
#pragma once

#include <stdio.h>

#include "lib/base/input.h"
#include "lib/heap/graph.h"
#include "lib/profile/origin.h"

/**
 * Replaces the content of `origin`, too. A walk that lacks any of its events is ERROR_BAD_DATA. The
 * capture's setting max-nodes truncates the graph, and the origin then says so.
 */
Error *heap_stream_read(const Input *trace, Origin *origin, HeapGraph **ret);

/** Writes that graph as a .gcdump. */
Error *heap_stream_convert(const Input *trace, FILE *out);
