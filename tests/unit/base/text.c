#include "lib/base/text.h"
#include "tests/unit/check.h"

static void test_terminal_controls_are_escaped(void **state)
{
    assert_text(text_printable("a\x1b[2J\n\xc2\x9b\xff é"), "a\\x1b[2J\\n\\u009b\\xff é");
}

static void test_slips_resemble_their_word(void **state)
{
    assert_true(text_resembles("tpo", "top"));
    assert_true(text_resembles("durat", "duration"));
    assert_false(text_resembles("get", "top"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_terminal_controls_are_escaped),
        cmocka_unit_test(test_slips_resemble_their_word),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
