#include "tests/unit/dotnet/synthetic.h"

#define RAW ((ReadOptions){.raw = true})
#define TIDY ((ReadOptions){0})

static Trace ten_samples(int version)
{
    Trace trace = trace_begin(version);
    for (int i = 1; i <= 10; i++)
        add_sample(&trace, 1, i * MS, MANAGED, i <= 7 ? STACK(SPIN + i, MAIN) : STACK(MAIN));
    add_rundown(&trace, 20 * MS);
    trace_end(&trace);
    return trace;
}

static void test_both_framings_give_the_same_samples(void **state)
{
    for (int version = 4; version <= 6; version += 2) {
        g_auto(Trace) trace = ten_samples(version);
        g_autoptr(Profile) profile = read_trace(&trace, RAW);
        assert_int_equal(cost(profile, "App!P.Spin()", false), 7);
        assert_int_equal(cost(profile, "App!P.Main()", false), 3);

        const Origin *origin = &profile->origin;
        assert_true(origin->quality.complete);
        assert_int_equal(origin->quality.events, 16);
        assert_int_equal(origin->quality.lost_events, 0);
        assert_int_equal(json_get_integer(origin->providers, SAMPLER), 10);
        assert_int_equal(origin->started_at_us, INT64_C(1772323200000000));
        assert_int_equal(origin->duration_ns, 11 * MS);
        assert_string_equal(json_get_text(origin->directories, "App"), "/srv/shop");
        assert_string_equal(json_get_text(origin->settings, "engine"), "runtime");
    }
}

static void test_a_window_keeps_its_samples_only(void **state)
{
    g_auto(Trace) trace = ten_samples(4);
    ReadOptions window = {.when = true, .windowed = true, .from_ns = 6 * MS, .to_ns = 8 * MS};
    g_autoptr(Profile) profile = read_trace(&trace, window);
    assert_int_equal(cost(profile, "App!P.Spin()", false), 2 * MS);
    assert_int_equal(cost(profile, "App!P.Main()", false), MS);
    assert_non_null(profile_when(profile, 0));
}

static void test_a_cut_at_any_offset_keeps_whole_blocks_or_says_so(void **state)
{
    for (int version = 4; version <= 6; version += 2) {
        g_auto(Trace) trace = ten_samples(version);
        double samples = 0;
        for (size_t size = 8; size < trace.file->len; size++) {
            g_autoptr(Profile) profile = profile_new(NULL, NULL);
            g_autoptr(Error) error = read_bytes(trace.file, size, profile);
            g_autofree char *wanted = g_strdup_printf("cut off at offset %zu", size);
            if (error) {
                assert_contains(error->message, wanted);
                assert_true(samples == 0);
                continue;
            }
            assert_json_has(profile->origin.warnings, wanted);
            assert_false(profile->origin.quality.complete);
            assert_in_range(profile->origin.quality.samples, samples, samples + 1);
            samples = profile->origin.quality.samples;
        }
        assert_true(samples == 10);
    }
}

static void test_damage_is_refused_with_its_offset(void **state)
{
    g_auto(Trace) trace = trace_begin(4);
    add_row(&trace, TABLE_EVENTS, (EventHeader){.metadata_id = 5, .sequence = 1});
    g_autoptr(Profile) first = profile_new(NULL, NULL);
    assert_error(read_bytes(trace.file, trace.file->len, first), ERROR_BAD_DATA,
                 "the event at offset 161 has the undefined type 5");

    trace.file->data[NETTRACE_HEADER_BYTES] = 0;
    g_autoptr(Profile) second = profile_new(NULL, NULL);
    assert_error(read_bytes(trace.file, trace.file->len, second), ERROR_BAD_DATA, "offset 102");
}

static void test_a_later_version_is_refused_by_number(void **state)
{
    g_auto(Trace) trace = ten_samples(6);
    trace.file->data[12] = 7;
    g_autoptr(Profile) profile = profile_new(NULL, NULL);
    assert_error(read_bytes(trace.file, trace.file->len, profile), ERROR_BAD_DATA, "version 7");
}

