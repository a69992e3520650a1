/*
 * Puts garbage collections together from the runtime's events, by GCStats' definitions. A pause
 * runs from the start of a suspension to the end of the restart. Only suspensions for the collector
 * count, so the sampler's do not, and a background collection has only its two short ones.
 */
#pragma once

#include "lib/dotnet/event_types.h"

#define GC_MEANINGS MEANINGS_FROM(MEANS_GC_START, MEANS_RESTART_END)

enum { GENERATIONS = 3 };
enum { GC_TYPE_BLOCKING, GC_TYPE_BACKGROUND };

typedef struct {
    int64_t start_ns, end_ns;
} Pause;

typedef struct {
    uint64_t pid;
    uint32_t number, generation, reason, type;
    int64_t start_ns, end_ns; /* of the collector's work */
    int64_t pause_ns;         /* in all */
    int64_t suspension_ns;    /* how much of that it took for the threads to stop */
    Pause pauses[2];          /* the first and the last */
    uint32_t pause_count;

    /* In bytes; NAN where the trace does not say. */
    double heap_before, heap_after, large_after, promoted;
    double allocated;      /* since the previous collection, if neither is a background one, and */
    int64_t allocating_ns; /* how long ago that was */

    bool complete; /* otherwise the trace ends in it, or lost its end */
} Collection;

typedef void CollectionHandler(const Collection *collection, void *context);

typedef struct GcLog GcLog;

GcLog *gc_log_new(CollectionHandler *handler, void *context);
void gc_log_free(GcLog *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GcLog, gc_log_free)

/** Takes events in order of time. One that is too short for its meaning is ignored. */
void gc_log_add(GcLog *log, const Event *event, uint32_t pointer_size);

/** Hands over the collections that are still under way. */
void gc_log_finish(GcLog *log);

const char *gc_reason_name(const Collection *collection);
bool gc_is_induced(const Collection *collection);

/** Whether a suspension with this reason is the collector's. */
static inline bool gc_suspends_for(uint32_t reason)
{
    enum { SUSPEND_FOR_GC = 1, SUSPEND_FOR_GC_PREPARATION = 6 };
    return reason == SUSPEND_FOR_GC || reason == SUSPEND_FOR_GC_PREPARATION;
}
