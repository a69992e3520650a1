/*
 * Finds a node by its address. The runtime lists objects in rising runs, so the index only notes
 * where each page's runs lie among the nodes, and takes under a byte for each small object.
 */
#pragma once

#include "lib/heap/graph.h"
#include "lib/profile/idmap.h"

typedef struct {
    const HeapGraph *graph;
    IdMap pages;
    GArray *runs;
} AddressIndex;

/** Indexes the nodes that the graph has now. Fails when they overlap. Clear it also then. */
Error *address_index_init(AddressIndex *index, const HeapGraph *graph);
void address_index_clear(AddressIndex *index);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AddressIndex, address_index_clear)

/** NO_NODE when no object starts there. */
NodeId address_index_find(const AddressIndex *index, uint64_t address);
