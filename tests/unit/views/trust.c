#include "lib/base/labels.h"
#include "tests/unit/views/parts.h"

/* Ten seconds of one busy core, with the blemishes that real captures have. */
static Profile *add_healthy(Parts *parts)
{
    Profile *part = parts_add(parts, NULL);
    part_add_lines(part, "Main;Work 9000\nMain;Rare 990\nMain;app!? 5\n[cut stack];Work 5");
    profile_measure_quality(part);
    part->origin.duration_ns = 10 * NS_PER_S;
    part->origin.quality.events = 30000;
    part->origin.quality.sampled_cpu_ns = 9.5 * NS_PER_S;
    part->origin.quality.kernel_cpu_ns = 10 * NS_PER_S;
    return part;
}

static char *warnings_of(Parts *parts, const char *command)
{
    g_autoptr(json_t) report = run_view(command, parts);
    return json_to_text(json_object_get(report, "warnings"));
}

/* Every view gives this warning, and no other. */
static void assert_warns(Parts *parts, const char *part)
{
    static const char *const commands[] = {"top", "tree", "callers --focus Work", "info"};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        g_autofree char *warnings = warnings_of(parts, commands[i]);
        assert_contains(warnings, part);
        assert_null(strstr(warnings, "\",\""));
    }
}

static void test_a_healthy_capture_has_no_warning(void **state)
{
    g_autoptr(Parts) parts = parts_new();
    add_healthy(parts);
    assert_warns(parts, "[]");
}

static void test_few_samples_counts_those_shown(void **state)
{
    g_autoptr(Parts) parts = parts_new();
    add_healthy(parts);
    g_autofree char *warnings = warnings_of(parts, "top --include Rare");
    assert_contains(warnings, "only 990 samples");
}

static void test_loss_and_incompleteness_have_figures(void **state)
{
    g_autoptr(Parts) parts = parts_new();
    Profile *part = add_healthy(parts);
    part->origin.quality.lost_events = 10000;
    assert_warns(parts, "10,000 lost events (25.0% of all)");

    part->origin.quality.lost_events = 0;
    part->origin.quality.complete = false;
    assert_warns(parts, "the capture is incomplete");
    add_healthy(parts);
    assert_warns(parts, "1 of 2 captures are incomplete");
}

static void test_cut_stacks_and_unnamed_frames_have_their_share(void **state)
{
    g_autoptr(Parts) parts = parts_new();
    Profile *part = add_healthy(parts);
    part->origin.quality.cut_stacks = 1200;
    assert_warns(parts, "12.0% of samples have cut stacks");
    part->origin.quality.cut_stacks = 0;
    part->origin.quality.unnamed_frames = part->origin.quality.frames / 2;
    assert_warns(parts, "50.0% of frames are unnamed");
}

static void test_unnamed_innermost_frames_count_however_deep_the_stack(void **state)
{
    g_autoptr(Parts) parts =
        parts_of("A;B;C;D;E;F;G;H;I;J;K;L;M;N;O;P;Q;R;S;T;U;V;W;Work;app!? 2000");
    profile_measure_quality(parts->pdata[0]);
    assert_warns(parts, "4.0% of frames are unnamed, and 100.0% of samples end in one");
}

static void test_an_idle_process_is_not_cpu_bound(void **state)
{
    g_autoptr(Parts) parts = parts_new();
    add_healthy(parts)->origin.duration_ns = 200 * NS_PER_S;
    assert_warns(parts, "not CPU-bound: the process used 5.0% of one core");
}

static void test_disagreements_with_the_kernel_do_not_cancel(void **state)
{
    g_autoptr(Parts) parts = parts_new();
    add_healthy(parts)->origin.quality.sampled_cpu_ns = 7 * NS_PER_S;
    assert_warns(parts, "account for 7.00 s of CPU time, but the kernel counted 10.00 s");
    add_healthy(parts)->origin.quality.sampled_cpu_ns = 13 * NS_PER_S;
    assert_warns(parts, "in 2 of 2 captures");
}

static void test_mixed_engines_are_named(void **state)
{
    g_autoptr(Parts) parts = parts_new();
    labels_set(add_healthy(parts)->origin.labels, "engine", "runtime");
    labels_set(add_healthy(parts)->origin.labels, "engine", "kernel");
    assert_warns(parts, "differ in engine (kernel, runtime)");
}

static void test_readers_warnings_are_counted_and_bounded(void **state)
{
    g_autoptr(Parts) parts = parts_new();
    for (int i = 0; i < 2000; i++) {
        json_t *warnings = add_healthy(parts)->origin.warnings;
        json_append_once(warnings, "own %d", i);
        json_append_once(warnings, "shared");
    }
    g_autoptr(json_t) report = run_view("top", parts);
    const json_t *warnings = json_object_get(report, "warnings");
    assert_int_equal(json_array_size(warnings), 9);
    assert_string_equal(json_string_value(json_array_get(warnings, 0)),
                        "shared (2000 of 2000 captures)");
    assert_contains(json_string_value(json_array_get(warnings, 8)), "1993 more warnings");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_healthy_capture_has_no_warning),
        cmocka_unit_test(test_few_samples_counts_those_shown),
        cmocka_unit_test(test_loss_and_incompleteness_have_figures),
        cmocka_unit_test(test_cut_stacks_and_unnamed_frames_have_their_share),
        cmocka_unit_test(test_unnamed_innermost_frames_count_however_deep_the_stack),
        cmocka_unit_test(test_an_idle_process_is_not_cpu_bound),
        cmocka_unit_test(test_disagreements_with_the_kernel_do_not_cancel),
        cmocka_unit_test(test_mixed_engines_are_named),
        cmocka_unit_test(test_readers_warnings_are_counted_and_bounded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
