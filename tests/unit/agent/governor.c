#include "agent/capture/governor.h"
#include "tests/unit/check.h"

enum { PERIODS = 1000 };

/* The mean share of the budget that is spent, when a period costs `fixed` and `each` a unit. */
static double simulate(Governor *governor, double fixed, double each, GRand *noise, int *ret_rests)
{
    double total = 0;
    *ret_rests = 0;
    for (int i = 0; i < PERIODS; i++) {
        bool rests = governor_rests(governor);
        double share =
            rests ? 0 : (fixed + each * governor->setting) * g_rand_double_range(noise, 0.5, 1.5);
        governor_account(governor, share);
        assert_in_range(governor->setting, governor->least, governor->most);
        total += share;
        *ret_rests += rests;
    }
    return total / PERIODS;
}

static void test_any_cost_stays_within_the_budget(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(19);
    for (int trial = 0; trial < 200; trial++) {
        Governor governor = governor_begin(19, 1, 19);
        int rests;
        double fixed = g_rand_double_range(random, 0, 3), each = g_rand_double(random);
        assert_true(simulate(&governor, fixed, each * each, random, &rests) < 1.03);
    }
}

static void test_the_rate_gives_way_before_any_period_is_left_out(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(19);
    Governor governor = governor_begin(99, 1, 99);
    int rests;
    assert_true(simulate(&governor, 0.1, 0.02, random, &rests) > 0.5);
    assert_true(rests < PERIODS / 50);
    assert_true(governor.setting < 99);

    simulate(&governor, 0.1, 0.001, random, &rests);
    assert_int_equal(governor.setting, 99);
}

static void test_a_rest_ends_even_if_resting_is_over_budget(void **state)
{
    Governor governor = governor_begin(19, 1, 19);
    governor_account(&governor, 5);
    assert_true(governor_rests(&governor));
    for (int i = 0; i < 20 && governor_rests(&governor); i++)
        governor_account(&governor, 2);
    assert_false(governor_rests(&governor));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_any_cost_stays_within_the_budget),
        cmocka_unit_test(test_the_rate_gives_way_before_any_period_is_left_out),
        cmocka_unit_test(test_a_rest_ends_even_if_resting_is_over_budget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
