#include <math.h>

#include "lib/base/labels.h"
#include "lib/profile/statistics.h"
#include "tests/unit/views/parts.h"
#include "tests/unit/views/simulation.h"

#define OTHERS "Main;P 2000\nMain;Q 1500\nMain;R 1000\n"

static Parts *runs_of(int count, const char *lines)
{
    Parts *parts = parts_new();
    while (count-- > 0)
        part_add_lines(parts_add(parts, NULL), lines);
    return parts;
}

/* The outcome, then every row whose verdict is not `same`. */
static char *verdicts_of(Parts *base, Parts *test, const char *options)
{
    g_autofree char *command = g_strconcat("diff --gate --limit 0 ", options, NULL);
    g_autoptr(json_t) report = NULL;
    assert_ok(try_view(command, base, test, &report));
    GString *text = g_string_new(json_get_text(report, "gate"));
    if (json_get_text(report, "reason"))
        g_string_append_printf(text, ": %s", json_get_text(report, "reason"));
    size_t index;
    json_t *row;
    json_array_foreach (json_object_get(report, "rows"), index, row)
        if (!json_get_text(report, "reason") && strcmp(json_get_text(row, "verdict"), "same") != 0)
            g_string_append_printf(text, " %s:%s", json_get_text(row, "name"),
                                   json_get_text(row, "verdict"));
    return g_string_free(text, false);
}

/* With statistics and without. */
static void assert_verdicts(const char *before, const char *after, const char *wanted)
{
    g_autoptr(Parts) base = runs_of(8, before);
    g_autoptr(Parts) test = runs_of(8, after);
    assert_text(verdicts_of(base, test, ""), wanted);
    assert_text(verdicts_of(base, test, "--thresholds-only"), wanted);
}

static void assert_outcome(Parts *base, Parts *test, const char *options, const char *part)
{
    g_autofree char *verdicts = verdicts_of(base, test, options);
    assert_contains(verdicts, part);
}

