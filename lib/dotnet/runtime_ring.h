/*
 * Keeps the latest part of a runtime's nettrace stream in a ring (event_ring.h), together with the
 * agent's readings, for runtime_cut.h to write. Times are on the agent's clock. Not thread-safe.
 */
#pragma once

#include "lib/dotnet/event_ring.h"

/* The tags of its types. */
typedef enum {
    KEPT_EVENT,          /* the runtime's; its definition is its metadata record without the id */
    KEPT_SEQUENCE_POINT, /* no earlier event is later, and no later one earlier */
    KEPT_SILENCE,        /* the stream has reached this time without an event */
    KEPT_LOSS,           /* a uint64_t counts events */
    KEPT_POLL,           /* a uint64_t of the process's CPU time, after a KeptThread for each */
    KEPT_COUNTERS,       /* the uint64_t of AGENT_PROC_COUNTER_FIELDS */
    KEPT_DEBUG_OUTPUT,   /* text, with its NUL */
    KEPT_WARNING,        /* likewise */
    KEPT_COUNT,
} KeptTag;

typedef struct __attribute__((packed)) {
    uint32_t id;
    uint64_t cpu_ns;
    char name[16];
} KeptThread;

typedef struct {
    /** Asked once: what to add to the stream's times to have the agent's. */
    int64_t (*clock_offset)(void *context, const TraceHeader *header);
    /** Sees each stack as it comes, unless it has come lately. May be NULL. */
    void (*see_stack)(void *context, const uint64_t *addresses, uint32_t depth, int64_t time_ns);
    void *context;
} StreamOwner;

typedef struct RuntimeRing RuntimeRing;

/** Borrows `ring`. */
RuntimeRing *runtime_ring_new(EventRing *ring, StreamOwner owner);
void runtime_ring_free(RuntimeRing *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RuntimeRing, runtime_ring_free)

/** Takes the next bytes of the stream, and tells whether its end tag has come. */
Error *runtime_ring_feed(RuntimeRing *self, const void *data, size_t size, bool *ret_ended);

/** The stream's header, or NULL until it has come. */
const TraceHeader *runtime_ring_header(const RuntimeRing *self);

/** No event older than this is still to come. */
int64_t runtime_ring_reached_ns(const RuntimeRing *self);

/** Says so for a stream that is silent. */
void runtime_ring_catch_up(RuntimeRing *self, int64_t time_ns);

/* The agent's events. A cut may begin with any poll, so each must list every thread. */
void runtime_ring_add_thread_cpu(RuntimeRing *self, uint32_t thread_id, uint64_t cpu_ns,
                                 const char *name);
void runtime_ring_end_poll(RuntimeRing *self, int64_t time_ns, uint64_t process_cpu_ns);
void runtime_ring_add_proc_counters(RuntimeRing *self, int64_t time_ns, const uint64_t *values);
void runtime_ring_add_debug_output(RuntimeRing *self, int64_t time_ns, const char *text);