static void test_bytes_after_the_end_are_mentioned(void **state)
{
    g_auto(Trace) trace = ten_samples(4);
    trace_end(&trace);
    g_autoptr(Profile) profile = read_trace(&trace, RAW);
    assert_json_has(profile->origin.warnings, "the rest of the file was not read");
}

static void test_gaps_and_shortfalls_are_lost_events(void **state)
{
    g_auto(Trace) trace = trace_begin(4);
    add_event(&trace, "Shop", 1, "Sold", 1, MS);
    trace.sequence += 3;
    add_event(&trace, "Shop", 1, "Sold", 1, MS);
    trace.sequence += 20;
    put(&trace, MS, 8);
    put(&trace, 1, 4);
    put(&trace, SAMPLER_TID, 8);
    put(&trace, trace.sequence, 4);
    add_block(&trace, TABLE_SEQUENCE_POINT);
    add_event(&trace, "Shop", 1, "Sold", 1, MS);
    trace.sequence = 0; /* a new thread with the same id */
    add_event(&trace, "Shop", 1, "Sold", 1, MS);
    trace_end(&trace);

    g_autoptr(Profile) profile = read_trace(&trace, TIDY);
    assert_int_equal(profile->origin.quality.events, 4);
    assert_int_equal(profile->origin.quality.lost_events, 23);
    assert_int_equal(profile->row_count, 0);
}

static void test_one_stack_has_the_names_of_its_time(void **state)
{
    enum { REUSED = 0x9000 };
    g_auto(Trace) trace = trace_begin(4);
    add_rundown(&trace, -MS);
    add_method(&trace, RUNTIME, 143, 5 * MS, REUSED, "Dynamic", "B\U0001F600");
    add_method(&trace, RUNTIME, 144, 4 * MS, REUSED, "Dynamic", "A");
    add_stack(&trace, STACK(REUSED, MAIN));
    for (int i = 1; i <= 8; i++) {
        put(&trace, MANAGED, 4);
        add_event(&trace, SAMPLER, 0, "", 1, i * MS - 1);
    }
    trace_end(&trace);

    g_autoptr(Profile) profile = read_trace(&trace, RAW);
    assert_int_equal(cost(profile, "App!Dynamic.A()", false), 4);
    assert_int_equal(cost(profile, "App!Dynamic.B\U0001F600()", false), 4);
}

static void test_without_a_rundown_the_row_is_still_named(void **state)
{
    g_auto(Trace) trace = trace_begin(4);
    add_sample(&trace, 1, MS, MANAGED, STACK(SPIN));
    add_sample(&trace, 1, 2 * MS, MANAGED, STACK(0));
    trace_end(&trace);
    g_autoptr(Profile) profile = read_trace(&trace, TIDY);
    assert_int_equal(cost(profile, "?!?", false), MS);
    assert_int_equal(cost(profile, "[no stack]", false), MS);
    assert_json_has(profile->origin.warnings, "no rundown");
}

static void test_an_unnamed_stub_of_the_framework_goes_to_its_caller(void **state)
{
    enum { STUB = 0x9000 };
    g_auto(Trace) trace = trace_begin(4);
    add_sample(&trace, 1, MS, EXTERNAL, STACK(STUB, SLEEP, MAIN));
    add_sample(&trace, 1, 2 * MS, MANAGED, STACK(STUB, MAIN));
    add_rundown(&trace, 3 * MS);
    trace_end(&trace);

    g_autoptr(Profile) tidy = read_trace(&trace, TIDY);
    assert_int_equal(cost(tidy, "App!System.Threading.Thread.Sleep()", true), MS);
    assert_int_equal(cost(tidy, "?!?", false), MS);
    g_autoptr(Profile) raw = read_trace(&trace, RAW);
    assert_int_equal(cost(raw, "?!?", false), 2);

    /* In a trace that is cut off, it may be any method that the rundown did not reach. */
    g_autoptr(Profile) cut = profile_new(NULL, NULL);
    assert_ok(read_bytes(trace.file, trace.file->len - 1, cut));
    assert_int_equal(cost(cut, "?!?", true), MS);
}

