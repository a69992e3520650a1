#include <string.h>

#include "lib/profile/outline.h"
#include "tests/unit/views/parts.h"

#define APP "Main;Sort;Cmp 40\nMain;Sort;Key 30\nMain;Log;Sort;Cmp;Sort 20\nMain;Idle 10"

static json_t *flame_of(const char *options, Parts *base, Parts *parts)
{
    g_autofree char *command = g_strconcat("flame --format json ", options, NULL);
    g_autofree char *text = written_by_view(command, base, parts);
    json_t *data = json_loads(text, 0, NULL);
    assert_non_null(data);
    return data;
}

static double number_at(const json_t *data, const char *member, size_t index)
{
    return json_number_value(json_array_get(json_object_get(data, member), index));
}

/* Each node below the root as DEPTH:NAME=TOTAL/SELF, or with a baseline DEPTH:NAME=BASE/TEST. */
static void assert_nodes(const char *options, Parts *base, Parts *parts, const char *expected)
{
    g_autoptr(json_t) data = flame_of(options, base, parts);
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t i = 1; i < json_array_size(json_object_get(data, "nodes")) / 4; i++)
        g_string_append_printf(
            text, "%s%g:%s=%g/%g", i > 1 ? " " : "", number_at(data, "nodes", 4 * i + 1),
            json_nth_text(json_object_get(data, "names"), (size_t)number_at(data, "nodes", 4 * i)),
            base ? number_at(data, "changes", 3 * i) : number_at(data, "nodes", 4 * i + 2),
            base ? number_at(data, "changes", 3 * i + 1) : number_at(data, "nodes", 4 * i + 3));
    assert_string_equal(text->str, expected);
}

static void test_what_is_pruned_becomes_a_node(void **state)
{
    g_autoptr(Parts) parts = parts_of(APP);
    assert_nodes("--limit 3", NULL, parts,
                 "1:Main=100/0 2:Sort=70/0 3:Cmp=40/40 3:[other]=30/0 2:[other]=30/0");
    g_autoptr(json_t) pruned = flame_of("--limit 3", NULL, parts);
    g_autoptr(json_t) whole = flame_of("", NULL, parts);
    assert_string_equal(
        json_nth_text(json_object_get(pruned, "names"), json_get_integer(pruned, "other")),
        "[other]");
    assert_int_equal(json_get_integer(whole, "other"), -1);
}

static void test_pruned_nodes_keep_both_shares(void **state)
{
    g_autoptr(Parts) base = parts_of("Main;Sort 5\nMain;Idle 3\nMain;Gone 2");
    g_autoptr(Parts) parts = parts_of(APP);
    assert_nodes("--limit 2", base, parts,
                 "1:Main=100/100 2:Sort=50/70 3:[other]=0/70 2:[other]=50/30");
    assert_nodes("--limit 1 --invert", base, parts, "1:Sort=50/20 2:[other]=50/20 1:[other]=50/80");
}

static void test_a_path_takes_the_limit(void **state)
{
    assert_int_equal(outline_path_key("foobar"), 0x9cf968); /* of FNV's published 0xbf9cf968 */
    g_autoptr(Parts) parts = parts_of(APP);
    g_autofree char *options = g_strdup_printf("--limit 4 --path %06x%06x",
                                               outline_path_key("Main"), outline_path_key("Log"));
    assert_nodes(options, NULL, parts,
                 "1:Main=100/0 2:Log=20/0 3:Sort=20/0 4:Cmp=20/0 5:[other]=20/0 2:[other]=80/0");
    assert_nodes("--limit 1 --path 000000", NULL, parts, "1:Main=100/0 2:[other]=100/0");
    json_t *report = NULL;
    assert_error(try_view("flame --path Main", NULL, parts, &report), ERROR_MISUSE,
                 "--path takes 6 hexadecimal digits for each frame");
}

static void test_a_focus_counts_recursion_once(void **state)
{
    g_autoptr(Parts) parts = parts_of(APP);
    assert_nodes("--focus Sort", NULL, parts, "1:Sort=90/0 2:Cmp=60/40 3:Sort=20/20 2:Key=30/30");
    assert_nodes("--focus Sort --invert", NULL, parts,
                 "1:Sort=90/0 2:Main=70/70 2:Log=20/0 3:Main=20/20");
    g_autoptr(Parts) base = parts_of("Main;Key 1\nMain 9");
    assert_nodes("--focus Key", base, parts, "1:Key=10/30");
}

static void test_a_search_sees_pruned_frames(void **state)
{
    g_autoptr(Parts) parts = parts_of(APP);
    g_autoptr(json_t) plain = flame_of("--limit 1 --search 'Sort|Cmp'", NULL, parts);
    assert_int_equal(json_get_integer(json_object_get(plain, "matched"), "total"), 90);

    g_autoptr(Parts) base = parts_of("Main;Key 1\nMain 9");
    g_autoptr(json_t) change = flame_of("--limit 1 --search Key", base, parts);
    assert_int_equal(json_get_integer(json_object_get(change, "matched"), "base"), 10);
    assert_int_equal(json_get_integer(json_object_get(change, "matched"), "test"), 30);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_what_is_pruned_becomes_a_node),
        cmocka_unit_test(test_pruned_nodes_keep_both_shares),
        cmocka_unit_test(test_a_path_takes_the_limit),
        cmocka_unit_test(test_a_focus_counts_recursion_once),
        cmocka_unit_test(test_a_search_sees_pruned_frames),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
