#include "lib/base/cursor.h"
#include "tests/unit/check.h"

static void test_a_short_read_names_the_offset_and_then_yields_zeros(void **state)
{
    Cursor in = cursor_over("\x01\0\0\0\0\0\0\0\xff", 9, 100);
    assert_int_equal(cursor_u64(&in), 1);
    assert_int_equal(cursor_u32(&in), 0);
    assert_int_equal(cursor_u8(&in), 0);
    assert_error(cursor_error(&in, "pause"), ERROR_BAD_DATA,
                 "pause: need 4 bytes at offset 108, have 1");
}

static void test_varints_round_trip(void **state)
{
    for (int bit = 0; bit < 64; bit++) {
        g_autoptr(GByteArray) bytes = g_byte_array_new();
        append_varint(bytes, UINT64_MAX >> bit);
        Cursor in = cursor_over(bytes->data, bytes->len, 0);
        assert_int_equal(cursor_varint(&in), UINT64_MAX >> bit);
        assert_false(cursor_more(&in) || cursor_failed(&in));
    }
}

static void test_a_sub_cursor_cannot_read_past_its_record(void **state)
{
    Cursor in = cursor_over("abcdef", 6, 0);
    Cursor record = cursor_sub(&in, 2);
    assert_int_equal(cursor_u32(&record), 0);
    assert_true(cursor_failed(&record));
    assert_int_equal(cursor_u8(&in), 'c');
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_short_read_names_the_offset_and_then_yields_zeros),
        cmocka_unit_test(test_varints_round_trip),
        cmocka_unit_test(test_a_sub_cursor_cannot_read_past_its_record),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
