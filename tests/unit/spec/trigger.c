#include "tests/unit/spec/specs.h"

static void test_defaults(void **state)
{
    g_autoptr(CaptureSpec) stop = NULL, start = NULL, heap = NULL;
    assert_ok(parse_spec("cpu --stop-on cpu>80%", &stop));
    assert_int_equal(stop->trigger.sustained_ms, 3000);
    assert_int_equal(stop->trigger.after_ms, 5000);
    assert_int_equal(stop->trigger.count, 1);
    assert_int_equal(stop->before_ms, 30000);
    assert_int_equal(stop->duration_ms, 86400000);
    assert_true(stop->ring_bytes > 0);

    assert_ok(parse_spec("cpu --start-on cpu>80% --duration 7d", &start));
    assert_int_equal(start->ring_bytes, 0);

    assert_ok(parse_spec("heap --stop-on rss>2G", &heap));
    assert_int_equal(heap->ring_bytes, 0);
    assert_int_equal(heap->trigger.after_ms, 0);
    assert_int_equal(heap->trigger.cooldown_ms, 60000);
}

static void test_settings_read_back(void **state)
{
    static const char *const commands[] = {
        "gc --stop-on exception:a,b --stop-on gen2-gc --start-on rss>1G --count 3 --cooldown 90s",
        "cpu --start-on cpu>80% --sustained 0 --after 1m",
        "dump --start-on rss>1G --duration 2h",
        "heap",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        g_autoptr(CaptureSpec) spec = NULL, again = NULL;
        assert_ok(parse_spec(commands[i], &spec));
        g_autoptr(json_t) settings = spec_settings(spec);
        again = spec_as_received(spec);
        g_autoptr(json_t) same = spec_settings(again);
        assert_true(json_equal(settings, same));
        assert_int_equal(again->duration_ms, spec->duration_ms);
        assert_int_equal(again->trigger.cooldown_ms, spec->trigger.cooldown_ms);
        if (i == 0)
            assert_text(settings_word_conditions(same),
                        "rss>1G, and then exception:a,b or gen2-gc");
    }
}

static void test_what_cannot_work_is_refused(void **state)
{
    static const char *const cases[][2] = {
        {"cpu --after 1s", "--after needs a condition"},
        {"cpu --stop-on cpu>>", "cpu>>"},
        {"cpu --stop-on gen2-gc --count 0", "from 1 to 1000"},
        {"cpu --stop-on gen2-gc --after 11m", "at most 10m"},
        {"cpu --stop-on gen2-gc --cooldown 31d", "at most 30d"},
        {"cpu --stop-on gen2-gc --manual", "--manual takes no --stop-on"},
        {"cpu --stop-on cpu>1% --host-wide", "--host-wide"},
        {"cpu --start-on gen2-gc --after 0", "would record nothing"},
        {"cpu --start-on exit!=0", "no process left to record"},
        {"dump --stop-on crash", "no process left to pause"},
        {"heap --duration 1m", "takes no --duration"},
        {"native --malloc --start-on rss>1G", "cannot wait"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(CaptureSpec) spec = NULL;
        assert_error(parse_spec(cases[i][0], &spec), ERROR_MISUSE, cases[i][1]);
    }
}

static void test_a_cause_in_words(void **state)
{
    static const char *const cases[][2] = {
        {"{\"condition\":\"snapshot\"}", "snapshot"},
        {"{\"condition\":\"c\",\"value\":97.5,\"unit\":\"%\"}", "c (97.5%)"},
        {"{\"condition\":\"c\",\"value\":312,\"unit\":\"ms\"}", "c (312 ms)"},
        {"{\"condition\":\"c\",\"value\":1572864,\"unit\":\"bytes\"}", "c (1.5 MiB)"},
        {"{\"condition\":\"c\",\"value\":3,\"message\":\"GET /a\",\"path\":\"/a\"}", "c (GET /a)"},
        {"{\"condition\":\"c\",\"message\":\"oops\",\"path\":\"/a.log\"}", "c (/a.log: oops)"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(json_t) trigger = json_loads(cases[i][0], 0, NULL);
        assert_text(trigger_word_cause(trigger), cases[i][1]);
    }
    assert_null(trigger_word_cause(NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_defaults),
        cmocka_unit_test(test_settings_read_back),
        cmocka_unit_test(test_what_cannot_work_is_refused),
        cmocka_unit_test(test_a_cause_in_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
