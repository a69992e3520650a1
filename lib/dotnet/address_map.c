/*
 * The index is a segment tree whose leaves are the gaps between the ranges' edges. Each node lists,
 * in time order, the sightings that cover all of it, so a lookup is a few binary searches however
 * often the address was reused.
 */
#include "lib/dotnet/address_map.h"

#include <stdlib.h>

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

void address_map_add(AddressMap *map, Sighting sighting)
{
    g_assert(!map->edges);
    if (sighting.start >= sighting.end)
        return;
    if (!map->sightings)
        map->sightings = g_array_new(false, false, sizeof(Sighting));
    g_array_append_val(map->sightings, sighting);
}

static const Sighting *sighting_at(const AddressMap *map, uint32_t index)
{
    return &g_array_index(map->sightings, Sighting, index);
}

static int by_time(const void *left, const void *right)
{
    const Sighting *a = left, *b = right;
    return COMPARE(a->time_ns, b->time_ns) ?: COMPARE(a->start, b->start);
}

static int by_address(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static void collect_edges(AddressMap *map)
{
    size_t count = (size_t)map->sightings->len * 2;
    map->edges = g_new(uint64_t, count);
    for (size_t i = 0; i < count; i++)
        map->edges[i] = i % 2 ? sighting_at(map, i / 2)->end : sighting_at(map, i / 2)->start;
    qsort(map->edges, count, sizeof(uint64_t), by_address);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || map->edges[i] != map->edges[map->edge_count - 1])
            map->edges[map->edge_count++] = map->edges[i];
}

/* The leaf that starts at the last edge not above `address`, which must not be below them all. */
static uint32_t leaf_of(const AddressMap *map, uint64_t address)
{
    uint32_t low = 0, high = map->edge_count;
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        *(map->edges[middle] <= address ? &low : &high) = middle;
    }
    return map->edge_count + low;
}

/* Counts while there is no room for members yet; then fills each node from its end. */
static void enter(AddressMap *map, uint32_t node, uint32_t index)
{
    if (map->members)
        map->members[--map->node_starts[node]] = index;
    else
        map->node_starts[node]++;
}

static void enter_all(AddressMap *map)
{
    for (uint32_t i = map->sightings->len; i-- > 0;) {
        uint32_t low = leaf_of(map, sighting_at(map, i)->start);
        uint32_t high = leaf_of(map, sighting_at(map, i)->end);
        for (; low < high; low /= 2, high /= 2) {
            if (low % 2)
                enter(map, low++, i);
            if (high % 2)
                enter(map, --high, i);
        }
    }
}

static void build_index(AddressMap *map)
{
    g_array_sort(map->sightings, by_time);
    collect_edges(map);
    uint32_t nodes = map->edge_count * 2;
    map->node_starts = g_new0(uint32_t, nodes + 1);
    enter_all(map);
    for (uint32_t node = 1; node <= nodes; node++)
        map->node_starts[node] += map->node_starts[node - 1];
    map->members = g_new(uint32_t, map->node_starts[nodes]);
    enter_all(map);
}

typedef struct {
    const Sighting *before, *after;
} Neighbours;

static void search_node(const AddressMap *map, uint32_t node, int64_t time_ns, Neighbours *nearest)
{
    uint32_t first = map->node_starts[node], end = map->node_starts[node + 1];
    uint32_t low = first, high = end;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (sighting_at(map, map->members[middle])->time_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    const Sighting *before = low > first ? sighting_at(map, map->members[low - 1]) : NULL;
    const Sighting *after = low < end ? sighting_at(map, map->members[low]) : NULL;
    if (before && (!nearest->before || before > nearest->before))
        nearest->before = before;
    if (after && (!nearest->after || after < nearest->after))
        nearest->after = after;
}

uint32_t address_map_find(AddressMap *map, uint64_t address, int64_t time_ns, Period *valid)
{
    if (!map->sightings)
        return 0;
    if (!map->edges)
        build_index(map);
    if (address < map->edges[0])
        return 0;

    Neighbours nearest = {0};
    for (uint32_t node = leaf_of(map, address); node > 0; node /= 2)
        search_node(map, node, time_ns, &nearest);
    const Sighting *before = nearest.before, *after = nearest.after;
    period_narrow(
        valid, (Period){before ? before->time_ns : INT64_MIN, after ? after->time_ns : INT64_MAX});

    if (!before || before->kind == SEEN_UNLOADED)
        return after ? after->value : 0;
    if (!after || before->kind == SEEN_LOADED || after->kind == SEEN_LOADED ||
        before->value == after->value)
        return before->value;

    /* Two rundowns disagree, and no event says when the address changed hands. */
    int64_t middle_ns = before->time_ns / 2 + after->time_ns / 2;
    bool early = time_ns < middle_ns;
    period_narrow(valid, early ? (Period){INT64_MIN, middle_ns} : (Period){middle_ns, INT64_MAX});
    return early ? before->value : after->value;
}

void address_map_clear(AddressMap *map)
{
    if (map->sightings)
        g_array_unref(map->sightings);
    g_free(map->edges);
    g_free(map->node_starts);
    g_free(map->members);
    *map = (AddressMap){0};
}
