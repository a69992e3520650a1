#include "lib/symbols/names.h"
#include "lib/symbols/table.h"
#include "tests/unit/check.h"

static void test_names_lose_what_changes_between_builds(void **state)
{
    static const char *const pairs[][2] = {
        {"_ZN4shop4Cart5totalEi", "shop::Cart::total"},
        {"_ZN4shop4Cart5totalEi.isra.0.cold", "shop::Cart::total"},
        {"_ZNSt6vectorIiSaIiEE9push_backERKi", "std::vector<int, std::allocator<int> >::push_back"},
        {"_Znwm", "operator new"},
        {"_ZN4shop5total17h0123456789abcdefE", "shop::total"},
        {"_ZN4shop5total17h0123456789abcdefE.llvm.8421", "shop::total"},
        {"_RNvCs1234_4shop5total", "shop::total"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"parse.constprop.3", "parse"},
        {"main.init.0", "main.init.0"},
        {"maps.clone", "maps.clone"},
        {"_Znot_mangled", "_Znot_mangled"},
        {"bad\xff", "bad\xef\xbf\xbd"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++)
        assert_text(native_name(pairs[i][0]), pairs[i][1]);
}

static void test_a_long_name_is_cut_between_characters(void **state)
{
    g_autoptr(GString) symbol = g_string_new(NULL);
    while (symbol->len < 100000)
        g_string_append(symbol, "é");
    g_autofree char *name = native_name(symbol->str);
    assert_in_range(strlen(name), TABLE_MAX_NAME_BYTES - 4, TABLE_MAX_NAME_BYTES);
    assert_true(g_utf8_validate(name, -1, NULL) && g_str_has_suffix(name, "é…"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_names_lose_what_changes_between_builds),
        cmocka_unit_test(test_a_long_name_is_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
