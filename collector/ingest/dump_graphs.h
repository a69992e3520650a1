/*
 * A dump taken with --heap-graph carries the .gcdump that its host made. That becomes a capture of
 * its own, of the kind heap, so that it outlives the dump. It is only copied here.
 */
#pragma once

#include "collector/store/store.h"

/** Queues it for ingest, if the dump `id` in `fd` has one. Harmless to repeat. */
Error *dump_graph_store(Store *store, const char *id, int fd, Tick tick);
