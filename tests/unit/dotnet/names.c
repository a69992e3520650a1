#include "lib/dotnet/names.h"

#include "tests/unit/check.h"

static char *tidied(const char *name)
{
    g_autoptr(FrameTable) table = frames_new();
    FrameId id = frames_intern_name(table, name, strlen(name), FRAME_OTHER);
    Frame frame = table->frames[id];
    id = dotnet_tidy_frame(&frame, table, NULL);
    return g_strdup(table->frames[id].name);
}

#define assert_tidy(name, wanted)                                                                  \
    do {                                                                                           \
        assert_text(tidied(name), wanted);                                                         \
        assert_text(tidied(wanted), wanted);                                                       \
    } while (0)

static void test_parameters_use_keywords_and_short_type_names(void **state)
{
    assert_tidy("App!A.B.F(int32,class System.String[],unsigned int8*,float64&,wchar)",
                "App!A.B.F(int, string[], byte*, ref double, char)");
    assert_tidy("A.F(value class System.Nullable`1<int64>,int32[0...,0...][],class A.Outer/Inner)",
                "A.F(long?, int[,][], Inner)");
    assert_tidy("A.F(required_modifier System.Runtime.InteropServices.InAttribute value class "
                "System.Guid&,fnptr void(int32),pMT: 00007F3A5C1B2E40)",
                "A.F(ref Guid, delegate*, object)");
}

static void test_native_int_differs_from_int32(void **state)
{
    g_autoptr(FrameTable) table = frames_new();
    FrameId id = dotnet_tidy_method("App", "A.F(int)", table);
    assert_string_equal(table->frames[id].name, "App!A.F(nint)");
    assert_tidy("A.F(int32)", "A.F(int)");
    assert_tidy("A.F(int32[])", "A.F(int[])");
    assert_tidy("A.F(int,int32)", "A.F(nint, int)");
}

static void test_generics_and_nested_types(void **state)
{
    assert_tidy("S.Dictionary`2[System.Int32,System.__Canon].TryGetValue(!0,!1&)",
                "S.Dictionary<int, T2>.TryGetValue(T, ref T2)");
    assert_tidy("S.Map`2+Enumerator[System.__Canon,S.Pair`2[System.Byte[],S.Key]].MoveNext()",
                "S.Map<T, Pair<byte[], Key>>.Enumerator.MoveNext()");
    assert_tidy("A.F(class System.Func`2<!!0,class S.List`1<!!1>>)", "A.F(Func<U, List<U2>>)");
    assert_tidy("A.B`1[System.__Canon].S.IEnumerable<T>.GetEnumerator()",
                "A.B<T>.S.IEnumerable<T>.GetEnumerator()");
}

static void test_constructors_have_their_types_name(void **state)
{
    assert_tidy("A.List`1[System.Int32]..ctor(int32)", "A.List<int>.List(int)");
    assert_tidy("A.Cache..cctor()", "A.Cache.Cache() [static]");
    assert_tidy("A.Cache+<>c.<.ctor>b__3_0()", "A.Cache.Cache(...)+lambda()");
}

static void test_generated_code_goes_under_its_source_method(void **state)
{
    assert_tidy("A.B+<LoadAsync>d__21.MoveNext()", "A.B.LoadAsync(...)");
    assert_tidy("A.B`1+<Walk>d__3`1[System.Int32,System.__Canon].System.IDisposable.Dispose()",
                "A.B<int>.Walk(...)");
    assert_tidy("A.B+<S-IRunner-RunAsync>d__2.MoveNext()", "A.B.S.IRunner.RunAsync(...)");
    assert_tidy("A.B+<>c__DisplayClass1_0.<Run>b__1(int32)", "A.B.Run(...)+lambda(int)");
    assert_tidy("A.B+<>c+<<Run>b__4_0>d.MoveNext()", "A.B.Run(...)+lambda(...)");
    assert_tidy("A.B.<Run>g__Step|7_2(int32,value class <>c__DisplayClass7_0&)",
                "A.B.Run(...)+Step(int)");
    assert_tidy("Program.<Main>$(class System.String[])", "Program.Main(string[])");
    assert_tidy("Program+<<<Main>$>g__Step|0_1>d.MoveNext()", "Program.Main(...)+Step(...)");
}