static void test_p_values_match_published_quantiles(void **state)
{
    static const double cases[][3] = {
        {12.7062, 1, 0.05}, {2.7764, 4, 0.05},   {3.1693, 10, 0.01},
        {0.6828, 30, 0.5},  {4.0728, 15, 0.001}, {1.95996, 1e6, 0.05},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_true(fabs(difference_p((Difference){-cases[i][0], cases[i][1]}) / cases[i][2] - 1) <
                    1e-3);
    assert_true(difference_p((Difference){0, 5}) == 1);
    assert_true(difference_p((Difference){INFINITY, 5}) == 0);
}

static void test_welch_and_a_canary(void **state)
{
    Spread base = spread_of((double[]){1, 2, 3, 4, 5}, 5);
    Difference welch = difference_of(base, spread_of((double[]){4, 8, 12}, 3));
    assert_float_equal(welch.t, 2.0702, 1e-4);
    assert_float_equal(welch.freedom, 2.3821, 1e-4);
    Difference canary = difference_of(base, spread_of((double[]){9}, 1));
    assert_float_equal(canary.t, 6 / sqrt(2.5 * 1.2), 1e-4);
    assert_float_equal(canary.freedom, 4, 0);
}

static void test_discoveries_step_up(void **state)
{
    assert_float_equal(discovery_cutoff((double[]){0.9, 0.03, 0.02, 0.031}, 4, 0.05), 0.0375, 1e-7);
    assert_float_equal(discovery_cutoff((double[]){0.9, 0.5}, 2, 0.05), 0.025, 1e-7);
}

static void test_growth_is_named_where_it_is(void **state)
{
    assert_verdicts(OTHERS "Main;A;B;Leaf 500\nMain;A;B 20",
                    OTHERS "Main;A;B;Leaf 1000\nMain;A;B 20", "regressed Leaf:regressed");
    assert_verdicts(OTHERS "Main 200", OTHERS "Main 400", "regressed Main:regressed");
    assert_verdicts(OTHERS, OTHERS "Main;A;New 300", "regressed New:regressed");
    assert_verdicts(OTHERS "Main;A;X 300\nMain;A;Y 400\nMain;A 400",
                    OTHERS "Main;A;X 600\nMain;A;Y 800\nMain;A 400",
                    "regressed Y:regressed X:regressed");
    assert_verdicts(OTHERS "Main;A;B;A;B;Leaf 500", OTHERS "Main;A;B;A;B;Leaf 900",
                    "regressed Leaf:regressed");
}

static void test_a_method_that_does_more_is_named_and_not_its_callees(void **state)
{
    assert_verdicts(OTHERS "Main;A;X 300\nMain;A;Y 300\nMain;A 100",
                    OTHERS "Main;A;X 600\nMain;A;Y 600\nMain;A 200", "regressed A:regressed");
    assert_verdicts("Main;A;Burn 500\nMain;B;Burn 2000\nMain;C;Burn 1000",
                    "Main;A;Burn 1000\nMain;B;Burn 2000\nMain;C;Burn 1000",
                    "regressed A:regressed");
    assert_verdicts(OTHERS "Main;app!A;System.Linq!Sort 500",
                    OTHERS "Main;app!A;System.Linq!Sort 1000", "regressed app!A:regressed");
    assert_verdicts(OTHERS "Main;P;Log 200\nMain;Q;Log 200",
                    OTHERS "Main;P;Log 500\nMain;Q;Log 500", "regressed Log:regressed");
}

static void test_an_improvement_does_not_make_the_rest_regress(void **state)
{
    assert_verdicts(OTHERS "Main;A 9000", OTHERS "Main;A 1000", "passed A:improved");
    assert_verdicts("A 5000\nB 5000", "A 1000\nB 5000", "passed A:improved");
    assert_verdicts(OTHERS "Main;A 500\nMain;B 900", OTHERS "Main;A 900\nMain;B 500",
                    "regressed A:regressed B:improved");
    assert_verdicts(OTHERS, "Main;P 4000\nMain;Q 3000\nMain;R 2000", "passed");
}

static void test_renames_and_inlining_have_moved(void **state)
{
    assert_verdicts(OTHERS "Main;Old 500", OTHERS "Main;New 500", "passed New:moved Old:moved");
    assert_verdicts(OTHERS "Main;Old;X 500", OTHERS "Main;New;X 500", "passed New:moved Old:moved");
    static const char *const pairs[][2] = {
        {OTHERS "Main;A 100\nMain;A;B 500", OTHERS "Main;A 600"},
        {OTHERS "Main;A 100\nMain;A;B 500", OTHERS "Main;A 400\nMain;A;B 200"},
        {OTHERS "Main;A;B;C 500\nMain;A;B 300", OTHERS "Main;A;C 500\nMain;A 300"},
        {OTHERS "Main;A;B 500\nMain;A 300", OTHERS "Main;A2;B2 500\nMain;A2 300"},
        {OTHERS "Main;P;Old 400\nMain;Q;Old 300", OTHERS "Main;P;New 400\nMain;Q;New 300"},
        {OTHERS "Main;Whole 900", OTHERS "Main;Half 500\nMain;Rest 400"},
    };
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(pairs); i++) {
        g_autoptr(Parts) base = runs_of(8, pairs[i / 2][i % 2]);
        g_autoptr(Parts) test = runs_of(8, pairs[i / 2][1 - i % 2]);
        g_autofree char *verdicts = verdicts_of(base, test, "");
        assert_contains(verdicts, "passed");
        assert_contains(verdicts, "moved");
        assert_null(strstr(verdicts, "improved"));
    }
}

static void test_a_move_hides_no_growth(void **state)
{
    assert_verdicts(OTHERS "Main;Old 500", OTHERS "Main;New 1000",
                    "regressed New:regressed Old:moved");
    assert_verdicts(OTHERS "Main;Old 500", OTHERS "Main;New 500\nMain;Extra 250",
                    "regressed Extra:regressed New:moved Old:moved");
    assert_verdicts(OTHERS "Main;P;Old 500", OTHERS "Main;Q;New 500",
                    "regressed New:regressed Old:improved");
}

static Parts *timed_runs(const char *lines)
{
    Parts *parts = parts_new();
    for (int i = 0; i < 8; i++) {
        Profile *part = parts_add(parts, NULL);
        profile_add_metric(part, METRIC_TIME, "milliseconds");
        part_add_lines(part, lines);
    }
    return parts;
}

