#include "tests/unit/formats/reading.h"

static const ReadOptions tidy = {0}, raw = {.raw = true}, by_thread = {.threads = true};

static Profile *read_text(const char *text, ReadOptions options)
{
    Profile *profile = NULL;
    assert_ok(read_bytes(text, strlen(text), options, &profile));
    return profile;
}

static char *stacks_of(const char *text, ReadOptions options)
{
    g_autoptr(Profile) profile = read_text(text, options);
    return describe(profile);
}

static Error *refusal_of(const char *text)
{
    g_autoptr(Profile) profile = NULL;
    return read_bytes(text, strlen(text), tidy, &profile);
}

static char *warnings_of(const char *text)
{
    g_autoptr(Profile) profile = read_text(text, tidy);
    return json_to_text(profile->origin.warnings);
}

#define assert_refused(text, part) assert_error(refusal_of(text), ERROR_BAD_DATA, part)

static void assert_warns(const char *text, const char *part)
{
    g_autofree char *warnings = warnings_of(text);
    assert_contains(warnings, part);
}

static void test_folded_takes_spaces_fractions_and_the_empty_stack(void **state)
{
    assert_text(stacks_of("a; b c  1.5\na;b c\t1e1\n 4\n", raw), " 4|a;b c 11.5");
    assert_text(stacks_of("{main};<module> 2\n", raw), "{main};<module> 2");
    assert_text(stacks_of("<Main>$;Worker 2 3\na 1\n", raw), "<Main>$;Worker 2 3|a 1");
}

static void test_folded_refuses_a_line_without_a_clear_count(void **state)
{
    assert_refused("a;b 1\n\na;c\n", "line 3, 'a;c': it does not end in a count");
    assert_refused("a;b\na;c 1\n", "line 1, 'a;b'");
    assert_refused("a;b 1,5\n", "line 1, 'a;b 1,5'");
    assert_refused("main 1,234\na;c 1\n", "line 1, 'main 1,234'");
    assert_refused("a;b 1\na;c -2\n", "line 2");
    assert_refused("a;b 1\na;c nan\n", "line 2");
    assert_refused("a;b 1\na;c 1e999\n", "line 2");
    assert_refused("a;b 1\nsome words\n", "line 2");
}

static void test_folded_refuses_what_has_two_readings(void **state)
{
    assert_refused("Load test 12\na;b 1\n", "line 1, 'Load test 12': it may be a title");
    assert_refused("a;b 1\n#a;c 2\n", "line 2, '#a;c 2': it may be a comment");
    assert_refused("a;b 1\n//share 2\n", "line 2, '//share 2': it may be a comment");
    assert_refused("a;b 1 2\na;c 3 4\n", "line 1, 'a;b 1 2': it ends in two numbers");
    assert_refused("a;b 7\na;b 1 234\n", "line 2, 'a;b 1 234': it ends in two numbers");
    assert_text(stacks_of("GC thread 12\nGC thread;b 1\n", raw), "GC thread 12|GC thread;b 1");
    assert_text(stacks_of("Load test; 12\n;#a;b 1; 2\n", raw), "#a;b 1 2|Load test 12");
}

static void test_a_title_is_kept_as_a_setting(void **state)
{
    g_autoptr(Profile) profile = read_text("Friday's run\na;b 1\n", tidy);
    assert_string_equal(json_get_text(profile->origin.settings, "title"), "Friday's run");
}

static void test_a_stack_may_be_as_deep_as_the_limit(void **state)
{
    g_autoptr(GString) line = g_string_new("f 1");
    for (int depth = 1; depth < MAX_STACK_DEPTH; depth++)
        g_string_prepend(line, "f;");
    g_autoptr(Profile) profile = read_text(line->str, tidy);
    assert_int_equal(profile->stack_count, MAX_STACK_DEPTH + 1);
    assert_error(refusal_of(g_string_prepend(line, "f;")->str), ERROR_LIMIT, "deeper than");
}

static void test_names_lose_what_changes_between_runs(void **state)
{
    const char *text =
        "/opt/v2/app!main+0x1f;0x7f00;lib.so!0xab;[unknown];perf-12.map!stub;f_[k] 1";
    assert_text(stacks_of(text, tidy), "app!main;?!?;lib.so!?;?!?;stub;f 1");
    assert_text(stacks_of(text, raw), text);
    assert_text(stacks_of("class [Lib]X[] [App] N.T::M(int32)[QuickJitted] 1", tidy),
                "App!N.T.M(int) 1");
}

