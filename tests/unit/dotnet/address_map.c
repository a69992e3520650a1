#include "lib/dotnet/address_map.h"

#include "tests/unit/check.h"

static uint32_t find(AddressMap *map, uint64_t address, int64_t time_ns)
{
    return address_map_find(map, address, time_ns, &ALL_TIME);
}

static void test_a_reused_address_is_named_by_time(void **state)
{
    g_auto(AddressMap) map = {0};
    address_map_add(&map, (Sighting){110, 130, 30, 2, SEEN_LOADED});
    address_map_add(&map, (Sighting){100, 120, 20, 1, SEEN_UNLOADED});
    address_map_add(&map, (Sighting){110, 130, 40, 2, SEEN_UNLOADED});
    assert_int_equal(find(&map, 115, 5), 1);
    assert_int_equal(find(&map, 115, 35), 2);
    assert_int_equal(find(&map, 105, 35), 0);
    assert_int_equal(find(&map, 115, 45), 0);
    assert_int_equal(find(&map, 99, 5), 0);
    assert_int_equal(find(&map, 130, 35), 0);
}

static void test_between_rundowns_that_disagree_the_nearer_wins(void **state)
{
    g_auto(AddressMap) map = {0};
    address_map_add(&map, (Sighting){100, 120, 0, 1, SEEN_PRESENT});
    address_map_add(&map, (Sighting){100, 120, 100, 2, SEEN_PRESENT});
    Period valid = ALL_TIME;
    assert_int_equal(address_map_find(&map, 100, 49, &valid), 1);
    assert_int_equal(valid.until_ns, 50);
    assert_int_equal(find(&map, 100, 50), 2);
    assert_int_equal(find(&map, 100, 500), 2);
}

static void test_overlapping_loads_agree_with_a_plain_search(void **state)
{
    enum { COUNT = 300, SPACE = 1000 };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_auto(AddressMap) map = {0};
    Sighting loads[COUNT];
    for (uint32_t i = 0; i < COUNT; i++) {
        uint64_t start = g_rand_int_range(random, 0, SPACE);
        loads[i] = (Sighting){start, start + g_rand_int_range(random, 1, 80), i, i + 1};
        address_map_add(&map, loads[i]);
    }
    for (uint64_t address = 0; address < SPACE + 100; address++) {
        int64_t time_ns = g_rand_int_range(random, 0, COUNT);
        uint32_t wanted = 0;
        for (uint32_t i = 0; i < COUNT; i++)
            if (loads[i].start <= address && address < loads[i].end && (i <= time_ns || !wanted))
                wanted = loads[i].value;
        assert_int_equal(find(&map, address, time_ns), wanted);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_reused_address_is_named_by_time),
        cmocka_unit_test(test_between_rundowns_that_disagree_the_nearer_wins),
        cmocka_unit_test(test_overlapping_loads_agree_with_a_plain_search),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
