#include "lib/profile/presets.h"

#include "tests/unit/views/parts.h"

static char *group(GroupBy group_by, const char *name)
{
    g_autoptr(FrameTable) table = frames_new();
    FrameId id = frames_intern_name(table, name, strlen(name), FRAME_OTHER);
    GString *out = g_string_new("none");
    preset_group_name(group_by, &table->frames[id], out);
    return g_string_free(out, false);
}

static void test_scopes_skip_generics_and_arguments(void **state)
{
    const char *add = "Lib!Shop.Carts.Cart<System.String>.Add<A.B>(Shop.Item)";
    assert_text(group(GROUP_BY_MODULE, add), "module Lib");
    assert_text(group(GROUP_BY_NAMESPACE, add), "namespace Shop.Carts");
    assert_text(group(GROUP_BY_CLASS, add), "class Shop.Carts.Cart<System.String>");
    assert_text(group(GROUP_BY_CLASS, "Lib!Shop.Cart..ctor(int)"), "class Shop.Cart");
    assert_text(group(GROUP_BY_CLASS, "libclr.so!WKS::gc_heap::mark(a::b*)"), "class WKS::gc_heap");
    assert_text(group(GROUP_BY_CLASS, "std::map<a::b>::operator<(x.y)"), "class std::map<a::b>");
    assert_text(group(GROUP_BY_CLASS, "net/http.(*Server).Serve"), "class net/http.(*Server)");
}

static void test_a_frame_without_the_scope_takes_a_wider_one(void **state)
{
    assert_text(group(GROUP_BY_NAMESPACE, "App!Program.Main()"), "namespace Program");
    assert_text(group(GROUP_BY_CLASS, "libc.so.6!copy.isra.0"), "module libc.so.6");
    assert_text(group(GROUP_BY_MODULE, "main"), "none");
}

static void test_group_by_leaves_what_a_group_matched(void **state)
{
    g_autoptr(Parts) parts = parts_of("app!Main;lib!Sort;lib!Cmp 4\napp!Main;io!Write 2");
    assert_text(top_of(parts, "--group-by module --group 'Cmp->'"),
                "lib!Cmp=4/4 module app=0/6 module io=2/2 module lib=0/4");
}

static void test_just_my_code_charges_the_calling_user_method(void **state)
{
    g_autoptr(Parts) parts = parts_of(
        "System.Private.CoreLib!Pool.Run;Shop!Order;System.Linq!Sum;libc.so.6!memcpy 5\n"
        "System.Private.CoreLib!Pool.Run;Shop!Order;System.Linq!Sum;Shop!Price;System.Math.Pow 3\n"
        "System.Private.CoreLib!Pool.Run;Microsoft.AspNetCore.Server!Parse 2\n"
        "Systematic!Main 1");
    assert_text(top_of(parts, "--just-my-code"),
                "Shop!Order=5/8 Shop!Price=3/3 Systematic!Main=1/1 [framework]=2/2");
    assert_text(top_of(parts, "--just-my-code --include memcpy"), "Shop!Order=5/5");
    assert_text(top_of(parts, "--just-my-code --group 'Linq->LINQ' --include Price"),
                "LINQ=0/3 Shop!Order=0/3 Shop!Price=3/3");
}

static void test_just_my_code_hides_what_the_runtime_generates(void **state)
{
    g_autoptr(Parts) parts =
        parts_of("Anonymously Hosted DynamicMethods Assembly!dynamicClass.lambda_method(object) 2\n"
                 "Shop!Order;Shop!dynamicClass.IL_STUB_PInvoke(int) 3");
    assert_text(top_of(parts, "--just-my-code"), "Shop!Order=3/3 [framework]=2/2");
}

static void test_directories_count_for_each_part_of_a_shared_table(void **state)
{
    static const char *const directories[] = {"/opt/dotnet/shared/Microsoft.NETCore.App/8.0.1",
                                              "/srv/app"};
    g_autoptr(FrameTable) frames = frames_new();
    g_autoptr(Parts) parts = parts_new();
    for (int i = 0; i < 3; i++) {
        Profile *part = parts_add(parts, frames);
        json_object_set_new(part->origin.directories, "Lib", json_string(directories[i % 2]));
        part_add_lines(part, "App!Main;Lib!Work 1");
    }
    assert_text(top_of(parts, "--just-my-code"), "App!Main=2/3 Lib!Work=1/1");
    assert_text(top_of(parts, "--group '^/srv/{%}/Lib!->in $1'"),
                "App!Main=0/3 Lib!Work=2/2 in app=1/1");
    /* Without a separator, a pattern sees the name as it is shown. */
    assert_text(top_of(parts, "--fold ^Lib!"), "App!Main=3/3");
    assert_text(top_of(parts, "--fold srv"), "App!Main=0/3 Lib!Work=3/3");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_scopes_skip_generics_and_arguments),
        cmocka_unit_test(test_a_frame_without_the_scope_takes_a_wider_one),
        cmocka_unit_test(test_group_by_leaves_what_a_group_matched),
        cmocka_unit_test(test_just_my_code_charges_the_calling_user_method),
        cmocka_unit_test(test_just_my_code_hides_what_the_runtime_generates),
        cmocka_unit_test(test_directories_count_for_each_part_of_a_shared_table),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
