#include "lib/base/options.h"
#include "tests/unit/check.h"

static const OptionSpec known[] = {
    {"output", "FILE", "", 'o'},
    {"label", "K=V", "", .repeats = true},
    {"raw", NULL, ""},
    {0},
};

#define PARSE(options, ...)                                                                        \
    options_add_words(options, OPTION_GROUPS(known), (char *[]){__VA_ARGS__, NULL})

static void test_options_and_arguments_mix_in_any_order(void **state)
{
    g_autoptr(Options) options = options_new();
    assert_ok(PARSE(options, "-", "--label=a=1", "-o", "f", "--raw", "--label", "b=2", "--", "-x"));
    assert_string_equal(options_argument(options, 0), "-");
    assert_string_equal(options_argument(options, 1), "-x");

    g_autoptr(json_t) sent = options_to_json(options, OPTION_GROUPS(known));
    g_autoptr(Options) received = options_new();
    assert_ok(options_add_json(received, OPTION_GROUPS(known), sent));
    assert_string_equal(options_text(received, "output"), "f");
    assert_string_equal(options_nth(received, "label", 1), "b=2");
    assert_true(options_has(received, "raw"));
}

static void test_misuse_is_named(void **state)
{
    g_autoptr(Options) options = options_new();
    g_autoptr(Error) slip = PARSE(options, "--ouput", "f");
    assert_contains(slip->hint, "did you mean --output?");
    assert_error(PARSE(options, "--output"), ERROR_MISUSE, "needs a value");
    assert_error(PARSE(options, "-oa", "-ob"), ERROR_MISUSE, "more than once");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_options_and_arguments_mix_in_any_order),
        cmocka_unit_test(test_misuse_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
