#include "collector/policy/rotation.h"
#include "lib/base/json_sum.h"
#include "tests/unit/check.h"

static json_t *fleet_of(int count)
{
    json_t *targets = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(
            targets, json_pack("{so si}", "host", json_sprintf("web-%d", i / 3), "pid", i));
    return targets;
}

static void take_and_count(const json_t *targets, size_t count, int64_t *position)
{
    g_autoptr(json_t) taken = rotation_take(targets, count, position);
    assert_int_equal(json_array_size(taken), MIN(count, json_array_size(targets)));
    size_t index;
    json_t *target;
    json_array_foreach (taken, index, target)
        json_add(target, "turns", 1);
}

static void assert_turns_are_even(const json_t *targets, size_t first, size_t end)
{
    int64_t least = INT64_MAX, most = 0;
    for (size_t i = first; i < end; i++) {
        least = MIN(least, json_get_integer(json_array_get(targets, i), "turns"));
        most = MAX(most, json_get_integer(json_array_get(targets, i), "turns"));
    }
    assert_in_range(most - least, 0, 1);
}

static void test_nobody_goes_twice_before_all_have_gone(void **state)
{
    for (size_t count = 1; count <= 12; count++) {
        g_autoptr(json_t) targets = fleet_of(10);
        int64_t position = 0;
        for (int run = 0; run < 30; run++) {
            take_and_count(targets, count, &position);
            assert_turns_are_even(targets, 0, 10);
        }
    }
}

static void test_those_who_stay_keep_their_turns_while_others_come_and_go(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(json_t) targets = fleet_of(20);
    int64_t position = 0;
    for (int run = 0; run < 200; run++) {
        json_object_set_new(json_array_get(targets, g_rand_int_range(random, 10, 20)), "pid",
                            json_integer(100 + run));
        take_and_count(targets, 3, &position);
        assert_turns_are_even(targets, 0, 10);
    }
    assert_in_range(json_get_integer(json_array_get(targets, 0), "turns"), 25, 35);
}

static void test_a_troubled_target_only_fills_a_free_place(void **state)
{
    g_autoptr(json_t) targets = fleet_of(4);
    json_t *troubled = json_array_get(targets, 0);
    json_object_set_new(troubled, "error", json_string("no diagnostics socket"));
    int64_t position = 0;
    for (int run = 0; run < 6; run++)
        take_and_count(targets, 2, &position);
    assert_int_equal(json_get_integer(troubled, "turns"), 0);
    assert_turns_are_even(targets, 1, 4);
    take_and_count(targets, 4, &position);
    assert_int_equal(json_get_integer(troubled, "turns"), 1);
}

static void test_each_start_has_a_slice_of_the_window_to_itself(void **state)
{
    g_random_set_seed(1);
    g_autoptr(json_t) targets = fleet_of(30);
    rotation_spread(targets, 30000);
    uint64_t seconds = 0;
    for (size_t i = 0; i < 30; i++)
        seconds |= UINT64_C(1) << (json_get_integer(json_array_get(targets, i), "delay_ms") / 1000);
    assert_int_equal(seconds, (1 << 30) - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_nobody_goes_twice_before_all_have_gone),
        cmocka_unit_test(test_those_who_stay_keep_their_turns_while_others_come_and_go),
        cmocka_unit_test(test_a_troubled_target_only_fills_a_free_place),
        cmocka_unit_test(test_each_start_has_a_slice_of_the_window_to_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
