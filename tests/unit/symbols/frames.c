/* binutils' readelf is the oracle. In these libraries, code's addresses equal its offsets. */
#include "tests/unit/symbols/images.h"

static const char *cell(char **headings, char **row, const char *name)
{
    for (size_t i = 0; headings[i] && row[i]; i++)
        if (strcmp(headings[i], name) == 0)
            return row[i];
    return "u";
}

static void assert_saved_at(const char *wanted, int32_t offset)
{
    g_autofree char *found = offset ? g_strdup_printf("c%+d", offset) : g_strdup("u");
    assert_string_equal(found, wanted);
}

static bool is_ordinary(char **row)
{
    for (size_t i = 2; row[i]; i++)
        if (strcmp(row[i], "u") != 0 && row[i][0] != 'c')
            return false;
    return strcmp(row[1], "exp") != 0;
}

static bool compare_row(const Image *image, char **headings, char **row)
{
    static const char *const registers[] = {[6] = "rbp", "rsp", [29] = "x29", [31] = "sp"};
    uint64_t address = g_ascii_strtoull(row[0], NULL, 16);
    if (!is_ordinary(row))
        return false;
    UnwindRule rule;
    assert_true(image_find_rule(image, address, &rule));
    const char *returns = cell(headings, row, "ra");
    if (rule.kind == UNWIND_OUTERMOST) {
        assert_string_equal(returns, "u");
        return false;
    }
    assert_int_equal(rule.kind, UNWIND_PLAIN);
    assert_int_equal(rule.cfa_offset, g_ascii_strtoll(strpbrk(row[1], "+-"), NULL, 10));
    if (registers[rule.cfa_register])
        assert_true(g_str_has_prefix(row[1], registers[rule.cfa_register]));
    assert_saved_at(returns, rule.return_offset);
    bool is_arm = g_strv_contains((const char *const *)headings, "x29");
    assert_saved_at(cell(headings, row, is_arm ? "x29" : "rbp"), rule.frame_pointer_offset);
    return true;
}

static void compare_with_readelf(const char *path)
{
    g_autoptr(Image) image = image_of(path);
    g_auto(GStrv) lines = lines_from((const char *[]){"readelf", "--debug-dump=no-follow-links",
                                                      "--debug-dump=frames-interp", path, NULL});
    g_auto(GStrv) headings = NULL;
    uint64_t start = 0, end = 0, found = 0;
    size_t compared = 0;
    for (char **line = lines; *line; line++) {
        char *range = strstr(*line, " pc=");
        if (range) {
            start = g_ascii_strtoull(range + strlen(" pc="), &range, 16);
            end = g_ascii_strtoull(range + strlen(".."), NULL, 16);
            assert_true(start == end ||
                        (image_find_function(image, end - 1, &found) && found == start));
        } else if (strstr(*line, " CIE ")) {
            end = 0;
        } else if (g_str_has_prefix(*line, " LOC ")) {
            g_strfreev(headings);
            headings = g_strsplit(*line + 1, " ", -1);
        } else if (headings && strcspn(*line, " ") == 16 &&
                   g_ascii_strtoull(*line, NULL, 16) < end) {
            g_auto(GStrv) row = g_strsplit(*line, " ", -1);
            compared += compare_row(image, headings, row);
        }
    }
    assert_true(compared > 10000);
}

static void test_rules_of_this_machines_libc_agree_with_readelf(void **state)
{
    compare_with_readelf(libc_path());
}

static void test_rules_of_an_arm64_libc_agree_with_readelf(void **state)
{
    compare_with_readelf(ARM64_LIBC);
}

static void test_a_programs_first_frame_has_no_caller(void **state)
{
    g_autoptr(Image) image = image_of("/proc/self/exe");
    ImageSymbol start = {0};
    UnwindRule rule = {0};
    assert_true(image_find_entry(image, "_start", &start.start));
    assert_true(image_find_symbol(image, start.start, &start));
    assert_true(image_find_rule(image, start.start + start.size / 2, &rule));
    assert_int_equal(rule.kind, UNWIND_OUTERMOST);
    assert_false(image_find_rule(image, 0, &rule));
    assert_false(image_find_rule(image, UINT64_MAX, &rule));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rules_of_this_machines_libc_agree_with_readelf),
        cmocka_unit_test(test_rules_of_an_arm64_libc_agree_with_readelf),
        cmocka_unit_test(test_a_programs_first_frame_has_no_caller),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
