/*
 * Writes a cut of a ring that runtime_ring.h fills, in the runtime's own format. It numbers types,
 * stacks and events afresh, so it reads like a capture that began with its window. Not thread-safe.
 */
#pragma once

#include "lib/dotnet/runtime_ring.h"

typedef struct RuntimeCut RuntimeCut;

/**
 * Opens the ring's cut; see event_ring_open. `start` is the content of the CaptureStart event, and
 * gains warnings. `header` is the stream's, with any one time on both the agent's clock and
 * that of the day.
 */
RuntimeCut *runtime_cut_new(EventRing *ring, int64_t moment_ns, TraceHeader header, TraceSink sink,
                            json_t *start);

/** Closes the ring's cut too. */
void runtime_cut_free(RuntimeCut *cut);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RuntimeCut, runtime_cut_free)

int64_t runtime_cut_start_ns(const RuntimeCut *cut);

/** For its size and its trigger. */
TraceWriter *runtime_cut_writer(const RuntimeCut *cut);

/** Writes some of what the ring has for it. */
Error *runtime_cut_advance(RuntimeCut *cut);

/** The distinct addresses of its stacks so far, as uint64_t. */
const GArray *runtime_cut_addresses(const RuntimeCut *cut);

/** Writes the rest of a window that ends at `end_ns`. Only names and warnings may follow. */
void runtime_cut_finish(RuntimeCut *cut, int64_t end_ns, bool complete);

/* Each takes the payload of a load or rundown event, and names the addresses that came before. */
void runtime_cut_add_method(RuntimeCut *cut, Cursor payload);
void runtime_cut_add_il_map(RuntimeCut *cut, Cursor payload);
void runtime_cut_add_module(RuntimeCut *cut, Cursor payload);

void runtime_cut_warn(RuntimeCut *cut, const char *text);

/** `reason` says why the trace is incomplete, or is NULL. */
Error *runtime_cut_close(RuntimeCut *cut, const char *command_line, const char *reason);
