/* PerfView's semantics. The worked examples come first; TraceEvent gives the same results. */
#include "lib/base/labels.h"
#include "tests/unit/views/parts.h"

#define APP                                                                                        \
    "app!Main;lib!Sort;lib!Cmp 4\napp!Main;lib!Sort;app!Key;lib!Hash 3\n"                          \
    "app!Main;app!Log;io!Write 2\napp!Main 1"

static void test_a_group_renames_frames(void **state)
{
    g_autoptr(Parts) parts = parts_of(APP);
    assert_text(top_of(parts, "--group '{%}!->module $1'"),
                "module app=1/10 module io=2/2 module lib=7/7");
}

static void test_an_entry_group_keeps_the_first_member(void **state)
{
    g_autoptr(Parts) parts = parts_of(APP);
    assert_text(top_of(parts, "--group 'LIB!=>LIB'"),
                "LIB <<lib!Hash>>=3/3 LIB <<lib!Sort>>=4/7 app!Key=0/3 app!Log=0/2 app!Main=1/10 "
                "io!Write=2/2");
}

static void test_fold_include_and_exclude_combine(void **state)
{
    g_autoptr(Parts) parts = parts_of(APP);
    assert_text(top_of(parts, "--fold ^lib! --include 'Main;Key|Log' --exclude write"),
                "app!Key=3/3 app!Main=0/3");
    assert_text(top_of(parts, "--fold ^lib! --include Main --include 'Key|Log' --exclude write"),
                "app!Key=3/3 app!Main=0/3");
}

static void test_recursion_counts_once(void **state)
{
    g_autoptr(Parts) parts = parts_of("Main;A;A;B;A 6\nMain;A;C 4");
    assert_text(top_of(parts, ""), "A=6/10 B=0/6 C=4/4 Main=0/10");
    g_autoptr(json_t) report = run_view("callers --focus A", parts);
    assert_text(describe(report, "callers", "value", NULL), "Main=7 B=3");
    assert_text(describe(report, "callees", "value", NULL), "C=4 B=3");
    assert_int_equal(json_get_integer(report, "exclusive"), 3);
    assert_int_equal(json_get_integer(report, "inclusive"), 10);

    g_autoptr(json_t) apart = run_view("callers --focus A --keep-recursion", parts);
    assert_text(describe(apart, "callers", "value", NULL), "Main=6 A=2 B=2");
}

static void test_fold_percent_spares_names_that_add_up(void **state)
{
    g_autoptr(Parts) parts = parts_of("Main;A;X 3\nMain;B;X 3\nMain;A;Y 4\nMain;A 50\nMain;B 40");
    assert_text(top_of(parts, "--fold-percent 5"), "A=54/57 B=40/43 Main=0/100 X=6/6");
    assert_text(top_of(parts, "--fold-percent 4%"), "A=50/57 B=40/43 Main=0/100 X=6/6 Y=4/4");
}

static void test_diff_subtracts_and_finds_overweight(void **state)
{
    g_autoptr(Parts) base = parts_of("Main;A 60\nMain;B 40");
    g_autoptr(Parts) test = parts_of("Main;A 90\nMain;B 30");
    g_autoptr(json_t) report = NULL;
    assert_ok(try_view("diff", base, test, &report));
    assert_text(describe(report, "rows", "exclusive_delta", "delta"),
                "A=30/30 B=-10/-10 Main=0/20");
    assert_text(describe(report, "rows", "base", "test"), "A=60/90 B=40/30 Main=100/120");
    assert_text(describe(report, "rows", "responsibility", "overweight"),
                "A=150/250 B=-50/-125 Main=100/100");
    assert_text(describe(report, "rows", "interest", NULL), "A=5 B=5 Main=2");
}

