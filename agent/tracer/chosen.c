#include "agent/tracer/chosen.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Chosen *entries;
static uint32_t count, capacity;
static uint32_t *slots; /* twice the capacity; each is a position in `entries` plus 1, or 0 */

void chosen_lock(void)
{
    pthread_mutex_lock(&lock);
}

void chosen_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static uint32_t *find_slot(ModuleId module, Token token)
{
    uint64_t hash = (module * 31 + token) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    for (;; hash++) {
        uint32_t *slot = &slots[hash & (2 * capacity - 1)];
        if (!*slot || (entries[*slot - 1].module == module && entries[*slot - 1].token == token))
            return slot;
    }
}

static bool grow(void)
{
    uint32_t wanted = count ? 2 * count : 256;
    uint32_t *new_slots = calloc((size_t)2 * wanted, sizeof(*slots));
    Chosen *new_entries = new_slots ? calloc(wanted, sizeof(*entries)) : NULL;
    if (!new_entries) {
        free(new_slots);
        return false;
    }
    if (entries)
        memcpy(new_entries, entries, count * sizeof(*entries));
    free(entries);
    free(slots);
    slots = new_slots;
    entries = new_entries;
    capacity = wanted;
    for (uint32_t i = 0; i < count; i++)
        *find_slot(entries[i].module, entries[i].token) = i + 1;
    return true;
}

Chosen *chosen_find(ModuleId module, Token token)
{
    uint32_t number = count ? *find_slot(module, token) : 0;
    return number ? &entries[number - 1] : NULL;
}

Chosen *chosen_add(ModuleId module, Token token)
{
    Chosen *known = chosen_find(module, token);
    if (known || (count == capacity && !grow()))
        return known;
    entries[count] = (Chosen){module, token};
    *find_slot(module, token) = count + 1;
    return &entries[count++];
}

Chosen *chosen_all(uint32_t *ret_count)
{
    *ret_count = count;
    return entries;
}

void chosen_clear(void)
{
    for (uint32_t i = 0; i < count; i++)
        il_rewritten_clear(&entries[i].code);
    free(entries);
    free(slots);
    entries = NULL;
    slots = NULL;
    count = capacity = 0;
}

uint32_t chosen_counter(ModuleId module, Token token)
{
    chosen_lock();
    const Chosen *chosen = chosen_find(module, token);
    uint32_t counter = chosen ? chosen->counter : 0;
    chosen_unlock();
    return counter;
}
