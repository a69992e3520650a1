#include "lib/profile/idmap.h"

uint64_t idmap_seed(void)
{
    static gsize seed;
    if (g_once_init_enter(&seed)) /* NOLINT(bugprone-branch-clone) */
        g_once_init_leave(&seed, idmap_pair(g_random_int(), g_random_int()) | 1);
    return seed;
}

void idmap_grow(IdMap *map)
{
    IdMap larger = {
        .capacity = MAX(map->capacity * 2, 64), .used = map->used, .seed = idmap_seed()};
    larger.slots = g_new0(IdSlot, larger.capacity);
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].id)
            *idmap_probe(&larger, map->slots[i].key) = map->slots[i];
    g_free(map->slots);
    *map = larger;
}

void idmap_clear(IdMap *map)
{
    g_free(map->slots);
    *map = (IdMap){0};
}