static void test_each_criterion_can_be_set(void **state)
{
    g_autoptr(Parts) base = timed_runs(OTHERS "Main;A 200");
    g_autoptr(Parts) test = timed_runs(OTHERS "Main;A 280");
    assert_text(verdicts_of(base, test, ""), "passed");
    assert_text(verdicts_of(base, test, "--min 50ms"), "regressed A:regressed");
    assert_text(verdicts_of(base, test, "--min 0 --threshold 50%"), "passed");
    assert_text(verdicts_of(base, test, "--min 0 --significance 1e-12"), "passed A:inconclusive");
    assert_outcome(base, test, "--min 1m", "costs less than --min");
    static const char *const bad[] = {
        "--threshold -1",   "--threshold 0.05", "--threshold=", "--significance 0",
        "--significance 5", "--min 5",          "--gate --raw"};
    for (size_t i = 0; i < G_N_ELEMENTS(bad); i++) {
        g_autofree char *command = g_strconcat("diff ", bad[i], NULL);
        g_autoptr(json_t) report = NULL;
        assert_error(try_view(command, base, test, &report), ERROR_MISUSE, "--");
    }
}

static void label_all(Parts *parts, const char *name, unsigned values)
{
    for (unsigned i = 0; i < parts->len; i++) {
        g_autofree char *value = g_strdup_printf("%u", i % values);
        labels_set(((Profile *)parts->pdata[i])->origin.labels, name, value);
    }
}

