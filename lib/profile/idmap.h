/* The hot interning table: 64-bit keys to non-zero 32-bit ids. Zeroed memory is an empty map. */
#pragma once

#include "lib/base/error.h"

typedef struct __attribute__((packed, aligned(4))) {
    uint64_t key;
    uint32_t id;
} IdSlot;

typedef struct {
    IdSlot *slots;
    size_t capacity, used;
    uint64_t seed;
} IdMap;

void idmap_grow(IdMap *map);

static inline IdSlot *idmap_probe(const IdMap *map, uint64_t key)
{
    __uint128_t product = (__uint128_t)(key ^ map->seed) * UINT64_C(0x9e3779b97f4a7c15);
    size_t at = (uint64_t)(product >> 64) ^ (uint64_t)product;
    for (;; at++) {
        IdSlot *slot = &map->slots[at & (map->capacity - 1)];
        if (slot->id == 0 || slot->key == key)
            return slot;
    }
}

/** The id stored for `key`, or 0. */
static inline uint32_t idmap_get(const IdMap *map, uint64_t key)
{
    return map->capacity ? idmap_probe(map, key)->id : 0;
}

/** The id stored for `key`; when there is none, stores `fresh_id` and returns that. */
static inline uint32_t idmap_intern(IdMap *map, uint64_t key, uint32_t fresh_id)
{
    if (G_UNLIKELY(map->used * 4 >= map->capacity * 3))
        idmap_grow(map);
    IdSlot *slot = idmap_probe(map, key);
    if (slot->id == 0) {
        *slot = (IdSlot){key, fresh_id};
        map->used++;
    }
    return slot->id;
}

static inline uint64_t idmap_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/** A number drawn once per process, so that no input can be built to collide in a hash table. */
uint64_t idmap_seed(void);

/** Empties the map and releases its memory. */
void idmap_clear(IdMap *map);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(IdMap, idmap_clear)