static void test_cut_stacks_are_marked_unless_raw(void **state)
{
    g_auto(Trace) trace = trace_begin(4);
    uint64_t addresses[101] = {0};
    for (int i = 0; i < 100; i++)
        addresses[i] = SPIN;
    add_sample(&trace, 1, MS, MANAGED, addresses);
    add_sample(&trace, 1, 2 * MS, MANAGED, addresses + 1);
    trace_end(&trace);

    g_autoptr(Profile) tidy = read_trace(&trace, TIDY);
    profile_measure_quality(tidy);
    assert_true(tidy->origin.quality.cut_stacks == 1);
    assert_string_equal(profile_leaf(tidy, 1)->name, CUT_STACK_MARKER);

    g_autoptr(Profile) raw = read_trace(&trace, RAW);
    assert_true(raw->origin.quality.cut_stacks == 1);
    assert_int_equal(raw->stack_count, 101);
}

static Error *read_deep_samples(size_t depth, int samples)
{
    g_auto(Trace) trace = trace_begin(4);
    g_autofree uint64_t *addresses = g_new0(uint64_t, depth + 1);
    for (size_t i = 0; i < depth; i++)
        addresses[i] = SPIN;
    add_stack(&trace, addresses);
    add_rundown(&trace, MS);
    for (int i = 0; i < samples; i++)
        add_event(&trace, SAMPLER, 0, "", 1, i % 2 * 2 * MS);
    g_autoptr(Profile) profile = profile_new(NULL, NULL);
    return read_bytes(trace.file, trace.file->len, profile);
}

static void test_stacks_past_the_limits_are_refused(void **state)
{
    assert_error(read_deep_samples(MAX_STACK_DEPTH + 1, 1), ERROR_LIMIT, "100001 frames");
    assert_error(read_deep_samples(10000, 2000), ERROR_LIMIT, "256 times the file's size");
    assert_ok(read_deep_samples(100, 2000));
}

static void test_the_agents_events_fill_the_origin(void **state)
{
    g_auto(Trace) trace = trace_begin(4);
    put_utf16(&trace, "/usr/bin/dotnet /srv/Shop.dll --key secret");
    add_event(&trace, "Microsoft-DotNETCore-EventPipe", 1, "ProcessInfo", 1, 0);
    put_utf16(&trace,
              "{\"kind\": \"cpu\", \"labels\": {\"host\": \"a\"}, \"settings\": {\"n\": 1}}");
    add_event(&trace, AGENT_PROVIDER, 1, AGENT_EVENT_START, 1, 0);
    g_autoptr(Profile) unfinished = read_trace(&trace, TIDY);
    assert_false(unfinished->origin.quality.complete);

    put_utf16(&trace, "{\"complete\": false, \"reason\": \"the process exited\"}");
    add_event(&trace, AGENT_PROVIDER, 4, AGENT_EVENT_END, 1, 0);
    trace_end(&trace);
    g_autoptr(Profile) profile = read_trace(&trace, TIDY);
    assert_false(profile->origin.quality.complete);
    assert_string_equal(profile->origin.kind, "cpu");
    assert_string_equal(json_get_text(profile->origin.labels, "host"), "a");
    assert_int_equal(json_get_integer(profile->origin.settings, "n"), 1);
    assert_json_has(profile->origin.warnings, "the process exited");
    const json_t *process = json_array_get(profile->origin.processes, 0);
    assert_int_equal(json_get_integer(process, "pid"), PID);
    assert_string_equal(json_get_text(process, "name"), "dotnet");
    assert_contains(json_get_text(process, "command_line"), "--key secret");
}

