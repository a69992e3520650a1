#include "lib/formats/textfile.h"
#include "tests/unit/check.h"

/* Every line as "NUMBER:TEXT|". */
static Error *list_lines(const char *data, size_t size, GString *list)
{
    g_autoptr(Input) input = input_from_memory(data, size);
    g_autoptr(TextFile) file = NULL;
    TRY(textfile_open(input, &file));
    for (char *line = NULL;; g_string_append_printf(list, "%u:%s|", (unsigned)file->line, line)) {
        TRY(textfile_line(file, &line));
        if (!line)
            return NULL;
    }
}

static void test_lines_are_numbered_whatever_ends_them(void **state)
{
    const char text[] = "a\r\n\r\n b\t\rc\n\n\xef\xbb\xbf"
                        "d\x1a";
    g_autoptr(GString) list = g_string_new(NULL);
    assert_ok(list_lines(text, strlen(text), list));
    assert_string_equal(list->str, "1:a|3:b|4:c|6:d|");
}

static void test_a_chunk_may_end_anywhere(void **state)
{
    static const char *const charsets[] = {"UTF-8", "UTF-16", "UTF-16BE"};
    for (size_t i = 0; i < G_N_ELEMENTS(charsets); i++) {
        for (size_t before = 64 * KIB - 12; before < 64 * KIB + 2; before++) {
            g_autofree char *padding = g_strnfill(before, ' ');
            g_autofree char *text = g_strconcat(padding, "😀é\r\nz", NULL);
            size_t size = 0;
            g_autofree char *encoded = g_convert(text, -1, charsets[i], "UTF-8", NULL, &size, NULL);
            g_autoptr(GString) list = g_string_new(NULL);
            assert_ok(list_lines(encoded, size, list));
            assert_string_equal(list->str, "1:😀é|2:z|");
        }
    }
}

static void test_bytes_that_are_not_utf8_are_windows_1252(void **state)
{
    g_autoptr(GString) list = g_string_new(NULL);
    assert_ok(list_lines("\x80 \x9f \xe4", 5, list));
    assert_string_equal(list->str, "1:€ Ÿ ä|");
}

static void test_damage_is_named_by_its_offset(void **state)
{
    g_autoptr(GString) list = g_string_new(NULL);
    assert_error(list_lines("some text\0here", 14, list), ERROR_BAD_DATA, "offset 9");
    assert_error(list_lines("\xff\xfe"
                            "a\0b",
                            5, list),
                 ERROR_BAD_DATA, "offset 4");
}

static void test_a_line_past_the_limit_is_refused(void **state)
{
    g_autofree char *line = g_strnfill(MAX_LINE_BYTES + 1, 'x');
    g_autoptr(GString) list = g_string_new(NULL);
    assert_error(list_lines(line, MAX_LINE_BYTES + 1, list), ERROR_LIMIT, "line 1 is longer");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_lines_are_numbered_whatever_ends_them),
        cmocka_unit_test(test_a_chunk_may_end_anywhere),
        cmocka_unit_test(test_bytes_that_are_not_utf8_are_windows_1252),
        cmocka_unit_test(test_damage_is_named_by_its_offset),
        cmocka_unit_test(test_a_line_past_the_limit_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
