#include "lib/dotnet/counts.h"
#include "tests/unit/agent/scripted_tracer.h"
#include "tests/unit/check.h"

static void add_method(GByteArray *page, const char *name)
{
    append_little_endian(page, 0x06000001, 4);
    append_little_endian(page, strlen(name), 4);
    g_byte_array_append(page, (const uint8_t *)name, strlen(name));
}

/* Gives the list of its methods, which is empty so far. */
static GByteArray *add_module(ScriptedTracer *tracer, uint32_t next_token)
{
    add_answer(tracer, (TracerReply){.value = 1}, "App\0/app/App.dll", sizeof("App\0/app/App.dll"));
    return add_answer(tracer, (TracerReply){.value = next_token}, NULL, 0);
}

static Error *take_module(ScriptedTracer *tracer)
{
    bool found = false;
    return roster_take_module(&tracer->roster, &found);
}

static void choose_one_method(ScriptedTracer *tracer)
{
    scripted_tracer_init(tracer, "*");
    add_method(add_module(tracer, 0), "Shop.Cart.Add(int32)");
    add_answer(tracer, (TracerReply){TRACER_OK}, NULL, 0);
    assert_ok(take_module(tracer));
}

static void test_patterns_reach_the_framework_only_by_name(void **state)
{
    static const struct {
        const char *patterns;
        char *module;
        bool enters, reaches_core;
    } cases[] = {
        {"*", "Orders", true, false},
        {"*", "System.Linq", false, false},
        {"*", "SystemOfRecord", true, false},
        {"Orders!*", "Billing", false, false},
        {"Orders!*|Cart", "Billing", true, false},
        {"Orders!*|Cart", "System.Linq", false, false},
        {"Cart; System.Linq!*", "System.Linq", true, false},
        {"System.Text.*", "System.Text.Json", true, true},
        {"*!*", "Microsoft.AspNetCore", true, true},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(MethodChoice) choice = NULL;
        assert_ok(method_choice_new(cases[i].patterns, &choice));
        assert_int_equal(method_choice_enter(choice, &(CountedModule){cases[i].module}),
                         cases[i].enters);
        assert_int_equal(method_choice_may_reach_core(choice), cases[i].reaches_core);
    }
}

static void test_a_refused_method_is_listed_with_the_reason(void **state)
{
    g_auto(ScriptedTracer) tracer;
    scripted_tracer_init(&tracer, "Add(int)");
    GByteArray *page = add_module(&tracer, 0);
    add_method(page, "Shop.Cart.Add(int64)");
    add_method(page, "Shop.Cart.Add(int32)");
    add_answer(&tracer, (TracerReply){TRACER_REFUSED}, "it is \xff", 7);
    assert_ok(take_module(&tracer));

    g_autoptr(json_t) warnings = json_array();
    roster_warn(&tracer.roster, warnings);
    assert_int_equal(tracer.roster.methods->len, 0);
    assert_string_equal(json_nth_text(warnings, 0),
                        "skipped, because it is \uFFFD: App!Shop.Cart.Add(int)");
}

static void test_too_many_methods_are_refused(void **state)
{
    g_auto(ScriptedTracer) tracer;
    scripted_tracer_init(&tracer, "*");
    tracer.roster.limit = 0;
    add_method(add_module(&tracer, 0), "Shop.Cart.Add(int32)");
    assert_error(take_module(&tracer), ERROR_LIMIT,
                 "--methods names more than the limit of 0 methods");
}

static void test_names_take_limited_memory(void **state)
{
    g_auto(ScriptedTracer) tracer;
    scripted_tracer_init(&tracer, "*");
    tracer.roster.limit = 2;
    g_autofree char *name = g_strnfill(TRACER_MAX_NAME_BYTES, 'a');
    add_method(add_module(&tracer, 0), name);
    assert_error(take_module(&tracer), ERROR_LIMIT, "names are past the limit of 2048 bytes");
}