static void test_diff_keeps_rows_that_net_zero_and_folds_by_the_change(void **state)
{
    g_autoptr(Parts) base = parts_of("Main;Same 500\nMain;Gone 10");
    g_autoptr(Parts) test = parts_of("Main;Same 500\nMain;New 10");
    g_autoptr(json_t) report = NULL;
    assert_ok(try_view("diff --sort name", base, test, &report));
    assert_text(describe(report, "rows", "delta", NULL), "Gone=-10 Main=0 New=10 Same=0");
    assert_true(json_is_null(json_object_get(row_named(report, "Same"), "overweight")));

    part_add_lines(test->pdata[0], "Main;New 90");
    g_autoptr(json_t) folded = NULL;
    assert_ok(try_view("diff --sort name --fold-percent 20", base, test, &folded));
    assert_text(describe(folded, "rows", "exclusive_delta", "base"), "Main=-10/510 New=100/0");
}

static void test_groups_run_left_to_right(void **state)
{
    g_autoptr(Parts) parts = parts_of("a!One;b!Two 1");
    assert_text(top_of(parts, "--group '[note] One->Uno; Uno->Eins'"), "Eins=0/1 b!Two=1/1");
    assert_text(top_of(parts, "--group 'One->;{%}!->$1'"), "a!One=0/1 b=1/1");
    assert_text(top_of(parts, "--group 'One=>G;G->H'"), "G <<a!One>>=0/1 b!Two=1/1");
    assert_text(top_of(parts, "--group '!t%'"), "!Two=1/1 a!One=0/1");
    assert_text(top_of(parts, "--group 'One ->X'"), "a!One=0/1 b!Two=1/1");
}

static void test_filters_see_each_member_of_an_entry_group(void **state)
{
    g_autoptr(Parts) parts = parts_of("Main;lib!A;lib!B 2\nMain;lib!A 1");
    assert_text(top_of(parts, "--group 'lib!=>L' --include 'L <<lib!B'"),
                "L <<lib!A>>=2/2 Main=0/2");
    assert_text(top_of(parts, "--group 'lib!=>L' --exclude !B"), "L <<lib!A>>=1/1 Main=0/1");
    assert_text(top_of(parts, "--group 'lib!=>L' --fold !A"), "L <<lib!B>>=2/2 Main=1/3");
}

static void test_the_outermost_frame_never_folds(void **state)
{
    g_autoptr(Parts) parts = parts_of("A;A2;B 1");
    assert_text(top_of(parts, "--fold A"), "A=0/1 B=1/1");
    assert_text(top_of(parts, "--fold A --include A2"), "");
    assert_text(top_of(parts, "--fold A --exclude A2"), "");
}

static void test_an_empty_include_item_rejects_everything_and_says_so(void **state)
{
    g_autoptr(Parts) parts = parts_of(APP);
    g_autoptr(json_t) report = run_view("top --include 'Main;' --exclude ';'", parts);
    assert_int_equal(json_get_integer(report, "total"), 0);
    g_autofree char *warnings = json_to_text(json_object_get(report, "warnings"));
    assert_contains(warnings, "even an empty one");
}

static void test_fold_percent_charges_the_root_but_spares_cut_stacks(void **state)
{
    g_autoptr(Parts) parts = parts_of("Main 97\nSmall;Main 1\n[cut stack];Deep 1\n 1");
    assert_text(top_of(parts, "--fold-percent 5"), "Main=97/97 ROOT=2/100 [cut stack]=1/1");
}

static void add_sample(Profile *part, const char *frames, ThreadId thread, bool waiting)
{
    double values[] = {1, 2 * NS_PER_MS};
    profile_add(part, &(Sample){part_stack(part, frames), thread, waiting, NO_TIME, 0, values});
}

static Parts *two_processes(void)
{
    Parts *parts = parts_new();
    Profile *part = parts_add(parts, NULL);
    profile_add_metric(part, METRIC_TIME, UNIT_NANOSECONDS);
    add_sample(part, "Serve", profile_thread(part, 10, 11, "web", "worker"), false);
    add_sample(part, "Sleep", profile_thread(part, 10, 111, "web", "timer"), true);
    add_sample(part, "Query", profile_thread(part, 20, 21, "db", "worker"), false);
    return parts;
}

