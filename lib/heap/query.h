/*
 * What a view can ask of a heap's objects, beyond its profile. The question is the member "heap" of
 * ReadOptions.query, and may have:
 *
 *   priority    rules for the spanning tree
 *   generation  0 to 4; large and pinned, both flags; address, as text. The profile then has only
 *               the objects that pass them all
 *   type        a name as a user types it
 *   instances   how many of the objects that retain most to list, of that type if there is one
 *   references  a flag: what refers to the type's objects, and what they refer to
 *
 * Origin.answer gets "heap": {type, instances[]{address, type, bytes, retained, generation},
 * referrers[] and referents[] of {type, count, bytes}}.
 */
#pragma once

#include "lib/heap/dominators.h"
#include "lib/profile/profile.h"

enum { MAX_INSTANCES = 100000 };

/** By node, whether it is an object that passes the filters. Release it with g_free. */
Error *heap_query_select(const json_t *query, const HeapGraph *graph, bool **ret);

typedef struct {
    const HeapGraph *graph;
    const Dominators *dominators;
    const bool *selected;
    const FrameTable *names;
    const FrameId *kinds; /* by type: its name in `names`, which has no modules */
} QueryScope;

json_t *heap_query_answer(const json_t *query, const QueryScope *scope);
