#include "tests/unit/views/parts.h"

#define NOON_US (INT64_C(1773576000) * G_USEC_PER_SEC)

static Profile *add_capture(Parts *parts, int minute, int seconds, const char *lines)
{
    Profile *part = parts_add(parts, NULL);
    part->origin.started_at_us = NOON_US + (int64_t)minute * 60 * G_USEC_PER_SEC;
    part->origin.duration_ns = seconds * NS_PER_S;
    part_add_lines(part, lines);
    return part;
}

static Parts *three_hours(void)
{
    Parts *parts = parts_new();
    add_capture(parts, 190, 10, "Main;SortKeys 100");
    add_capture(parts, 0, 10, "Main;Sort 20\nMain;Other 80")->origin.quality.kernel_cpu_ns = 5e9;
    add_capture(parts, 60, 10, "Main;Sort 20\nMain;Other 80");
    add_capture(parts, 70, 30, "Main;Sort 60\nMain;Other 240");
    return parts;
}

static char *points_of(Parts *parts, const char *options)
{
    g_autofree char *command = g_strconcat("trend --step 1h ", options, NULL);
    g_autoptr(json_t) report = run_view(command, parts);
    GString *text = g_string_new(NULL);
    size_t index;
    json_t *point;
    json_array_foreach (json_object_get(report, "points"), index, point)
        g_string_append_printf(text, "%s%.5s=%g", index ? " " : "",
                               json_get_text(point, "time") + 11, json_get_number(point, "value"));
    return g_string_free(text, false);
}

static void test_number_and_length_of_captures_do_not_matter_and_gaps_stay(void **state)
{
    g_autoptr(Parts) parts = three_hours();
    assert_text(points_of(parts, ""), "12:00=10 13:00=10 15:00=10");
    assert_text(points_of(parts, "--focus Sort"), "12:00=20 13:00=20 15:00=0");
    assert_text(points_of(parts, "--focus Sort --measure rate"), "12:00=2 13:00=2 15:00=0");
    assert_text(points_of(parts, "--measure cpu"), "12:00=50");
    add_capture(parts, 120, 10, "");
    assert_text(points_of(parts, "--focus keys"), "12:00=0 13:00=0 15:00=100");
}

static void test_what_cannot_be_known_is_said(void **state)
{
    g_autoptr(Parts) parts = three_hours();
    g_autoptr(Parts) undated = parts_of("Main 1");
    g_autoptr(json_t) report = NULL;
    assert_error(try_view("trend", NULL, undated, &report), ERROR_CONFLICT, "does not say when");
    assert_error(try_view("trend --focus Sor", NULL, parts, &report), ERROR_MISUSE, "2 names");
    assert_error(try_view("trend --step 0", NULL, parts, &report), ERROR_MISUSE, "at least 1s");
    assert_error(try_view("trend --measure share", NULL, parts, &report), ERROR_MISUSE, "--focus");
    add_capture(parts, 5, 0, "Main 300");
    assert_error(try_view("trend --measure rate", NULL, parts, &report), ERROR_CONFLICT, "length");
    assert_text(points_of(parts, ""), "12:00=200 13:00=200 15:00=100");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_number_and_length_of_captures_do_not_matter_and_gaps_stay),
        cmocka_unit_test(test_what_cannot_be_known_is_said),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
