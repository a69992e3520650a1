#include "collector/policy/versions.h"
#include "tests/unit/check.h"

/* Each word is VERSION:FIRST:LAST, with one digit for a time; 9 is recent. Gives "PREVIOUS NEWEST".
 */
static char *pick(const char *words)
{
    g_auto(GStrv) each = g_strsplit(words, " ", -1);
    g_autoptr(json_t) versions = json_array();
    for (char **word = each; *word; word++) {
        g_auto(GStrv) parts = g_strsplit(*word, ":", 3);
        json_array_append_new(versions,
                              json_pack("{ss? ss ss sb}", "version", *parts[0] ? parts[0] : NULL,
                                        "first_seen", parts[1], "until", parts[2], "recent",
                                        *parts[2] == '9'));
    }
    VersionPair pair = versions_pick(versions);
    return g_strjoin(" ", json_get_text_or(pair.previous, "version", "-"),
                     json_get_text_or(pair.newest, "version", "-"), NULL);
}

static void test_numbers_beat_the_order_of_first_sight(void **state)
{
    assert_text(pick("1.10.0:1:9 1.9.3:2:9"), "1.9.3 1.10.0");
    assert_text(pick("v2:1:9 v3:2:9 v1:3:9"), "v2 v3");
}

static void test_hashes_and_equal_numbers_go_by_first_sight(void **state)
{
    assert_text(pick("9fe01aa:1:4 3ea93a0:5:9"), "9fe01aa 3ea93a0");
    assert_text(pick("1.0.0+f00:1:4 1.0.0+a11:5:9"), "1.0.0+f00 1.0.0+a11");
    assert_text(pick("2.0-rc1:1:4 2.0:5:9"), "2.0-rc1 2.0");
}

static void test_a_version_that_was_rolled_back_is_passed_over(void **state)
{
    assert_text(pick("1:1:2 2:3:9 3:4:5"), "1 2");
    assert_text(pick("1:1:2 2:3:7 3:4:5 4:8:9"), "2 4");
}

static void test_there_may_be_nothing_to_compare(void **state)
{
    assert_text(pick(":1:9 1.0:1:9"), "- 1.0");
    assert_text(pick(":1:9"), "- -");
    assert_text(pick("1:1:2 2:3:4"), "- -");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_numbers_beat_the_order_of_first_sight),
        cmocka_unit_test(test_hashes_and_equal_numbers_go_by_first_sight),
        cmocka_unit_test(test_a_version_that_was_rolled_back_is_passed_over),
        cmocka_unit_test(test_there_may_be_nothing_to_compare),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