static void test_pseudo_frames_become_threads_and_state(void **state)
{
    const char *text =
        "Process64 shop (7) Args: -v;Threads;Thread (8) CPU=1ms (Pool);a;CPU_TIME 2\n"
        "Process64 shop (7) Args: -v;Threads;Thread (8) CPU=1ms (Pool);a;BLOCKED_TIME 3\n"
        "Thread (9);BROKEN;a;Threads 4\n";
    g_autoptr(Profile) profile = read_text(text, by_thread);
    assert_text(describe(profile), "8: a 2|9: [cut stack];a;Threads 4");
    const Thread *thread = &profile->threads[1];
    assert_true(thread->pid == 7 && thread->samples == 5 &&
                profile->origin.quality.cut_stacks == 4);
    assert_string_equal(thread->process, "shop");
    assert_string_equal(thread->name, "Pool");
    assert_warns("a;UNMANAGED_CODE_TIME 1", "--blocked");
}

static void test_perf_script_finds_the_time_whatever_the_command(void **state)
{
    assert_text(
        stacks_of(
            "pool 2 [x] 10/11 [003] 5.25: 100 cycles:P:\n\t1f f(int) const+0x2 (/a/b (1).so)\n"
            "  b.c:12\n"
            "12 13 5.5: 50 cycles:P: 2f g (/a/app)\n",
            by_thread),
        "11: b (1).so!f(int) const 100|13: app!g 50");
}

static void test_perf_script_does_not_add_different_events(void **state)
{
    const char *text = "a 1 1.0: 1 sched:sched_switch: x\n\t1 s (m)\n"
                       "a 1 1.1: 1 sched:sched_switch: x\n\t1 s (m)\n"
                       "a 1 1.2: 5 cpu_core/cycles/:\n\t1 c (m)\n"
                       "a 1 1.3: 2 cpu_atom/cycles/:\n\t1 c (m)\n"
                       "a 1 1.4: PERF_RECORD_LOST lost 9\n";
    g_autoptr(Profile) profile = read_text(text, tidy);
    assert_text(describe(profile), "m!c 7");
    assert_int_equal(profile->origin.quality.lost_events, 9);
    assert_warns(text, "2 records of other events");
    assert_text(stacks_of(text, raw), "m!c 2|m!s 2");
}

static void test_perf_script_refuses_a_stray_line(void **state)
{
    assert_refused("a 1 1.0: cpu-clock:\n\t1 f (m)\nWarning: lost 3 chunks\n", "line 3");
}

static void test_perf_script_cut_inside_a_frame_is_incomplete(void **state)
{
    g_autoptr(Profile) cut = read_text("a 1 1.0: cpu-clock:\n\t1 f (m)\n\t2 g (/usr/l", tidy);
    assert_false(cut->origin.quality.complete);
    g_autoptr(Profile) whole = read_text("a 1 1.0: cpu-clock:\n\t1 f (m)\n\t2 g (m)", tidy);
    assert_true(whole->origin.quality.complete);
    g_autoptr(Profile) bare = read_text("a 1 1.0: cpu-clock:\n\t1 f\n\t2 g", tidy);
    assert_true(bare->origin.quality.complete);
}

#define SPEEDSCOPE(profiles)                                                                       \
    "{\"profiles\":[" profiles "],\"shared\":{\"frames\":[{\"name\":\"a\"},{\"name\":\"b\"}]}}"
#define SAMPLED(unit, samples, weights)                                                            \
    "{\"weights\":[" weights "],\"samples\":[" samples "],\"type\":\"sampled\",\"unit\":\"" unit   \
    "\"}"
#define EVENTED(events)                                                                            \
    "{\"type\":\"evented\",\"unit\":\"none\",\"endValue\":9,\"events\":[" events "]}"
#define EVENT(type, frame, at) "{\"type\":\"" #type "\",\"frame\":" #frame ",\"at\":" #at "},"

static void test_speedscope_converts_units_of_time(void **state)
{
    const char *text = SPEEDSCOPE(
        SAMPLED("seconds", "[0,1]", "0.5") "," SAMPLED("milliseconds", "[0],[]", "250,250"));
    assert_text(stacks_of(text, raw), " 0.25|a 0.25|a;b 0.5");
    assert_text(stacks_of(text, tidy), " 250000000|a 250000000|a;b 500000000");
    assert_refused(SPEEDSCOPE(SAMPLED("seconds", "", "") "," SAMPLED("bytes", "", "")),
                   "cannot be added");
}

