#include "agent/sampler/methods.h"
#include "lib/base/units.h"
#include "lib/dotnet/encoder.h"
#include "tests/unit/check.h"

static GByteArray *method_event(uint64_t start, uint32_t size, const char *name)
{
    GByteArray *payload = g_byte_array_new();
    const uint64_t words[] = {1, 2, start};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        append_little_endian(payload, words[i], 8);
    append_little_endian(payload, size, 4);
    append_little_endian(payload, 0, 8);
    for (int i = 0; i < 3; i++)
        append_utf16(payload, name);
    return payload;
}

static void assert_method(Methods *methods, uint64_t address, int64_t time_ns, GByteArray *wanted)
{
    g_autoptr(GBytes) found = methods_describe(methods, address, time_ns);
    assert_int_equal(found ? g_bytes_get_size(found) : 0, wanted ? wanted->len : 0);
    if (found && wanted)
        assert_memory_equal(g_bytes_get_data(found, NULL), wanted->data, wanted->len);
}

static void test_a_map_joins_its_method_from_either_side(void **state)
{
    Methods *methods = NULL;
    assert_ok(methods_new(&methods));
    g_autoptr(GByteArray) map = g_byte_array_new();
    append_little_endian(map, 1, 8);
    append_little_endian(map, 0, 8);
    g_autoptr(GByteArray) listed = method_event(100, 50, "A"), loaded = method_event(200, 50, "B");
    assert_ok(methods_add_il_map(methods, cursor_over_array(map)));
    assert_ok(methods_add(methods, cursor_over_array(listed), 0, 10));
    assert_ok(methods_add(methods, cursor_over_array(loaded), 20, 20));
    assert_null(methods_describe_il_map(methods, 200, 30));
    append_little_endian(map, 0, 1);
    assert_ok(methods_add_il_map(methods, cursor_over_array(map)));

    g_autoptr(GBytes) early = methods_describe_il_map(methods, 100, 30);
    g_autoptr(GBytes) late = methods_describe_il_map(methods, 200, 30);
    assert_int_equal(g_bytes_get_size(early), 16);
    assert_int_equal(g_bytes_get_size(late), 17);
    assert_method(methods, 100, 30, listed);
    assert_method(methods, 200, 30, loaded);
    methods_free(methods);
}

static void test_a_rundown_brings_the_map_that_a_load_lacked(void **state)
{
    Methods *methods = NULL;
    assert_ok(methods_new(&methods));
    g_autoptr(GByteArray) map = g_byte_array_new(), event = method_event(100, 50, "A");
    append_little_endian(map, 1, 8);
    append_little_endian(map, 0, 8);
    assert_ok(methods_add(methods, cursor_over_array(event), 20, 20));
    assert_true(methods_awaits_map(methods, 100, 30));
    for (uint64_t start = 1000; start < 1100; start++) { /* so that it is no recent load */
        g_autoptr(GByteArray) other = method_event(start, 1, "B");
        other->data[0] = 2; /* the method's id */
        assert_ok(methods_add(methods, cursor_over_array(other), 20, 20));
    }

    assert_ok(methods_add_il_map(methods, cursor_over_array(map)));
    assert_ok(methods_add(methods, cursor_over_array(event), 0, 40));
    assert_false(methods_awaits_map(methods, 100, 30));
    g_autoptr(GBytes) found = methods_describe_il_map(methods, 100, 30);
    assert_int_equal(g_bytes_get_size(found), map->len);
    assert_method(methods, 100, 30, event);
    methods_free(methods);
}

static void test_a_reused_address_has_the_method_of_its_time(void **state)
{
    Methods *methods = NULL;
    assert_ok(methods_new(&methods));
    g_autoptr(GByteArray) a = method_event(100, 50, "A"), b = method_event(120, 50, "Bee");
    g_autoptr(GByteArray) c = method_event(90, 40, "Cecil");
    assert_ok(methods_add(methods, cursor_over_array(a), 10, 10));
    methods_remove(methods, cursor_over_array(a), 20);
    assert_ok(methods_add(methods, cursor_over_array(b), 30, 30));
    assert_ok(methods_add(methods, cursor_over_array(c), 40, 40)); /* no unload was seen */
    assert_method(methods, 125, 15, a);
    assert_method(methods, 125, 35, b);
    assert_method(methods, 125, 45, c);
    assert_method(methods, 160, 45, NULL);
    methods_free(methods);
}

static void test_names_survive_a_churn_that_compacts_the_file(void **state)
{
    Methods *methods = NULL;
    assert_ok(methods_new(&methods));
    g_autofree char *long_name = g_strnfill(5000, 'x');
    g_autoptr(GByteArray) passing = method_event(100, 50, long_name);
    g_autoptr(GByteArray) lasting = method_event(500, 50, "Lasting");
    for (int64_t second = 1; second < 1000; second++) {
        assert_ok(methods_add(methods, cursor_over_array(passing), 0, second * NS_PER_S));
        methods_remove(methods, cursor_over_array(passing), second * NS_PER_S + 1);
        if (second == 100)
            assert_ok(methods_add(methods, cursor_over_array(lasting), 0, second * NS_PER_S));
    }
    assert_method(methods, 510, 999 * NS_PER_S, lasting);
    assert_method(methods, 110, 999 * NS_PER_S, passing);
    methods_free(methods);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_map_joins_its_method_from_either_side),
        cmocka_unit_test(test_a_rundown_brings_the_map_that_a_load_lacked),
        cmocka_unit_test(test_a_reused_address_has_the_method_of_its_time),
        cmocka_unit_test(test_names_survive_a_churn_that_compacts_the_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