/* Thread index, pid and mapping id are all `id`; every process has its code at one address. */
static void add_universal_process(Trace *trace, uint64_t id, const char *path, const char *symbol)
{
    put(trace, 5, 2);
    put(trace, id | 2 << 8 | id << 16 | 3 << 24 | id << 32, 5);
    add_block(trace, TABLE_THREADS);
    put_varint(trace, id);
    put_utf8(trace, strrchr(path, '/') + 1, 2);
    add_event(trace, "Universal.System", 0, "ExistingProcess", id, 0);

    uint64_t mapping[] = {id, MAIN, CALL, 0}, range[] = {id, id, MAIN, MAIN + 0xff};
    for (size_t i = 0; i < 4; i++)
        put_varint(trace, mapping[i]);
    put_utf8(trace, path, 2);
    add_event(trace, "Universal.System", 0, "ProcessMapping", id, 0);
    for (size_t i = 0; i < 4; i++)
        put_varint(trace, range[i]);
    put_utf8(trace, symbol, 2);
    add_event(trace, "Universal.System", 0, "ProcessSymbol", id, 0);
}

static void add_universal_sample(Trace *trace, const char *name, uint64_t thread, uint64_t value)
{
    put_varint(trace, value);
    add_event(trace, "Universal.Events", 0, name, thread, 9 * MS);
}

static void test_universal_processes_have_symbols_of_their_own(void **state)
{
    g_auto(Trace) trace = trace_begin(6);
    add_universal_process(&trace, 1, "/bin/web", "serve");
    add_universal_process(&trace, 2, "/memfd:doublemapper", "void [Shop] A.B::F(int32)[Tier1]");
    add_stack(&trace, STACK(MAIN + 0xff));
    add_universal_sample(&trace, "cpu", 1, 1);
    add_universal_sample(&trace, "cpu", 2, 3);
    add_universal_sample(&trace, "cswitch", 1, 5 * MS);
    add_stack(&trace, STACK(SPIN));
    add_universal_sample(&trace, "cpu", 1, 1);
    trace_end(&trace);

    g_autoptr(Profile) profile = read_trace(&trace, TIDY);
    assert_int_equal(cost(profile, "web!serve", false), MS);
    assert_int_equal(cost(profile, "web!serve", true), 5 * MS);
    assert_int_equal(cost(profile, "web!?", false), MS);
    assert_int_equal(cost(profile, "Shop!A.B.F(int)", false), 3 * MS);
    assert_int_equal(json_array_size(profile->origin.processes), 2);
    assert_string_equal(profile->threads[1].process, "web");

    g_autoptr(Profile) raw = read_trace(&trace, RAW);
    assert_int_equal(cost(raw, "Shop!A.B::F(int32)", false), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_both_framings_give_the_same_samples),
        cmocka_unit_test(test_a_window_keeps_its_samples_only),
        cmocka_unit_test(test_a_cut_at_any_offset_keeps_whole_blocks_or_says_so),
        cmocka_unit_test(test_damage_is_refused_with_its_offset),
        cmocka_unit_test(test_a_later_version_is_refused_by_number),
        cmocka_unit_test(test_bytes_after_the_end_are_mentioned),
        cmocka_unit_test(test_gaps_and_shortfalls_are_lost_events),
        cmocka_unit_test(test_one_stack_has_the_names_of_its_time),
        cmocka_unit_test(test_without_a_rundown_the_row_is_still_named),
        cmocka_unit_test(test_an_unnamed_stub_of_the_framework_goes_to_its_caller),
        cmocka_unit_test(test_cut_stacks_are_marked_unless_raw),
        cmocka_unit_test(test_stacks_past_the_limits_are_refused),
        cmocka_unit_test(test_the_agents_events_fill_the_origin),
        cmocka_unit_test(test_universal_processes_have_symbols_of_their_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
