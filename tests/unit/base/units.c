#include "lib/base/units.h"
#include "tests/unit/check.h"

static int64_t duration_of(const char *text)
{
    int64_t ns = -1;
    assert_ok(duration_parse(text, &ns));
    return ns;
}

static void test_durations_add_their_parts(void **state)
{
    assert_int_equal(duration_of("500ms"), 500 * NS_PER_MS);
    assert_int_equal(duration_of(" 1h 30m "), 5400 * NS_PER_S);
    assert_int_equal(duration_of("1.5s"), 1500 * NS_PER_MS);
    assert_int_equal(duration_of("0"), 0);
    assert_text(duration_format(duration_of("1d2h3m4.5s")), "1d2h3m4.5s");
}

static void test_a_bad_duration_names_the_position(void **state)
{
    int64_t ns;
    assert_error(duration_parse("15", &ns), ERROR_MISUSE, "position 3");
    assert_error(duration_parse("1h3x", &ns), ERROR_MISUSE, "position 4");
    assert_error(duration_parse("1M", &ns), ERROR_MISUSE, "position 2");
    assert_error(duration_parse("-5s", &ns), ERROR_MISUSE, "position 1");
    assert_error(duration_parse("", &ns), ERROR_MISUSE, "position 1");
    assert_error(duration_parse("999999999999d", &ns), ERROR_MISUSE, "100 years");
}

static void test_sizes_are_binary_unless_they_say_otherwise(void **state)
{
    uint64_t bytes = 0;
    assert_ok(size_parse("256M", &bytes));
    assert_int_equal(bytes, 256 * MIB);
    assert_ok(size_parse("2GiB", &bytes));
    assert_int_equal(bytes, 2 * GIB);
    assert_ok(size_parse("2 GB", &bytes));
    assert_int_equal(bytes, 2000000000);
    assert_error(size_parse("2,5G", &bytes), ERROR_MISUSE, "position 2");
}

static char *utc_of(const char *text)
{
    int64_t unix_us = 0;
    assert_ok(time_parse(text, INT64_C(86400000000), &unix_us));
    return time_format(unix_us);
}

static void test_times_are_local_unless_they_carry_a_zone(void **state)
{
    g_setenv("TZ", "EST5", true);
    assert_text(utc_of("2026-03-01"), "2026-03-01T05:00:00.000Z");
    assert_text(utc_of("2026-03-01 14:00"), "2026-03-01T19:00:00.000Z");
    assert_text(utc_of("2026-03-01T14:00:01.25+01:00"), "2026-03-01T13:00:01.250Z");
    assert_text(utc_of("now"), "1970-01-02T00:00:00.000Z");
    assert_text(utc_of("90m"), "1970-01-01T22:30:00.000Z");
    int64_t unix_us;
    assert_error(time_parse("01/02/2026", 0, &unix_us), ERROR_MISUSE, "is not a time");
    assert_error(time_parse("2026-02-30", 0, &unix_us), ERROR_MISUSE, "is not a time");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_durations_add_their_parts),
        cmocka_unit_test(test_a_bad_duration_names_the_position),
        cmocka_unit_test(test_sizes_are_binary_unless_they_say_otherwise),
        cmocka_unit_test(test_times_are_local_unless_they_carry_a_zone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
