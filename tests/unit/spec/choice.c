#include "lib/spec/choice.h"
#include "tests/unit/check.h"

/* The native processes that count, on a host with a .NET service under a wrapper script. */
static char *taken_by(const char *text)
{
    g_autoptr(json_t) dotnet = json_pack("{ss ss ss ss}", "service", "orders", "process", "dotnet",
                                         "unit", "orders.service", "runtime", "10.0.0");
    g_autoptr(json_t) natives = json_pack("[{ss ss ss} {ss ss ss}]", "service", "orders", "process",
                                          "sh", "unit", "orders.service", "service", "nginx",
                                          "process", "nginx", "unit", "nginx.service");
    g_autoptr(Selector) selector = NULL;
    assert_ok(selector_parse(text, &selector));
    g_autoptr(NativeChoice) choice = native_choice_new(selector);
    if (selector_matches(selector, dotnet))
        native_choice_note_dotnet(choice, dotnet);
    GString *taken = g_string_new(NULL);
    size_t index;
    json_t *labels;
    json_array_foreach (natives, index, labels)
        if (selector_matches(selector, labels) && native_choice_takes(choice, labels))
            g_string_append_printf(taken, "%s;", json_get_text(labels, "process"));
    return g_string_free(taken, false);
}

static void test_a_native_process_counts_when_it_is_named(void **state)
{
    assert_text(taken_by("service=nginx"), "nginx;");
    assert_text(taken_by("unit=nginx.service"), "nginx;");
    assert_text(taken_by("service=~\"orders|nginx\""), "nginx;");
    assert_text(taken_by("service=orders,process=sh"), "sh;");
    assert_text(taken_by("runtime=\"\""), "sh;nginx;");
}

static void test_broad_selectors_and_wrappers_bring_in_none(void **state)
{
    static const char *const selectors[] = {
        "{}",       "service!=billing", "service=~\".+\"",
        "pod=\"\"", "service=orders",   "unit=orders.service",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(selectors); i++)
        assert_text(taken_by(selectors[i]), "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_native_process_counts_when_it_is_named),
        cmocka_unit_test(test_broad_selectors_and_wrappers_bring_in_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
