/* The room that each generation takes, and the holes in it. Only a dump knows them. */
#pragma once

#include "lib/base/json.h"

enum { HEAP_SPACE_COUNT = 5 };

typedef struct {
    double bytes, free_bytes, largest_free_bytes;
} HeapSpace;

/** By generation, as --generation takes them; ends with NULL. */
extern const char *const heap_space_names[];

/** They travel among an origin's figures, so that a .gcdump and history keep them. */
void heap_spaces_to_figures(const HeapSpace spaces[HEAP_SPACE_COUNT], json_t *figures);

/** False when the figures have none. */
bool heap_spaces_from_figures(const json_t *figures, HeapSpace ret[HEAP_SPACE_COUNT]);