static void test_waiting_samples_metrics_and_raw(void **state)
{
    g_autoptr(Parts) parts = two_processes();
    assert_text(top_of(parts, ""), "Query=2/2 Serve=2/2");
    assert_text(top_of(parts, "--blocked --metric samples"), "Query=1/1 Serve=1/1 Sleep=1/1");
    assert_text(top_of(parts, "--raw --include Sleep"), "Sleep=2e+06/2e+06");
    json_t *report = NULL;
    assert_error(try_view("top --metric bytes", NULL, parts, &report), ERROR_MISUSE,
                 "has no metric 'bytes'");

    ((Profile *)parts->pdata[0])->origin.kind = g_strdup("wall");
    assert_text(top_of(parts, "--include Sleep"), "Sleep=2/2");
}

static void test_processes_and_threads_go_by_id_or_pattern(void **state)
{
    g_autoptr(Parts) parts = two_processes();
    assert_text(top_of(parts, "--blocked --process WEB"), "Serve=2/2 Sleep=2/2");
    assert_text(top_of(parts, "--blocked --process 20"), "Query=2/2");
    assert_text(top_of(parts, "--blocked --thread 11"), "Serve=2/2");
    assert_text(top_of(parts, "--blocked --thread 'timer;21'"), "Query=2/2 Sleep=2/2");
    assert_text(top_of(parts, "--blocked --process web --thread work"), "Serve=2/2");

    g_autoptr(json_t) report = run_view("top --by thread", parts);
    assert_text(json_to_text(json_object_get(row_named(report, "Query"), "by")),
                "{\"worker (21)\":2}");
}

static void test_options_that_the_data_cannot_honour_are_refused(void **state)
{
    g_autoptr(Parts) parts = parts_of(APP);
    json_t *report = NULL;
    assert_error(try_view("top --to-offset 1s", NULL, parts, &report), ERROR_CONFLICT,
                 "no sample times");
    assert_error(try_view("top --sort first", NULL, parts, &report), ERROR_CONFLICT,
                 "no sample times");
    assert_error(try_view("top --by thread", NULL, parts, &report), ERROR_CONFLICT,
                 "does not tell threads apart");
}

static void test_parts_of_different_units_are_never_added_up(void **state)
{
    g_autoptr(Parts) parts = two_processes();
    parts_add(parts, NULL);
    assert_text(top_of(parts, "--fold-percent 1"), "Query=2/2 Serve=2/2");

    part_add_lines(parts_add(parts, NULL), "Query 5");
    json_t *report = NULL;
    assert_error(try_view("top", NULL, parts, &report), ERROR_CONFLICT, "do not add up");
    assert_text(top_of(parts, "--metric samples"), "Query=6/6 Serve=1/1");
}

static void test_by_gives_the_heaviest_values_a_place_each(void **state)
{
    g_autoptr(Parts) parts = parts_new();
    for (int host = 1; host <= 40; host++) {
        g_autofree char *name = g_strdup_printf("web-%d", host);
        Profile *part = parts_add(parts, NULL);
        labels_set(part->origin.labels, "host", name);
        part_add_lines(part, host == 10  ? "Main;Odd 70\nMain 30"
                             : host > 31 ? "Main 2"
                                         : "Main 50");
    }
    g_autoptr(json_t) report = run_view("top --by host", parts);
    assert_string_equal(json_get_text(row_named(report, "Odd"), "histogram"),
                        "_________7______________________");
    assert_string_equal(json_get_text(row_named(report, "Main"), "histogram"),
                        "555555555A5555555555555555555551");
    assert_int_equal(json_object_size(json_object_get(row_named(report, "Main"), "by")), 40);
}

