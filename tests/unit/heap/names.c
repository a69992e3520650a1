#include "lib/heap/names.h"

#include "tests/unit/check.h"

static void test_ours_and_microsofts_spellings_tidy_alike(void **state)
{
    static const char *const cases[][3] = {
        /* the runtime's, dotnet-gcdump's, tidy */
        {"List`1[System.String]", "List<System.String>", "List<System.String>"},
        {"Entry[System.Int32,A+B[]][]", "Entry<System.Int32,A+B[]>[] (Bytes > 10K)",
         "Entry<System.Int32,A.B[]>[]"},
        {"System.Int32[,]", "System.Int32<,>", "System.Int32[,]"},
        {"System.Byte[]", "System.Byte[] (Bytes > 1K,NoPtrs,ElemSize=1)", "System.Byte[]"},
        {"Shop+<>c", "Shop+[]c", "Shop.<>c"},
        {"Shop+<>c__DisplayClass12_0", "Shop+[]c__DisplayClass3_1", "Shop.<>c__DisplayClass"},
        {"Box`1[Shop+<Buy>d__17]", "Box<Shop+<Buy>d__4>", "Box<Shop.<Buy>d>"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *ours = heap_name_from_runtime(cases[i][0]);
        assert_text(heap_name_tidy(ours), cases[i][2]);
        assert_text(heap_name_tidy(cases[i][1]), cases[i][2]);
        assert_text(heap_name_tidy(cases[i][2]), cases[i][2]);
    }
}

static void test_a_bare_name_is_closer_to_its_type_than_to_collections_of_it(void **state)
{
    assert_true(heap_name_closeness("App.Cart", "Cart") >
                heap_name_closeness("App.Cart[]", "Cart"));
    assert_true(heap_name_closeness("App.Cart.Line", "Cart+Line") > 1);
    assert_int_equal(heap_name_closeness("List<App.Cart>", "cart"), 1);
    assert_int_equal(heap_name_closeness("App.Cart", "Order"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_ours_and_microsofts_spellings_tidy_alike),
        cmocka_unit_test(test_a_bare_name_is_closer_to_its_type_than_to_collections_of_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