static void test_a_command_that_ran_on_gets_a_warning(void **state)
{
    for (uint64_t late = 0; late <= 1; late++) {
        g_auto(ScriptedTracer) tracer;
        choose_one_method(&tracer);
        assert_int_equal(pwrite(tracer.roster.channel->memory, &late, sizeof(late),
                                offsetof(TracerMemory, counters[TRACER_LATE_COUNTER])),
                         sizeof(late));
        g_autoptr(Profile) tree = profile_new(NULL, NULL), flat = profile_new(NULL, NULL);
        assert_ok(harvest_tree(&tracer.roster, 1, tree));
        assert_ok(harvest_counters(&tracer.roster, flat));
        assert_int_equal(json_array_size(tree->origin.warnings), late);
        assert_true(json_equal(tree->origin.warnings, flat->origin.warnings));
        if (late)
            assert_non_null(strstr(json_nth_text(tree->origin.warnings, 0), "may be too low"));
    }
}

static void test_malformed_answers_are_refused(void **state)
{
    g_auto(ScriptedTracer) tracer;
    scripted_tracer_init(&tracer, "*");
    add_answer(&tracer, (TracerReply){.value = 1}, "App", 3);
    assert_error(take_module(&tracer), ERROR_BAD_DATA, "the tracer sent a malformed module");

    append_little_endian(add_module(&tracer, 0), UINT64_MAX, 8);
    assert_error(take_module(&tracer), ERROR_BAD_DATA,
                 "the tracer sent a malformed list of methods");

    add_module(&tracer, 7); /* a list that goes round in a circle */
    add_answer(&tracer, (TracerReply){.value = 7}, NULL, 0);
    assert_error(take_module(&tracer), ERROR_BAD_DATA,
                 "the tracer sent a malformed list of methods");

    g_byte_array_set_size(add_answer(&tracer, (TracerReply){0}, NULL, 0), 3);
    assert_error(take_module(&tracer), ERROR_BAD_DATA, "the tracer's answer is cut short");
}

static void test_a_damaged_tree_is_refused(void **state)
{
    static const TracerNode damaged[] = {{TRACER_FIRST_COUNTER, .parent = 1}, {12345}};
    for (size_t i = 0; i < G_N_ELEMENTS(damaged); i++) {
        g_auto(ScriptedTracer) tracer;
        choose_one_method(&tracer);
        write_nodes(&tracer, UINT64_MAX, (TracerNode[]){{0}, damaged[i]}, 2 * sizeof(TracerNode));
        g_autoptr(Profile) profile = profile_new(NULL, NULL);
        assert_error(harvest_tree(&tracer.roster, 1, profile), ERROR_BAD_DATA,
                     "the process has damaged its call tree");
    }
}

static void test_the_threads_of_a_tree_add_up_in_its_file(void **state)
{
    g_auto(ScriptedTracer) tracer;
    choose_one_method(&tracer);
    const TracerNode nodes[] = {
        {0}, {TRACER_FIRST_COUNTER, 0, 3, 100}, {0}, {TRACER_FIRST_COUNTER, 2, 4, 60}};
    write_nodes(&tracer, G_N_ELEMENTS(nodes), nodes, sizeof(nodes));
    g_autoptr(Profile) written = profile_new(NULL, NULL), read = profile_new(NULL, NULL);
    assert_ok(harvest_tree(&tracer.roster, 0.5, written));

    g_autoptr(GBytes) file = counts_encode(written);
    g_autoptr(Input) input =
        input_from_memory(g_bytes_get_data(file, NULL), g_bytes_get_size(file));
    assert_ok(counts_read(input, read));
    assert_int_equal(read->row_count, 1);
    assert_int_equal(profile_values(read, 0)[read->default_metric], 7);
    assert_int_equal(profile_values(read, 0)[profile_find_metric(read, METRIC_TIME)], 80);

    for (input->size--; input->size > 0; input->size--) {
        g_autoptr(Profile) cut = profile_new(NULL, NULL);
        g_autoptr(Error) error = counts_read(input, cut);
        assert_non_null(error);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_patterns_reach_the_framework_only_by_name),
        cmocka_unit_test(test_a_refused_method_is_listed_with_the_reason),
        cmocka_unit_test(test_too_many_methods_are_refused),
        cmocka_unit_test(test_names_take_limited_memory),
        cmocka_unit_test(test_a_command_that_ran_on_gets_a_warning),
        cmocka_unit_test(test_malformed_answers_are_refused),
        cmocka_unit_test(test_a_damaged_tree_is_refused),
        cmocka_unit_test(test_the_threads_of_a_tree_add_up_in_its_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
