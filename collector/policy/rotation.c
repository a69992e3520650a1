#include "collector/policy/rotation.h"

#include <string.h>
#include <xxhash.h>

typedef struct {
    json_t *target;
    bool troubled;
    int64_t place, distance;
} Turn;

/* Targets stand in a ring. By hash and not by name, so that a run does not land on one host. */
static int64_t place_of(const json_t *target)
{
    const char *host = json_get_text_or(target, "host", "");
    return (int64_t)(XXH3_64bits_withSeed(host, strlen(host), json_get_integer(target, "pid")) >>
                     1);
}

static int compare_turns(const void *a, const void *b)
{
    const Turn *left = a, *right = b;
    return left->troubled - right->troubled
               ?: (left->distance > right->distance) - (left->distance < right->distance);
}

json_t *rotation_take(const json_t *targets, size_t count, int64_t *position)
{
    g_autoptr(GArray) turns = g_array_new(false, false, sizeof(Turn));
    size_t index;
    json_t *target;
    json_array_foreach (targets, index, target) {
        int64_t place = place_of(target);
        Turn turn = {target, json_get_text(target, "error") != NULL, place,
                     (place - *position - 1) & INT64_MAX};
        g_array_append_val(turns, turn);
    }
    g_array_sort(turns, compare_turns);

    json_t *taken = json_array();
    for (size_t i = 0; i < MIN(count, turns->len); i++) {
        const Turn *turn = &g_array_index(turns, Turn, i);
        json_array_append(taken, turn->target);
        if (!turn->troubled)
            *position = turn->place;
    }
    return taken;
}

void rotation_spread(const json_t *targets, int64_t window_ms)
{
    size_t count = json_array_size(targets), first = g_random_int();
    for (size_t i = 0; i < count; i++) {
        double share = ((double)((first + i) % count) + g_random_double()) / (double)count;
        json_object_set_new(json_array_get(targets, i), "delay_ms",
                            json_integer((json_int_t)(share * (double)window_ms)));
    }
}
