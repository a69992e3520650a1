/*
 * The names for the cuts of a runtime's stream. A cut cannot wait for the rundown at the stream's
 * end, so the methods are followed all along (code_watch.h), and listed anew whenever stacks show
 * code that no event has announced. Not thread-safe.
 */
#pragma once

#include "agent/target/target.h"
#include "lib/dotnet/runtime_cut.h"

typedef struct RingNames RingNames;

/** `from_start`: the runtime has compiled nothing yet. */
Error *ring_names_new(const Proc *proc, bool from_start, RingNames **ret);
void ring_names_free(RingNames *names);

void ring_names_see(RingNames *names, const uint64_t *addresses, uint32_t depth, int64_t time_ns);

/** Call it often. It asks for a rundown if one is needed and, unless `urgent`, affordable. */
void ring_names_tend(RingNames *names, bool urgent);

/** Whether names are on their way. */
bool ring_names_are_pending(const RingNames *names);

/** Names the cut's stacks so far, by the code that lay at their addresses at `time_ns`. */
void ring_names_write(RingNames *names, RuntimeCut *cut, int64_t time_ns);

/** Adds a warning if methods may be missing. */
void ring_names_warn(RingNames *names, RuntimeCut *cut);
