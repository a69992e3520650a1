#include "lib/formats/jsonstream.h"
#include "tests/unit/check.h"

/* Appends the text of each member named "a" and skips the others. */
static Error *collect(const char *text, GString *found)
{
    g_autoptr(Input) input = input_from_memory(text, strlen(text));
    g_autoptr(JsonStream) in = NULL;
    TRY(jsonstream_open(input, &in));
    JSON_EACH_MEMBER (in) {
        if (jsonstream_at(in, "a"))
            g_string_append(found, jsonstream_text(in));
        else
            jsonstream_skip(in);
    }
    return jsonstream_finish(in);
}

static char *collected(const char *text)
{
    g_autoptr(GString) found = g_string_new(NULL);
    assert_ok(collect(text, found));
    return g_strdup(found->str);
}

static Error *failure(const char *text)
{
    g_autoptr(GString) found = g_string_new(NULL);
    return collect(text, found);
}

static void test_escapes_are_decoded_and_bad_ones_replaced(void **state)
{
    assert_text(collected("{\"a\":\"\\\"\\\\\\/\\n\\u00e4\\ud83d\\ude00\"}"), "\"\\/\nä😀");
    assert_text(collected("{\"a\":\"\\ud83dx\\ude00\\u0000\"}"), "\ufffdx\ufffd\ufffd");
}

static void test_other_members_comments_and_last_commas_are_passed_over(void **state)
{
    assert_text(
        collected("{\"b\":[{\"a\":\"]\"},[],{},null,true], /* \"a\": **/ // x\n\"a\":-1e3,}"),
        "-1e3");
}

static void test_a_chunk_may_end_anywhere(void **state)
{
    for (size_t before = 64 * KIB - 40; before < 64 * KIB; before++) {
        g_autofree char *padding = g_strnfill(before, ' ');
        g_autofree char *text =
            g_strconcat("{", padding, "\"a\":\"x\\ud83d\\ude00y\",\"a\":123.5}", NULL);
        assert_text(collected(text), "x😀y123.5");
    }
}

static void test_a_failure_names_its_line(void **state)
{
    assert_error(failure("# c\n{\"b\":1\n\"c\":2}"), ERROR_BAD_DATA, "line 3: expected ',' or '}'");
    assert_error(failure("{\"b\":[1,\n"), ERROR_BAD_DATA, "line 2: the file is cut off");
    assert_error(failure("{}\n{}"), ERROR_BAD_DATA, "line 2: expected the end of the file");
    assert_error(failure("{\"a\":\"\\x\"}"), ERROR_BAD_DATA, "expected an escape");
}

static void test_nesting_past_the_limit_is_refused(void **state)
{
    g_autofree char *brackets = g_strnfill(MAX_JSON_DEPTH + 1, '[');
    g_autofree char *text = g_strconcat("{\"b\":", brackets, NULL);
    assert_error(failure(text), ERROR_LIMIT, "nested deeper");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_escapes_are_decoded_and_bad_ones_replaced),
        cmocka_unit_test(test_other_members_comments_and_last_commas_are_passed_over),
        cmocka_unit_test(test_a_chunk_may_end_anywhere),
        cmocka_unit_test(test_a_failure_names_its_line),
        cmocka_unit_test(test_nesting_past_the_limit_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
