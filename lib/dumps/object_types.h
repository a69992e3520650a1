/* The types of a dump's objects. The library is asked once about each, and never about an object.
 */
#pragma once

#include "lib/dumps/dac.h"
#include "lib/heap/graph.h"
#include "lib/profile/idmap.h"

enum { MIN_OBJECT_BYTES = 24, WORD_BYTES = 8 };

/* The low bits of an object's pointer to its type are the collector's marks. */
#define TYPE_ADDRESS_MASK (~UINT64_C(7))

typedef struct {
    uint64_t address; /* of its method table */
    uint32_t base_size, element_size;
    bool is_free;
    uint64_t owner; /* what keeps a collectible type loaded, and so each of its objects refers to */

    /*
     * The runtime's description of where references are (gcdesc.h), in rising order of address and
     * without its last word, which is `runs`. That is negative for an array of structs.
     */
    int64_t runs;
    uint64_t *description;
} ObjectType;

typedef struct {
    const Dac *dac;
    HeapGraph *graph;
    GArray *types; /* of ObjectType, numbered as the graph's types are */
    IdMap numbers;
    SosKnownTypes known;
    uint32_t unnamed;
} ObjectTypes;

/** The graph must have no types yet. Clear `types` also after a failure. */
Error *object_types_init(ObjectTypes *types, const Dac *dac, HeapGraph *graph);
void object_types_clear(ObjectTypes *types);

/** Adds it to the graph, and gives its number; 0 when no type is at that address. */
uint32_t object_types_add(ObjectTypes *types, uint64_t address);

static inline uint32_t object_types_find(ObjectTypes *types, uint64_t address)
{
    return idmap_get(&types->numbers, address) ?: object_types_add(types, address);
}

static inline const ObjectType *object_type(const ObjectTypes *types, uint32_t number)
{
    return &g_array_index(types->types, ObjectType, number);
}