static void test_no_ordinal_or_checksum_is_left(void **state)
{
    assert_tidy("S.Builder`1+Box`1[System.Int32,A.B+<Load>d__9].MoveNext()",
                "S.Builder<int>.Box<Load>.MoveNext()");
    assert_tidy("dynamicClass.lambda_method412(class System.Object)",
                "dynamicClass.lambda_method(object)");
    assert_tidy("dynamicClass.Regex17_Scan()", "dynamicClass.Regex_Scan()");
    assert_tidy("<>f__AnonymousType3`1[System.Int32].ToString()", "AnonymousType<int>.ToString()");
    assert_tidy("A.<Parser>F9C1E07AB__Lexer.Next()", "A.Lexer.Next()");
    assert_tidy("A.B+<>c__DisplayClass4_0..ctor()", "A.B.closure()");
    assert_tidy("Program+clo@42-1.Invoke(int32)", "Program.clo.Invoke(int)");
}

static void test_perf_map_symbols_match_nettrace_names(void **state)
{
    assert_tidy("perf-12.map!instance class [System.Runtime]System.String [App] "
                "A.B+C::F(int32,valuetype [System.Runtime]System.Span`1<uint8>)[OptimizedTier1]",
                "App!A.B.C.F(int, Span<byte>)");
    assert_tidy("void [App] A.B::.ctor(native int)[QuickJitted]", "App!A.B.B(nint)");
}

static void test_the_gc_poll_is_dropped(void **state)
{
    assert_text(tidied("CoreLib!System.Threading.Thread.<PollGC>g__PollGCWorker|67_0()"), "");
    assert_text(tidied("CoreLib!System.Threading.Thread.PollGC()"), "");
    assert_text(tidied("CoreLib!System.Threading.Thread.PollGC(...)+PollGCWorker()"), "");
    assert_text(tidied("System.Threading.Thread.PollGC"), "");

    g_autoptr(FrameTable) table = frames_new();
    const char *worker = "System.Threading.Thread.<PollGC>g__PollGCWorker|67_0()";
    assert_int_equal(dotnet_tidy_method("CoreLib", worker, table), 0);
}

static void test_other_languages_are_left_alone(void **state)
{
    static const char *const names[] = {
        "libc.so.6!__memmove_avx_unaligned_erms",
        "std::vector<int, std::allocator<int> >::operator[](unsigned long)",
        "main.(*Server).Handle.func1",
        "java.util.HashMap.resize(int)",
        "com/shop/Cart.total(int)",
        "com.shop.Cart.<init>(long)",
        "json.decoder.decode (decoder.py:337)",
        "a.b(c.py:12)",
        "Thread (1234)",
        "?!?",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        assert_text(tidied(names[i]), names[i]);
}

static void test_absurd_nesting_is_no_deep_recursion(void **state)
{
    g_autoptr(GString) name = g_string_new("A.F(");
    for (int i = 0; i < 4000; i++)
        g_string_append(name, "class L`1<");
    g_autofree char *closing = g_strnfill(4000, '>');
    g_string_append_printf(name, "int32%s)", closing);
    assert_text(tidied(name->str), name->str);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_parameters_use_keywords_and_short_type_names),
        cmocka_unit_test(test_native_int_differs_from_int32),
        cmocka_unit_test(test_generics_and_nested_types),
        cmocka_unit_test(test_constructors_have_their_types_name),
        cmocka_unit_test(test_generated_code_goes_under_its_source_method),
        cmocka_unit_test(test_no_ordinal_or_checksum_is_left),
        cmocka_unit_test(test_perf_map_symbols_match_nettrace_names),
        cmocka_unit_test(test_the_gc_poll_is_dropped),
        cmocka_unit_test(test_other_languages_are_left_alone),
        cmocka_unit_test(test_absurd_nesting_is_no_deep_recursion),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