static void test_the_unit_is_the_host_else_the_process(void **state)
{
    g_autoptr(Parts) base = runs_of(8, OTHERS "Main;A 500");
    g_autoptr(Parts) test = runs_of(8, OTHERS "Main;A 1000");
    static const struct {
        const char *label;
        unsigned values;
        const char *outcome;
    } steps[] = {
        {"pid", 1, "regressed A"}, /* files are runs, whatever they say */
        {"capture", 8, "1 run against 1 run"},
        {"pid", 4, "regressed A"},
        {"host", 1, "regressed A"},
        {"host", 2, "2 hosts against 2 hosts"},
        {"host", 4, "regressed A"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        label_all(base, steps[i].label, steps[i].values);
        label_all(test, steps[i].label, steps[i].values);
        assert_outcome(base, test, "", steps[i].outcome);
    }
}

static void test_a_small_side_never_passes(void **state)
{
    g_autoptr(Parts) many = runs_of(8, OTHERS "Main;A 500");
    g_autoptr(Parts) canary = runs_of(1, OTHERS "Main;A 1000");
    g_autoptr(Parts) empty = runs_of(8, "");
    g_autoptr(Parts) thin = runs_of(8, "Main;P 20\nMain;Q 15\nMain;R 10\nMain;A 5");
    g_autoptr(Parts) tiny = runs_of(1, "Main;P 2");
    g_autoptr(Parts) negative = runs_of(8, OTHERS "Main;A -5");
    assert_text(verdicts_of(many, canary, ""), "regressed A:regressed");
    assert_outcome(canary, canary, "", "inconclusive: 1 run against 1 run");
    assert_text(verdicts_of(canary, canary, "--thresholds-only"), "passed");
    assert_outcome(many, empty, "", "inconclusive: the test side has no samples");
    assert_outcome(empty, many, "--thresholds-only", "inconclusive: the base side has no samples");
    assert_outcome(many, many, "--include nothing", "inconclusive");
    assert_outcome(many, thin, "", "inconclusive: the test side has only 400 samples");
    assert_outcome(many, tiny, "--thresholds-only", "only 2 samples");
    assert_outcome(many, negative, "", "negative weights");
}

static void test_large_growth_that_is_not_settled_does_not_pass(void **state)
{
    g_autoptr(Parts) base = runs_of(3, OTHERS "Main;A 60");
    g_autoptr(Parts) test = runs_of(3, OTHERS "Main;A 110");
    assert_outcome(base, test, "", "inconclusive: A went from 1.3% to 2.4%");
}

/* A run for each cost, which takes the place of every # in `lines`. */
static Parts *runs_costing(const char *lines, const char *costs)
{
    Parts *parts = parts_new();
    g_auto(GStrv) each = g_strsplit(costs, " ", 0);
    for (char **cost = each; *cost; cost++) {
        g_autoptr(GString) run = g_string_new(lines);
        g_string_replace(run, "#", *cost, 0);
        part_add_lines(parts_add(parts, NULL), run->str);
    }
    return parts;
}

static void test_large_growth_among_unsteady_runs_passes_with_a_warning(void **state)
{
    static const char steady[] = "500 500 500 500 500", unsteady[] = "700 700 2000 2000 2000";
    static const struct {
        const char *base, *base_costs, *test, *test_costs, *options, *warning;
    } cases[] = {
        {"Main;A #", steady, "Main;A #", unsteady, "", "A went from 10.0% to"},
        {"Main;A #", steady, "Main;A #", unsteady, "--significance 0.05", "A went from 10.0% to"},
        {"Main;A #", "500 500 500", "Main;A #", "1500 3000 6000", "", "A went from 10.0% to 43.8%"},
        {"Main;A;Kid 3000\nMain;A #", steady, "Main;A;Kid 3000\nMain;A #", unsteady, "",
         "the own cost of A went from 6.2% to"},
        {"Main;Small #\nMain;Big #0", "50 50 50 50 50", "Main;Small #\nMain;Big #0",
         "70 70 200 200 200", "", "Big went from 9.9% to"},
        {"Main;A #\nMain;A;Kid #0", "50 50 50 50 50", "Main;A #\nMain;A;Kid #0",
         "70 70 200 200 200", "", "A went from 10.9% to"},
        {"Main;A #", steady, "Main;A #", unsteady, "--min 3000", NULL},
        {"Main;A #", steady, "Main;A #", unsteady, "--threshold 500%", NULL},
        {"Main;Old #", unsteady, "Main;New #", "400 400 2000 2000 2000", "", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *before = g_strconcat(OTHERS, cases[i].base, NULL);
        g_autofree char *after = g_strconcat(OTHERS, cases[i].test, NULL);
        g_autoptr(Parts) base = runs_costing(before, cases[i].base_costs);
        g_autoptr(Parts) test = runs_costing(after, cases[i].test_costs);
        g_autofree char *command = g_strconcat("diff --gate ", cases[i].options, NULL);
        g_autoptr(json_t) report = NULL;
        assert_ok(try_view(g_strchomp(command), base, test, &report));
        assert_string_equal(json_get_text(report, "gate"), "passed");
        if (strstr(cases[i].test, ";A "))
            assert_string_equal(json_get_text(row_named(report, "A"), "verdict"), "same");
        const json_t *warnings = json_object_get(report, "warnings");
        assert_int_equal(json_array_size(warnings), cases[i].warning != NULL);
        if (cases[i].warning)
            assert_contains(json_nth_text(warnings, 0), cases[i].warning);
    }
}

static void test_costs_are_means_and_settings_are_compared(void **state)
{
    g_autoptr(Parts) base = runs_of(2, "Main;A 60\nMain;B 40");
    g_autoptr(Parts) test = runs_of(5, "Main;A 90\nMain;B 30");
    labels_set(((Profile *)base->pdata[0])->origin.settings, "engine", "runtime");
    labels_set(((Profile *)test->pdata[0])->origin.labels, "engine", "kernel");
    g_autoptr(json_t) report = NULL;
    assert_ok(try_view("diff", base, test, &report));
    assert_true(json_get_number(row_named(report, "A"), "delta") == 30);
    assert_true(json_get_number(row_named(report, "B"), "exclusive_delta") == -10);
    assert_true(json_get_number(row_named(report, "A"), "overweight") == 250);
    assert_null(json_object_get(report, "gate"));
    assert_contains(json_nth_text(json_object_get(report, "warnings"), 0),
                    "engine is runtime in base and kernel in test");
}

static void test_a_slice_of_the_simulation(void **state)
{
    assert_int_equal(simulate(SCENARIO_GROWTH, 2).alone, 2);
    assert_int_equal(simulate(SCENARIO_RENAME, 2).moved, 2);
    for (Scenario scenario = 0; scenario < SCENARIO_COUNT; scenario++)
        if (scenario != SCENARIO_GROWTH)
            assert_int_equal(simulate(scenario, 2).failed, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_p_values_match_published_quantiles),
        cmocka_unit_test(test_welch_and_a_canary),
        cmocka_unit_test(test_discoveries_step_up),
        cmocka_unit_test(test_growth_is_named_where_it_is),
        cmocka_unit_test(test_a_method_that_does_more_is_named_and_not_its_callees),
        cmocka_unit_test(test_an_improvement_does_not_make_the_rest_regress),
        cmocka_unit_test(test_renames_and_inlining_have_moved),
        cmocka_unit_test(test_a_move_hides_no_growth),
        cmocka_unit_test(test_each_criterion_can_be_set),
        cmocka_unit_test(test_the_unit_is_the_host_else_the_process),
        cmocka_unit_test(test_a_small_side_never_passes),
        cmocka_unit_test(test_large_growth_that_is_not_settled_does_not_pass),
        cmocka_unit_test(test_large_growth_among_unsteady_runs_passes_with_a_warning),
        cmocka_unit_test(test_costs_are_means_and_settings_are_compared),
        cmocka_unit_test(test_a_slice_of_the_simulation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
