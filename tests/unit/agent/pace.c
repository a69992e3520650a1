#include "agent/daemon/pace.h"
#include "tests/unit/check.h"

enum { AGENTS = 10000, SPREAD_S = 10 };

static void test_a_large_fleet_spreads_its_returns_and_uploads(void **state)
{
    Pb__Pace asked = PB__PACE__INIT;
    asked.return_ms = asked.upload_ms = SPREAD_S * 1000;
    unsigned returns[SPREAD_S] = {0}, uploads[SPREAD_S] = {0};
    g_random_set_seed(1);
    for (int i = 0; i < AGENTS; i++) {
        Pace pace = pace_begin();
        pace_obey(&pace, &asked);
        returns[pace_return_ms(&pace, 1, 0) / 1000]++;
        uploads[pace.lag_ms / 1000]++;
    }
    for (int second = 0; second < SPREAD_S; second++) {
        assert_in_range(returns[second], 850, 1150);
        assert_in_range(uploads[second], 850, 1150);
    }
}

static void test_without_a_pace_only_retry_after_holds_an_agent_back(void **state)
{
    Pace pace = pace_begin();
    pace_obey(&pace, NULL);
    assert_int_equal(pace.lag_ms, 0);
    assert_int_equal(pace.progress_ms, 500);
    assert_in_range(pace_return_ms(&pace, 1, 0), 125, 250);
    assert_int_equal(pace_return_ms(&pace, 1, 7000), 7000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_large_fleet_spreads_its_returns_and_uploads),
        cmocka_unit_test(test_without_a_pace_only_retry_after_holds_an_agent_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
