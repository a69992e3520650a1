#include "tests/unit/spec/specs.h"

static void test_defaults(void **state)
{
    g_autoptr(CaptureSpec) spec = NULL;
    assert_ok(parse_spec("cpu", &spec));
    g_autoptr(json_t) settings = spec_settings(spec);
    assert_string_equal(spec->kind->name, "cpu");
    assert_int_equal(spec->duration_ms, 15000);
    assert_string_equal(json_get_text(settings, "engine"), "auto");
    assert_string_equal(json_get_text(settings, "buffer"), "256M");
}

static void test_settings_read_back(void **state)
{
    g_autoptr(CaptureSpec) spec = NULL, again = NULL;
    assert_ok(parse_spec("cpu --duration 1m30.25s", &spec));
    again = spec_as_received(spec);
    assert_int_equal(again->duration_ms, 90250);
    assert_int_equal(again->buffer_mib, spec->buffer_mib);
}

static void test_bad_values_are_refused(void **state)
{
    CaptureSpec *spec = NULL;
    g_autoptr(Options) none = options_new();
    assert_error(spec_parse(NULL, none, &spec), ERROR_MISUSE, "kind of capture is missing");
    assert_error(parse_spec("gpu", &spec), ERROR_MISUSE, "unknown capture kind 'gpu'");
    assert_error(parse_spec("cpu --duration 999ms", &spec), ERROR_MISUSE, "from 1s to 600s");
    assert_error(parse_spec("cpu --duration 601s", &spec), ERROR_MISUSE, "from 1s to 600s");
    assert_error(parse_spec("cpu --buffer 0", &spec), ERROR_MISUSE, "from 16M to 4096M");
    assert_error(parse_spec("cpu --buffer 4096G", &spec), ERROR_MISUSE, "from 16M to 4096M");
    assert_error(parse_spec("cpu --rate 0", &spec), ERROR_MISUSE, "--rate");
    assert_null(spec);
}

static void test_only_named_keywords_walk_the_heap(void **state)
{
    g_autoptr(CaptureSpec) usual = NULL, every = NULL;
    assert_ok(parse_spec("events --provider clr", &usual));
    assert_ok(parse_spec("events --provider clr:*", &every));
    assert_false(usual->walks_heap);
    assert_true(every->walks_heap);
}

static void test_settings_give_the_agent_the_same_providers(void **state)
{
    g_autoptr(CaptureSpec) spec = NULL, again = NULL;
    assert_ok(parse_spec("gc --provider clr:Contention:4 --provider *A:::k=\"a;b\"", &spec));
    again = spec_as_received(spec);
    assert_text(provider_list_format(again->providers),
                PROVIDER_RUNTIME ":0x4001:4,A:0xffffffffffffffff:5:k=\"a;b\"");
}

static void test_kinds_refuse_what_they_cannot_do(void **state)
{
    g_autoptr(CaptureSpec) spec = NULL;
    assert_error(parse_spec("events", &spec), ERROR_MISUSE, "needs a --provider");
    assert_error(parse_spec("alloc --all-allocations", &spec), ERROR_MISUSE, "needs a launch");
    assert_error(parse_spec("alloc --duration 1h", &spec), ERROR_MISUSE, "to 600s");
    assert_error(parse_spec("gc --duration 31d", &spec), ERROR_MISUSE, "to 30d");
    assert_error(parse_spec("gc --rate 5", &spec), ERROR_MISUSE, "takes no --rate");
    assert_error(parse_spec("counters --interval 1ms", &spec), ERROR_MISUSE, "from 100ms");
    assert_error(parse_spec("counters --counters a;b", &spec), ERROR_MISUSE, "is no name");
    assert_error(parse_spec("alloc --buffer 1M", &spec), ERROR_MISUSE, "from 16M");
    assert_error(parse_spec("gc --buffer 1023K", &spec), ERROR_MISUSE, "from 1M");
    assert_ok(parse_spec("gc --duration 30d --buffer 1M", &spec));
}

static void test_sessions_conflict_only_over_process_wide_settings(void **state)
{
    g_autoptr(CaptureSpec) one = NULL, same = NULL, slow = NULL, gc = NULL;
    assert_ok(parse_spec("counters", &one));
    assert_ok(parse_spec("counters --counters Mine", &same));
    assert_ok(parse_spec("counters --interval 5s", &slow));
    assert_ok(parse_spec("gc --interval 5s", &gc));
    assert_null(providers_conflict(one->providers->rows, same->providers->rows));
    assert_null(providers_conflict(one->providers->rows, gc->providers->rows));
    assert_string_equal(providers_conflict(one->providers->rows, slow->providers->rows),
                        "System.Runtime");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_defaults),
        cmocka_unit_test(test_settings_read_back),
        cmocka_unit_test(test_bad_values_are_refused),
        cmocka_unit_test(test_only_named_keywords_walk_the_heap),
        cmocka_unit_test(test_settings_give_the_agent_the_same_providers),
        cmocka_unit_test(test_kinds_refuse_what_they_cannot_do),
        cmocka_unit_test(test_sessions_conflict_only_over_process_wide_settings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
