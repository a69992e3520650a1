/*
 * What lay at an address at a given time. The runtime reuses addresses, and a trace gives only
 * glimpses of them, in any order: a load, an unload, or a rundown's word that something is there.
 * Add every sighting before the first lookup. Zeroed memory is an empty map.
 */
#pragma once

#include "lib/base/error.h"

typedef enum { SEEN_LOADED, SEEN_PRESENT, SEEN_UNLOADED } SightingKind;

typedef struct {
    uint64_t start, end; /* `end` is excluded */
    int64_t time_ns;
    uint32_t value; /* not 0 */
    SightingKind kind;
} Sighting;

/** The times for which an answer holds; `until_ns` is excluded. */
typedef struct {
    int64_t from_ns, until_ns;
} Period;

#define ALL_TIME ((Period){INT64_MIN, INT64_MAX})

static inline bool period_contains(Period period, int64_t time_ns)
{
    return period.from_ns <= time_ns && time_ns < period.until_ns;
}

static inline void period_narrow(Period *period, Period other)
{
    period->from_ns = MAX(period->from_ns, other.from_ns);
    period->until_ns = MIN(period->until_ns, other.until_ns);
}

/* Private. */
typedef struct {
    GArray *sightings;
    uint64_t *edges;
    uint32_t edge_count;
    uint32_t *node_starts, *members;
} AddressMap;

void address_map_add(AddressMap *map, Sighting sighting);

/** The value at `address`, or 0. Narrows `valid` to the times that have the same answer. */
uint32_t address_map_find(AddressMap *map, uint64_t address, int64_t time_ns, Period *valid);

void address_map_clear(AddressMap *map);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AddressMap, address_map_clear)
