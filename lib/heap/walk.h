/*
 * Finds the runtime's walk of its heap among a trace's events, and proves it whole. A trace can
 * hold several walks, because every collection walks the heap while a snapshot is being asked for.
 */
#pragma once

#include "lib/dotnet/events.h"

typedef enum {
    WALK_OTHER,
    WALK_GC_START,
    WALK_GC_END,
    WALK_TYPES,
    WALK_ROOTS,
    WALK_WEAK_TABLE,
    WALK_NODES,
    WALK_EDGES,
    WALK_GENERATION_RANGE,
    WALK_STATICS,
    WALK_MODULE,
} WalkEvent;

/** Uses the type's memo. */
WalkEvent walk_event_of(EventType *type);

typedef struct {
    int64_t start_ns, end_ns; /* of its collection */
    int64_t first_node_ns;
    uint64_t nodes, edges;
} HeapWalk;

/** When events were dropped, the error says what buffer would have held them. */
Error *walk_find(const Input *trace, HeapWalk *ret);

static inline uint64_t walk_pointer(Cursor *in, const EventStream *stream)
{
    return stream->file.header.pointer_size == 4 ? cursor_u32(in) : cursor_u64(in);
}

/** Reads what starts a batch of nodes, edges or roots, and returns the number of its entries. */
static inline uint32_t walk_batch(Cursor *in, uint32_t *ret_index)
{
    *ret_index = cursor_u32(in);
    uint32_t count = cursor_u32(in);
    cursor_bytes(in, 2); /* the runtime's instance */
    return count;
}
