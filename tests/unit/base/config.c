#include "lib/base/config.h"
#include "tests/unit/check.h"

static const OptionSpec known[] = {{"spool-size", "SIZE"}, {"label", "K=V", .repeats = true}, {0}};

static Error *parse(Options *options, const char *text)
{
    return config_parse(options, OPTION_GROUPS(known), text, strlen(text));
}

static void test_files_as_people_save_them_read_alike(void **state)
{
    static const char *const texts[] = {
        "spool-size = 1G\nlabel = a=é#1\n",
        "\xef\xbb\xbf[agent]\r\n; note\r\n\r\nSPOOL_SIZE=1G # why\r\n\tlabel\t=\t\"a=é#1\"  ",
        "spool-size='1G' # why\rlabel = a=\xe9#1\r",
    };
    static const char *const encodings[] = {NULL, "UTF-16", "UTF-16BE"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts) + 2; i++) {
        const char *encoding = encodings[i < G_N_ELEMENTS(texts) ? 0 : i - 2];
        gsize size = encoding ? 0 : strlen(texts[i]);
        g_autofree char *bytes = encoding
                                     ? g_convert(texts[0], -1, encoding, "UTF-8", NULL, &size, NULL)
                                     : g_strdup(texts[i]);
        g_autoptr(Options) options = options_new();
        assert_ok(config_parse(options, OPTION_GROUPS(known), bytes, size));
        assert_string_equal(options_text(options, "spool-size"), "1G");
        assert_string_equal(options_text(options, "label"), "a=é#1");
    }
}

static void test_the_command_line_wins(void **state)
{
    g_autoptr(Options) options = options_new();
    assert_ok(options_add(options, OPTION_GROUPS(known), "spool-size", "2G"));
    assert_ok(parse(options, "spool-size = 1G"));
    assert_string_equal(options_text(options, "spool-size"), "2G");
}

static void test_mistakes_name_their_line(void **state)
{
    g_autoptr(Options) options = options_new();
    assert_error(parse(options, "\r\nspool-size 1G"), ERROR_MISUSE,
                 "line 2: expected name = value");
    assert_error(parse(options, "spool-size = 1\nspool-size = 2"), ERROR_MISUSE,
                 "line 2: --spool-size is given more");
    assert_error(parse(options, "label = \"a=1"), ERROR_MISUSE, "line 1: a quote is never closed");
    assert_error(parse(options, "label ="), ERROR_MISUSE, "has no value");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_files_as_people_save_them_read_alike),
        cmocka_unit_test(test_the_command_line_wins),
        cmocka_unit_test(test_mistakes_name_their_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
