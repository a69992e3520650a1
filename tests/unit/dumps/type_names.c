#include "lib/dumps/type_names.h"

#include "tests/unit/check.h"

static void test_type_arguments_lose_their_assemblies(void **state)
{
    static const char *const cases[][2] = {
        {"System.Int32[,][]", "System.Int32[,][]"},
        {"List`1[[System.String, System.Private.CoreLib]]", "List`1[System.String]"},
        {"Map`2+Entry[[A[,], X],[List`1[[B, Y, Version=1.0]], Z]][]",
         "Map`2+Entry[A[,],List`1[B]][]"},
        {"Box`1[[<Run>d__1\\,2, App]]", "Box`1[<Run>d__1,2]"},
        {"App.Run[[A, X]](Int32, Byte[])", "App.Run[A](Int32, Byte[])"},
        {"Cut`1[[A, ", "Cut`1[A"},
        {"]],\\", "]],\\"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *name = type_name_without_assemblies(cases[i][0]);
        assert_string_equal(name, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_type_arguments_lose_their_assemblies)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
