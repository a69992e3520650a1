/*
 * Keeps the latest part of what is added to a UniversalWriter in a ring (event_ring.h), and writes
 * cuts of it as version 6 files. Mappings, symbols and modules stand until the ring is renewed. A
 * method's event counts only if it is no older than the window, so each must be added again after
 * its last use and before the cut is complete. Not thread-safe.
 */
#pragma once

#include "lib/dotnet/event_ring.h"

typedef struct UniversalRing UniversalRing;

/** Borrows `ring`. `pid` is as in a file's header. */
UniversalRing *universal_ring_new(EventRing *ring, uint32_t pid);
void universal_ring_free(UniversalRing *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(UniversalRing, universal_ring_free)

/**
 * A writer that fills the ring, for the caller to free. Flushing it also writes some of what the
 * ring has for an open cut. Warnings that come before the first flush go into every cut.
 */
UniversalWriter *universal_ring_tap(UniversalRing *self);

/**
 * Opens the ring's cut, and gives its start; see event_ring_open. `start` is the content of the
 * CaptureStart event, and gains warnings. `header` has any one time on both its clocks.
 */
int64_t universal_ring_open(UniversalRing *self, int64_t moment_ns, TraceHeader header,
                            TraceSink sink, json_t *start);

/** The file of the latest cut, for its size and its trigger; NULL before the first. */
UniversalWriter *universal_ring_file(const UniversalRing *self);

/** Writes the rest of the cut. `reason` says why it is incomplete, or is NULL. */
Error *universal_ring_close(UniversalRing *self, int64_t end_ns, const char *reason);
