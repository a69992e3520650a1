/*
 * The events of a nettrace file of version 4, 5 or 6, in file order, each joined with its type,
 * thread and stack. File order is time order only within one capturing thread. Memory follows the
 * number of types and threads, and the stacks between two sequence points.
 */
#pragma once

#include "lib/dotnet/blocks.h"
#include "lib/dotnet/schema.h"

#define MAX_EVENT_TYPES 1000000
#define MAX_EVENT_TYPE_NAME_BYTES 1024
#define MAX_TRACE_THREADS 1000000
#define MAX_LIVE_STACK_BYTES (1 * GIB)       /* between two sequence points */
#define MAX_LIVE_STACKS 16000000             /* and as many label lists */
#define MAX_EVENT_TIME_NS (INT64_C(1) << 60) /* times are clamped to this, and its negative */

/* Each `memo` starts as 0 and is the handler's to keep what it has worked out. */

typedef struct {
    char *provider, *name; /* the runtime's own events have no name */
    uint32_t id;
    uint64_t count; /* of the events so far */
    uint32_t memo;

    /* For event_types.h. */
    GBytes *description; /* what follows the name in the definition */
    bool version_6;
    uint32_t known_plus_one;
    Field *fields;
} EventType;

void event_type_clear(EventType *type);

typedef struct {
    uint64_t pid, tid;
    char *name; /* or NULL */
    uint32_t sequence;
    uint32_t memo;
} TraceThread;

typedef struct {
    uint32_t offset, size; /* see events_addresses */
    uint32_t memo;
} TraceStack;

/* Valid during the handler's call. */
typedef struct {
    EventType *type;
    TraceThread *thread;         /* what the event is about */
    TraceThread *capture_thread; /* what wrote it */
    uint32_t stack_id;           /* see events_stack */
    int64_t time_ns;             /* from the start of the trace */
    Cursor payload;
    const uint8_t *activity, *related_activity; /* GUID_BYTES each, maybe all zero; or NULL */
} Event;

typedef struct {
    BlockFile file;
    GPtrArray *types; /* of EventType: every definition so far */
    uint64_t lost_events;

    /** If set, gets the handler's context at each sequence point, before stacks are forgotten. */
    Error *(*at_sequence_point)(void *context);

    /* Private. */
    GPtrArray *threads;
    GArray *stacks, *labels;
    GByteArray *block, *stack_bytes;
    struct EventIndexes *indexes;
} EventStream;

typedef Error *(*EventHandler)(const Event *event, void *context);

/** Reads the header. The input is borrowed. */
Error *events_open(const Input *input, EventStream **ret);

void events_free(EventStream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventStream, events_free)

/**
 * Calls `handler` for each event, up to the end or the cut (see file.cut_off). Without
 * `with_stacks`, stack blocks are not even read. Another run goes on from there, if the input has
 * grown.
 */
Error *events_run(EventStream *stream, bool with_stacks, EventHandler handler, void *context);

/** The event's stack, or NULL when it has none. */
TraceStack *events_stack(const EventStream *stream, const Event *event);

/** The stack's addresses, innermost first, each of file.header.pointer_size bytes. */
static inline Cursor events_addresses(const EventStream *stream, const TraceStack *stack)
{
    return cursor_over(stream->stack_bytes->data + stack->offset, stack->size, 0);
}

/** A length of time on the trace's clock. */
int64_t events_ticks_to_ns(const EventStream *stream, int64_t ticks);