static void test_speedscope_says_when_its_sample_count_is_made_up(void **state)
{
    assert_warns(SPEEDSCOPE(SAMPLED("seconds", "[0],[1]", "1,30")), "no sample counts");
    assert_text(warnings_of(SPEEDSCOPE(SAMPLED("seconds", "[0],[1]", "1,1"))), "[]");
    assert_text(warnings_of(SPEEDSCOPE(SAMPLED("none", "[0],[1]", "1,30"))), "[]");
}

static void test_speedscope_refuses_what_does_not_add_up(void **state)
{
    assert_refused(SPEEDSCOPE(SAMPLED("none", "[0],[1]", "1")), "2 samples but 1 weights");
    assert_refused(SPEEDSCOPE(SAMPLED("none", "[2]", "1")), "no frame 2");
    assert_refused(SPEEDSCOPE(EVENTED(EVENT(O, 0, 2) EVENT(C, 0, 1))), "comes after");
    assert_refused(SPEEDSCOPE(EVENTED(EVENT(O, 0, 1) EVENT(C, 1, 2))), "not the innermost");
    assert_refused("{\"profiles\":[{\"type\":\"sam", "cut off");
}

static void test_speedscope_counts_open_frames_to_the_end(void **state)
{
    const char *text = SPEEDSCOPE(EVENTED(EVENT(O, 0, 1) EVENT(O, 1, 2) EVENT(C, 1, 4)));
    assert_text(stacks_of(text, raw), "a 6|a;b 2");
    assert_warns(text, "never closed");
}

#define PERFVIEW(stacks, samples)                                                                  \
    "<StackSource><Frame ID='0'>a</Frame>\n" stacks "<Samples>" samples "</Samples></StackSource>"

static void test_perfview_xml_refuses_broken_links(void **state)
{
    assert_refused(PERFVIEW("", "<Sample StackID='3'/>"),
                   "line 2: there is no stack with the ID 3");
    assert_refused(PERFVIEW("<Stack ID='0' FrameID='5'/>", "<Sample StackID='0'/>"),
                   "no frame with the ID 5");
    assert_refused(PERFVIEW("<Stack ID='0' CallerID='0' FrameID='0'/>", "<Sample StackID='0'/>"),
                   "form a loop");
    assert_refused(PERFVIEW("<Frame ID='0'>b</Frame>", ""), "an ID that no other has");
    assert_refused(PERFVIEW("", "<Sample Metric='1,5'/>"), "Metric is '1,5'");
    assert_refused("<StackSource><Samples>", "cut off");
    assert_refused("<!DOCTYPE a [<!ENTITY b 'c'>]>" PERFVIEW("", ""), "entity");
}

static void test_perfview_doubts_a_metric_that_cannot_be_time(void **state)
{
    assert_warns(PERFVIEW("", "<Sample Time='3' Metric='106496'>a</Sample>"), "suggests bytes");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_folded_takes_spaces_fractions_and_the_empty_stack),
        cmocka_unit_test(test_folded_refuses_a_line_without_a_clear_count),
        cmocka_unit_test(test_folded_refuses_what_has_two_readings),
        cmocka_unit_test(test_a_title_is_kept_as_a_setting),
        cmocka_unit_test(test_a_stack_may_be_as_deep_as_the_limit),
        cmocka_unit_test(test_names_lose_what_changes_between_runs),
        cmocka_unit_test(test_pseudo_frames_become_threads_and_state),
        cmocka_unit_test(test_perf_script_finds_the_time_whatever_the_command),
        cmocka_unit_test(test_perf_script_does_not_add_different_events),
        cmocka_unit_test(test_perf_script_refuses_a_stray_line),
        cmocka_unit_test(test_perf_script_cut_inside_a_frame_is_incomplete),
        cmocka_unit_test(test_speedscope_converts_units_of_time),
        cmocka_unit_test(test_speedscope_says_when_its_sample_count_is_made_up),
        cmocka_unit_test(test_speedscope_refuses_what_does_not_add_up),
        cmocka_unit_test(test_speedscope_counts_open_frames_to_the_end),
        cmocka_unit_test(test_perfview_xml_refuses_broken_links),
        cmocka_unit_test(test_perfview_doubts_a_metric_that_cannot_be_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
