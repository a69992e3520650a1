#include "collector/control/presence.h"
#include "tests/unit/check.h"

static int64_t seconds_until_confirmed(Presence *presence, int64_t from_s)
{
    int64_t now_s = from_s;
    while (!presence_confirm(presence, now_s * 1000))
        now_s++;
    return now_s - from_s;
}

static void test_a_stall_gives_agents_as_long_to_return_as_a_start(void **state)
{
    Presence presence = presence_begin(0);
    assert_int_equal(seconds_until_confirmed(&presence, 0), 31);
    assert_int_equal(seconds_until_confirmed(&presence, 36), 0);
    assert_int_equal(seconds_until_confirmed(&presence, 76), 31);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_stall_gives_agents_as_long_to_return_as_a_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