static void test_focus_takes_a_whole_name_or_a_unique_part(void **state)
{
    g_autoptr(Parts) parts = parts_of("app!Run;app!RunAsync;lib!Sort 2\napp!Run;app!Gone 1");
    static const char *const cases[][2] = {
        {"callers --focus app!Run", "app!Run"},
        {"callers --focus Run", "app!Run"},
        {"callers --focus async", "app!RunAsync"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(json_t) report = run_view(cases[i][0], parts);
        assert_string_equal(json_get_text(report, "focus"), cases[i][1]);
    }
    json_t *report = NULL;
    assert_error(try_view("callers --focus Ru", NULL, parts, &report), ERROR_MISUSE,
                 "2 names: 'app!Run', 'app!RunAsync'");
    assert_error(try_view("callers --focus Gone --exclude Gone", NULL, parts, &report),
                 ERROR_NOT_FOUND, "no name contains 'Gone'");
}

static void test_a_limited_tree_keeps_the_heaviest_nodes(void **state)
{
    g_autoptr(Parts) parts = parts_of(APP);
    g_autoptr(json_t) down = run_view("tree --limit 3", parts);
    assert_text(describe(down, "rows", "inclusive", "left_out"),
                "ROOT=10/0 app!Main=10/2 lib!Sort=7/3 lib!Cmp=4/0");
    assert_int_equal(json_get_integer(down, "left_out"), 5);
    g_autoptr(json_t) up = run_view("tree --invert --limit 4", parts);
    assert_text(describe(up, "rows", "inclusive", "depth"),
                "ROOT=10/0 lib!Cmp=4/1 lib!Sort=4/2 app!Main=4/3 lib!Hash=3/1");
}

/* With a sample at every depth, work that is quadratic or recursive would never end. */
static void test_the_deepest_stack_is_no_trouble(void **state)
{
    g_autoptr(Parts) parts = parts_new();
    Profile *part = parts_add(parts, NULL);
    FrameId frames[] = {frames_intern(part->frames, NULL, "Even", FRAME_OTHER),
                        frames_intern(part->frames, NULL, "Odd", FRAME_OTHER)};
    for (StackId stack = 0; stack < MAX_STACK_DEPTH;) {
        stack = profile_append_stack(part, stack, frames[stack % 2]);
        profile_add(part, &(Sample){stack, .time_ns = NO_TIME, .values = &(double){1}});
    }
    assert_text(top_of(parts, "--by host --fold-percent 1"), "Even=50000/100000 Odd=50000/99999");
    g_autoptr(json_t) callers = run_view("callers --focus Odd", parts);
    assert_text(describe(callers, "callers", "value", NULL), "Even=99999");
    g_autoptr(json_t) tree = run_view("tree --invert --limit 2", parts);
    assert_text(describe(tree, "rows", "inclusive", NULL), "ROOT=100000 Even=50000 Odd=50000");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_group_renames_frames),
        cmocka_unit_test(test_an_entry_group_keeps_the_first_member),
        cmocka_unit_test(test_fold_include_and_exclude_combine),
        cmocka_unit_test(test_recursion_counts_once),
        cmocka_unit_test(test_fold_percent_spares_names_that_add_up),
        cmocka_unit_test(test_diff_subtracts_and_finds_overweight),
        cmocka_unit_test(test_diff_keeps_rows_that_net_zero_and_folds_by_the_change),
        cmocka_unit_test(test_groups_run_left_to_right),
        cmocka_unit_test(test_filters_see_each_member_of_an_entry_group),
        cmocka_unit_test(test_the_outermost_frame_never_folds),
        cmocka_unit_test(test_an_empty_include_item_rejects_everything_and_says_so),
        cmocka_unit_test(test_fold_percent_charges_the_root_but_spares_cut_stacks),
        cmocka_unit_test(test_waiting_samples_metrics_and_raw),
        cmocka_unit_test(test_processes_and_threads_go_by_id_or_pattern),
        cmocka_unit_test(test_options_that_the_data_cannot_honour_are_refused),
        cmocka_unit_test(test_parts_of_different_units_are_never_added_up),
        cmocka_unit_test(test_by_gives_the_heaviest_values_a_place_each),
        cmocka_unit_test(test_focus_takes_a_whole_name_or_a_unique_part),
        cmocka_unit_test(test_a_limited_tree_keeps_the_heaviest_nodes),
        cmocka_unit_test(test_the_deepest_stack_is_no_trouble),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
