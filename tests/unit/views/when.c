#include "lib/profile/when.h"

#include "tests/unit/views/parts.h"

#define START_US INT64_C(1780000000000000)

/* A part that lasts `seconds`, from `offset_s` after START_US. With times, its range is known. */
static Profile *add_capture(Parts *parts, int offset_s, int seconds, bool with_times)
{
    Profile *part = parts_add(parts, NULL);
    profile_add_metric(part, METRIC_TIME, UNIT_NANOSECONDS);
    part->origin.started_at_us = START_US + (int64_t)offset_s * G_USEC_PER_SEC;
    part->origin.duration_ns = seconds * NS_PER_S;
    if (with_times)
        profile_set_range(part, 0, seconds * NS_PER_S);
    return part;
}

static void add_run(Profile *part, const char *frames, double start_s, double seconds)
{
    double values[] = {1, seconds * NS_PER_S};
    int64_t time_ns = part->range_start_ns == NO_TIME ? NO_TIME : (int64_t)(start_s * NS_PER_S);
    profile_add(part, &(Sample){part_stack(part, frames), 0, false, time_ns, values[1], values});
}

static char *when_of(Parts *parts, const char *command, const char *name)
{
    g_autoptr(json_t) report = run_view(command, parts);
    return g_strdup(json_get_text_or(row_named(report, name), "when", "left out"));
}

static void test_characters_follow_perfview(void **state)
{
    static const double shares[] = {0,   0.0005, 0.005, 0.05,  0.1,  0.99,  1,
                                    2.0, 3.49,   3.5,   -0.05, -1.0, -2.49, -2.5};
    char text[G_N_ELEMENTS(shares) + 1] = "";
    for (size_t i = 0; i < G_N_ELEMENTS(shares); i++)
        text[i] = when_character(shares[i]);
    assert_string_equal(text, "_.o019AKY*aky@");
}

static void test_time_is_spread_and_measured_in_cores(void **state)
{
    g_autoptr(Parts) parts = parts_new();
    Profile *part = add_capture(parts, 0, 32, true);
    add_run(part, "Main;A;B;A", 0.5, 3.5);
    add_run(part, "Main;C", 3, 1);
    add_run(part, "Main;A", 30, 0.25);
    assert_text(when_of(parts, "top", "A"), "5AAA__________________________2_");
    assert_text(when_of(parts, "top", "Main"), "5AAK__________________________2_");
    assert_text(when_of(parts, "top --fold-percent 30", "A"), "5AAA__________________________2_");

    g_autoptr(json_t) report = run_view("top --sort last", parts);
    assert_text(describe(report, "rows", "first_ms", "last_ms"),
                "A=500/30000 Main=500/30000 C=3000/3000 B=500/500");
}

static void test_other_metrics_are_measured_against_the_fullest_bucket(void **state)
{
    g_autoptr(Parts) parts = parts_new();
    Profile *part = parts_add(parts, NULL);
    profile_set_range(part, 0, 3200);
    profile_add(part, &(Sample){part_stack(part, "A"), .time_ns = 0, .values = &(double){20}});
    profile_add(part, &(Sample){part_stack(part, "A"), .time_ns = 3200, .values = &(double){3}});
    assert_text(when_of(parts, "top", "A"), "K______________________________3");
}

static void test_parts_are_placed_by_their_start_with_gaps_between(void **state)
{
    g_autoptr(Parts) parts = parts_new();
    add_run(add_capture(parts, 24, 8, true), "Late", 2, 4);
    add_run(add_capture(parts, 0, 8, true), "Early", 0, 8);
    assert_text(when_of(parts, "top", "Early"), "AAAAAAAA                ________");
    g_autoptr(json_t) report = run_view("top --sort first", parts);
    assert_text(describe(report, "rows", "first_ms", NULL), "Early=0 Late=26000");

    ((Profile *)parts->pdata[0])->origin.started_at_us = 0;
    assert_text(when_of(parts, "top", "Early"), "left out");
}

static void test_history_has_when_only_where_captures_fit_a_bucket(void **state)
{
    g_autoptr(Parts) parts = parts_new();
    add_run(add_capture(parts, 0, 10, false), "A", 0, 5);
    assert_text(when_of(parts, "top", "A"), "left out");
    add_run(add_capture(parts, 100, 10, false), "A", 0, 20);
    assert_text(when_of(parts, "top", "A"), "left out");
    add_run(add_capture(parts, 1270, 10, false), "B", 0, 1);
    assert_text(when_of(parts, "top", "A"), "5 K                            _");

    g_autoptr(json_t) report = run_view("top", parts);
    assert_null(json_object_get(row_named(report, "A"), "first_ms"));
}

static void test_the_order_of_parts_does_not_move_when(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    g_autoptr(Parts) parts = parts_new();
    for (int i = 0; i < 100; i++)
        add_run(add_capture(parts, g_rand_int_range(random, 0, 5000), 15, i % 2), "A", 0,
                g_rand_double_range(random, 1, 15));
    g_autofree char *expected = when_of(parts, "top", "A");
    assert_int_equal(strlen(expected), WHEN_BUCKETS);
    for (int round = 0; round < 20; round++) {
        for (int i = parts->len; i > 1; i--)
            g_ptr_array_add(parts, g_ptr_array_steal_index(parts, g_rand_int_range(random, 0, i)));
        assert_text(when_of(parts, "top", "A"), expected);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_characters_follow_perfview),
        cmocka_unit_test(test_time_is_spread_and_measured_in_cores),
        cmocka_unit_test(test_other_metrics_are_measured_against_the_fullest_bucket),
        cmocka_unit_test(test_parts_are_placed_by_their_start_with_gaps_between),
        cmocka_unit_test(test_history_has_when_only_where_captures_fit_a_bucket),
        cmocka_unit_test(test_the_order_of_parts_does_not_move_when),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
