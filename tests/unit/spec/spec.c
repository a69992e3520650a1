#include "lib/spec/spec.h"
#include "tests/unit/check.h"

static Error *parse(const char *kind, const char *name, const char *value, CaptureSpec **ret)
{
    g_autoptr(Options) options = options_new();
    if (name)
        TRY(options_add(options, OPTION_GROUPS(spec_options), name, value));
    return spec_parse(kind, options, ret);
}

static void test_defaults(void **state)
{
    g_autoptr(CaptureSpec) spec = NULL;
    assert_ok(parse("cpu", NULL, NULL, &spec));
    g_autoptr(json_t) settings = spec_settings(spec);
    assert_string_equal(spec->kind->name, "cpu");
    assert_int_equal(spec->duration_ms, 15000);
    assert_string_equal(json_get_text(settings, "engine"), "auto");
    assert_string_equal(json_get_text(settings, "buffer"), "256M");
}

static void test_settings_read_back(void **state)
{
    g_autoptr(CaptureSpec) spec = NULL, again = NULL;
    assert_ok(parse("cpu", "duration", "1m30.25s", &spec));
    g_autoptr(json_t) settings = spec_settings(spec);
    g_autoptr(Options) options = options_new();
    assert_ok(options_add_json(options, OPTION_GROUPS(spec_options), settings));
    assert_ok(spec_parse("cpu", options, &again));
    assert_int_equal(again->duration_ms, 90250);
    assert_int_equal(again->buffer_mib, spec->buffer_mib);
}

static void test_bad_values_are_refused(void **state)
{
    CaptureSpec *spec = NULL;
    assert_error(parse(NULL, NULL, NULL, &spec), ERROR_MISUSE, "kind of capture is missing");
    assert_error(parse("gpu", NULL, NULL, &spec), ERROR_MISUSE, "unknown capture kind 'gpu'");
    assert_error(parse("cpu", "duration", "999ms", &spec), ERROR_MISUSE, "from 1s to 600s");
    assert_error(parse("cpu", "duration", "601s", &spec), ERROR_MISUSE, "from 1s to 600s");
    assert_error(parse("cpu", "buffer", "0", &spec), ERROR_MISUSE, "from 16M to 4096M");
    assert_error(parse("cpu", "buffer", "4096G", &spec), ERROR_MISUSE, "from 16M to 4096M");
    assert_error(parse("cpu", "rate", "0", &spec), ERROR_MISUSE, "--rate");
    assert_null(spec);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_defaults),
        cmocka_unit_test(test_settings_read_back),
        cmocka_unit_test(test_bad_values_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
