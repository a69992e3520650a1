#include "lib/views/fired.h"

#include "lib/base/units.h"
#include "tests/unit/check.h"

static json_t *parse(const char *text)
{
    g_autofree char *quoted = g_strdelimit(g_strdup(text), "'", '"');
    return json_loads(quoted, 0, NULL);
}

static void test_the_caret_stands_under_the_moment(void **state)
{
    static const struct {
        int offset_ms, bucket;
    } cases[] = {{1000, 0}, {2600, 16}, {4199, 31}, {4250, 31}, {950, 0}, {5000, -1}, {0, -1}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(json_t) report =
            parse("{'when': {'start_ms': 1000, 'end_ms': 4200}, 'rows': [{}]}");
        json_object_set_new(report, "trigger", json_pack("{si}", "offset_ms", cases[i].offset_ms));
        g_autoptr(json_t) marked = fired_add_caret(report, "rows");
        const json_t *last = json_array_get(json_object_get(marked, "rows"), 1);
        assert_int_equal(last ? (int)strcspn(json_get_text(last, "when"), "^") : -1,
                         cases[i].bucket);
        assert_int_equal(json_array_size(json_object_get(report, "rows")), 1);
    }
}

static void test_rows_get_their_distance_from_it(void **state)
{
    g_autoptr(json_t) report =
        parse("{'trigger': {'offset_ms': 500}, 'rows': [{'time_ms': 200}, {'time_ms': 900}, {}]}");
    g_autoptr(json_t) placed = fired_add_distances(report, "rows");
    g_autoptr(json_t) wanted = parse("[{'time_ms': 200, '" FIRED_DISTANCE "': -300}, "
                                     "{'time_ms': 900, '" FIRED_DISTANCE "': 400}, {}]");
    assert_true(json_equal(json_object_get(placed, "rows"), wanted));
}

static void test_a_file_can_say_only_so_much(void **state)
{
    Origin origin;
    origin_init(&origin);
    g_autoptr(json_t) said = parse("{'condition': 'c', 'at': '2026-03-01T12:00:00Z', 'value': [1], "
                                   "'path': '/a', 'other': 'x'}");
    g_autofree char *message = g_strnfill(100000, 'm');
    json_object_set_new(said, "message", json_string(message));
    origin_set_trigger(&origin, said);
    origin.started_at_us = time_from_rfc3339("2026-03-01T12:00:02.5Z");
    origin_date_trigger(&origin);
    assert_int_equal(strlen(json_get_text(origin.trigger, "message")), 1024);

    g_autoptr(json_t) shown = trigger_without_payload(origin.trigger);
    g_autoptr(json_t) wanted =
        parse("{'condition': 'c', 'at': '2026-03-01T12:00:00Z', 'offset_ms': -2500}");
    assert_true(json_equal(shown, wanted));
    origin_clear(&origin);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_caret_stands_under_the_moment),
        cmocka_unit_test(test_rows_get_their_distance_from_it),
        cmocka_unit_test(test_a_file_can_say_only_so_much),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
