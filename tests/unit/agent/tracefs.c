#include "agent/sampler/tracefs.h"
#include "tests/unit/check.h"

static void test_a_tracepoints_fields_are_read_by_its_format(void **state)
{
    g_autoptr(Tracepoint) point = NULL;
    assert_error(tracepoint_parse("name: x\n", &point), ERROR_BAD_DATA, "no ID");
    assert_ok(
        tracepoint_parse("name: x\nID: 77\nformat:\n"
                         "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
                         "\tfield:short level;\toffset:2;\tsize:2;\tsigned:1;\n"
                         "\tfield:char comm[4];\toffset:4;\tsize:4;\tsigned:0;\n"
                         "\tfield:__data_loc char[] path;\toffset:8;\tsize:4;\tsigned:0;\n"
                         "\tfield:__u8 peer[2];\toffset:12;\tsize:2;\tsigned:0;\n",
                         &point));
    assert_int_equal(point->id, 77);
    assert_int_equal(point->fields->len, 4);
    const TracepointField *fields = (const TracepointField *)point->fields->data;
    Cursor record = cursor_over("\0\0\7\0ab\0z\16\0\3\0\x7f\1/x", 17, 0);
    assert_int_equal(tracepoint_number(&fields[0], record), 7);
    assert_text(tracepoint_text(&fields[1], record), "ab");
    assert_text(tracepoint_text(&fields[2], record), "/x");
    assert_text(tracepoint_text(&fields[3], record), "7f01");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_tracepoints_fields_are_read_by_its_format),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
