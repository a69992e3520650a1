#include "lib/base/selector.h"
#include "tests/unit/check.h"

static bool selects_orders_on_web_3(const char *text)
{
    g_autoptr(json_t) labels = json_pack("{ssss}", "service", "orders", "host", "web-3");
    g_autoptr(Selector) selector = NULL;
    assert_ok(selector_parse(text, &selector));
    return selector_matches(selector, labels);
}

static void test_long_and_short_forms_agree(void **state)
{
    assert_true(selects_orders_on_web_3("{service=\"orders\",host=~\"web-.*\"}"));
    assert_true(selects_orders_on_web_3(" service = orders , host=~web-\\d{1,2},"));
    assert_true(selects_orders_on_web_3("{}"));
    assert_false(selects_orders_on_web_3("service=orders,host!=web-3"));
    assert_false(selects_orders_on_web_3("host!~'web.*'"));
}

static void test_expressions_match_the_whole_value(void **state)
{
    assert_false(selects_orders_on_web_3("host=~web"));
    assert_false(selects_orders_on_web_3("host=~db|eb-3"));
}

static void test_a_missing_label_is_empty(void **state)
{
    assert_true(selects_orders_on_web_3("pod=\"\",unit!=x"));
    assert_false(selects_orders_on_web_3("pod=~.+"));
}

static void test_mistakes_are_refused_with_their_position(void **state)
{
    Selector *selector;
    assert_error(selector_parse("", &selector), ERROR_MISUSE, "empty");
    assert_error(selector_parse("service=", &selector), ERROR_MISUSE,
                 "position 9: the value is empty");
    assert_error(selector_parse("orders", &selector), ERROR_MISUSE, "position 7: expected =");
    assert_error(selector_parse("a=1 b=2", &selector), ERROR_MISUSE, "with a comma");
    assert_error(selector_parse("{a=\"1}", &selector), ERROR_MISUSE, "never closed");
    assert_error(selector_parse("{a=1", &selector), ERROR_MISUSE, "expected '}'");
    assert_error(selector_parse("a=~\"x)|(y\"", &selector), ERROR_MISUSE, "position 4");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_long_and_short_forms_agree),
        cmocka_unit_test(test_expressions_match_the_whole_value),
        cmocka_unit_test(test_a_missing_label_is_empty),
        cmocka_unit_test(test_mistakes_are_refused_with_their_position),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
