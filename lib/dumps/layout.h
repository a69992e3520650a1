/* Where a dump's collector kept its objects: with regions or segments, one heap or several. */
#pragma once

#include "lib/dumps/dac.h"
#include "lib/heap/graph.h"

enum { MAX_HEAPS = 1024 };

typedef struct {
    uint64_t start, end;
} Span;

typedef struct {
    GArray *ranges; /* of HeapRange, by address, each from its first object; frozen ones too */
    GArray *gaps;   /* of Span, by address: what threads had been given, and had not yet used */
    GArray *queues; /* of Span: the pointers to objects that wait for their finalizers */
    bool is_server;
} GcLayout;

/** Fails for a dump without a heap, or of a collection. Clear the layout also then. */
Error *gc_layout_read(const Dac *dac, const GArray *threads, GcLayout *layout);
void gc_layout_clear(GcLayout *layout);
