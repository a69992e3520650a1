#include "lib/profile/pattern.h"

#include "tests/unit/check.h"

/* The expansion of `template`, or "no match". */
static char *apply(const char *text, const char *name, const char *template)
{
    g_autoptr(Pattern) pattern = NULL;
    PatternMatch match;
    assert_ok(pattern_compile(text, &pattern));
    assert_ok(pattern_match(pattern, name, &match));
    GString *out = g_string_new("no match");
    if (match.found)
        pattern_expand(template, name, &match, SIZE_MAX, out);
    return g_string_free(out, false);
}

static void test_wildcards_are_greedy_and_ignore_case(void **state)
{
    assert_text(apply("sort", "lib!QuickSort(int)", "$&"), "Sort");
    assert_text(apply("a*c", "xabcabcx", "$&"), "abcabc");
    assert_text(apply("%", "A.b_1?!rest", "$&"), "A.b_1?");
    assert_text(apply("ÉTÉ%", "un étés!", "$&"), "étés");
    assert_text(apply("^b", "ab", "$&"), "no match");
    assert_text(apply("x|^a|b", "ab", "$&"), "a");
    assert_text(apply("", "ab", "[$&]"), "[]");
}

static void test_everything_else_is_literal(void **state)
{
    assert_text(apply("$.([\\+?", "x$.([\\+?y", "$&"), "$.([\\+?");
    assert_text(apply("a.c", "abc", "$&"), "no match");
}

static void test_captures_nest_and_hold_alternatives(void **state)
{
    assert_text(apply("{%}!{{get|set}_%}(", "app!set_Name(string)", "$1 $2 $3 [$4] $$1 $"),
                "app set_Name set [] $1 $");
    assert_text(apply("{a}x|{b}", "ab", "[$1][$2]"), "[][b]");
    assert_text(apply("{a}{b}{c}{d}{e}{f}{g}{h}{i}{j}{k}", "abcdefghijk", "$9"), "i");
}

static void test_an_at_sign_starts_a_regular_expression(void **state)
{
    assert_text(apply("@(\\d+)\\)$", "Thread (42)", "$1 of $&"), "42 of 42)");
    assert_text(apply("@^b|C", "abc", "$&"), "c");
    assert_text(apply("@\\Qa.b", "xa.b", "$&"), "a.b");
}

static void test_a_bad_pattern_is_misuse_with_its_position(void **state)
{
    Pattern *pattern = NULL;
    assert_error(pattern_compile("é{a{b}", &pattern), ERROR_MISUSE,
                 "'{' without '}' at position 2");
    assert_error(pattern_compile("ab}", &pattern), ERROR_MISUSE, "'}' without '{' at position 3");
    assert_error(pattern_compile("a\xff", &pattern), ERROR_MISUSE, "invalid UTF-8 at position 2");
    assert_error(pattern_compile("@ab(c", &pattern), ERROR_MISUSE, "at char 4");
    g_autofree char *long_text = g_strnfill(MAX_PATTERN_BYTES + 1, 'a');
    assert_error(pattern_compile(long_text, &pattern), ERROR_MISUSE, "longer than 2048 bytes");
}

static void test_a_leading_any_run_copes_with_long_names(void **state)
{
    g_autofree char *name = g_strnfill(6000, 'o');
    assert_text(apply("@.*Foo", name, "$&"), "no match");
    assert_text(apply("@(.*)Foo", name, "$1"), "no match");
    assert_text(apply("@(.*)!", "one\ntwo!three", "$1"), "two");
}

static void test_no_pattern_runs_for_ever(void **state)
{
    g_autofree char *name = g_strnfill(20000, 'a');
    assert_text(apply("*a*a*a*a*a*a*a*a*a*a*a*a*b", name, "$&"), "no match");

    g_autoptr(Pattern) pattern = NULL;
    PatternMatch match;
    assert_ok(pattern_compile("@(a|aa)+\\d", &pattern));
    assert_error(pattern_match(pattern, name, &match), ERROR_MISUSE, "too many steps");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_wildcards_are_greedy_and_ignore_case),
        cmocka_unit_test(test_everything_else_is_literal),
        cmocka_unit_test(test_captures_nest_and_hold_alternatives),
        cmocka_unit_test(test_an_at_sign_starts_a_regular_expression),
        cmocka_unit_test(test_a_bad_pattern_is_misuse_with_its_position),
        cmocka_unit_test(test_a_leading_any_run_copes_with_long_names),
        cmocka_unit_test(test_no_pattern_runs_for_ever),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
