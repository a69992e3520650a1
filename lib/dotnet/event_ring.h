/*
 * The latest events of a capture, in a bounded amount of memory, and their way into a cut. The ring
 * knows no file format: runtime_ring.h and universal_ring.h fill it and write its cuts. Times are
 * nanoseconds on one clock. Events keep the order in which they came. Not thread-safe.
 */
#pragma once

#include "lib/dotnet/universal.h"

/* What a cut does with the events of a type. */
typedef enum {
    RING_EVENT,    /* takes those within its window */
    RING_READING,  /* the same; they are the agent's own, and run ahead of the others */
    RING_LATE,     /* also takes those after its window, as of the window's end */
    RING_STANDING, /* takes them all, since they name what others refer to; see event_ring_renew */
} RingRole;

typedef struct {
    RingRole role;
    int tag; /* the owner's, like the definition */
    GBytes *definition;
} RingType;

typedef struct {
    uint32_t pid, tid;
    uint32_t writer; /* the thread that wrote the event */
    char name[20];   /* padded with zeros */
} RingThread;

typedef struct {
    UniversalEvent event; /* with a type from event_ring_define, and no thread */
    RingThread thread;
    bool sorted;
    Cursor payload;
} RingEvent;

typedef struct EventRing EventRing;

/** It is filled from `since_ns` on. `before_ns` is the length of its windows, or 0 for no limit. */
EventRing *event_ring_new(uint64_t bytes, int64_t before_ns, int64_t since_ns);
void event_ring_free(EventRing *ring);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventRing, event_ring_free)

/** Equal types share an id, which counts from 1. It is 0 when there are too many. */
uint32_t event_ring_define(EventRing *ring, RingRole role, int tag, Cursor definition);

/** Copies the event, and drops old ones. Tells whether its stack has not come lately. */
bool event_ring_add(EventRing *ring, const RingEvent *event);

/** Adds an event that has only a payload. */
void event_ring_note(EventRing *ring, uint32_t type, int64_t time_ns, Cursor payload);

/** The latest time of any event so far. */
int64_t event_ring_latest_ns(const EventRing *ring);

/** From when on it lacks no event. */
int64_t event_ring_oldest_ns(const EventRing *ring);

/** What its events take, the standing ones included. */
uint64_t event_ring_bytes(const EventRing *ring);

/** Whether standing events have piled up so that it is time for event_ring_renew. */
bool event_ring_wants_renewal(const EventRing *ring);

/** Promises that later events need only those standing events which are added from now on. */
void event_ring_renew(EventRing *ring);

/** `event` is valid during the call, which must not add to the ring. */
typedef Error *RingHandler(void *context, const RingType *type, const RingEvent *event);

/**
 * Begins a cut with the window that leads up to `moment_ns`, and gives the window's start. One is
 * open at a time. No event is dropped before the handler has had it, which may so be called from
 * event_ring_add too. What a reader of the cut must know is appended to `warnings`.
 */
int64_t event_ring_open(EventRing *ring, int64_t moment_ns, RingHandler *handle, void *context,
                        json_t *warnings);

/** Ends the cut's window. No event so far may be later. */
void event_ring_end_window(EventRing *ring, int64_t end_ns);

/**
 * A sink for the cut's file that grants everything. Once `sink` would have refused, replaying
 * fails, and hands on only events that are late or standing, so that the file still gets its names.
 */
TraceSink event_ring_guard(EventRing *ring, TraceSink sink);

/** Says that all the cut's events have been added. */
void event_ring_complete(EventRing *ring);

/** Whether event_ring_replay has anything to do. */
bool event_ring_is_behind(const EventRing *ring);

/** Hands the cut some milliseconds' worth of events. Fails, from then on, when the handler has. */
Error *event_ring_replay(EventRing *ring);

/** Completes the cut, and hands it all that is left. Fails as event_ring_replay does. */
Error *event_ring_replay_rest(EventRing *ring);

void event_ring_close(EventRing *ring);
