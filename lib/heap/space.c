#include "lib/heap/space.h"

const char *const heap_space_names[] = {"0", "1", "2", "loh", "poh", NULL};

static const char *const figure_names[HEAP_SPACE_COUNT][3] = {
    {"gen0-bytes", "gen0-free", "gen0-largest-free"},
    {"gen1-bytes", "gen1-free", "gen1-largest-free"},
    {"gen2-bytes", "gen2-free", "gen2-largest-free"},
    {"loh-bytes", "loh-free", "loh-largest-free"},
    {"poh-bytes", "poh-free", "poh-largest-free"},
};

void heap_spaces_to_figures(const HeapSpace spaces[HEAP_SPACE_COUNT], json_t *figures)
{
    for (int i = 0; i < HEAP_SPACE_COUNT; i++) {
        json_object_set_new(figures, figure_names[i][0], json_amount(spaces[i].bytes));
        json_object_set_new(figures, figure_names[i][1], json_amount(spaces[i].free_bytes));
        json_object_set_new(figures, figure_names[i][2], json_amount(spaces[i].largest_free_bytes));
    }
}

bool heap_spaces_from_figures(const json_t *figures, HeapSpace ret[HEAP_SPACE_COUNT])
{
    for (int i = 0; i < HEAP_SPACE_COUNT; i++)
        ret[i] = (HeapSpace){json_get_number(figures, figure_names[i][0]),
                             json_get_number(figures, figure_names[i][1]),
                             json_get_number(figures, figure_names[i][2])};
    return json_object_get(figures, figure_names[0][1]);
}
