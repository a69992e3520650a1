#include "lib/dotnet/attribution.h"

#include "tests/unit/dotnet/synthetic.h"

enum { TICKS = 100, WORKER = 1, OTHER = 2 };

static void add_thread_cpu(Trace *trace, uint64_t tid, int64_t cpu_ns, const char *name)
{
    put(trace, tid, 8);
    put(trace, cpu_ns, 8);
    put_utf16(trace, name);
    add_event(trace, AGENT_PROVIDER, 2, AGENT_EVENT_THREAD_CPU, 0, 0);
}

static void end_poll(Trace *trace, int64_t time_ns, int64_t cpu_ns)
{
    put(trace, cpu_ns, 8);
    add_event(trace, AGENT_PROVIDER, 3, AGENT_EVENT_PROCESS_CPU, 0, time_ns);
}

static Trace begin_polling(void)
{
    Trace trace = trace_begin(4);
    add_thread_cpu(&trace, WORKER, 0, "worker");
    end_poll(&trace, 0, 0);
    return trace;
}

static Profile *finish(Trace *trace)
{
    add_rundown(trace, 1000 * MS);
    trace_end(trace);
    return read_trace(trace, (ReadOptions){0});
}

static Profile *finish_with_worker_cpu(Trace *trace, int64_t cpu_ns)
{
    add_thread_cpu(trace, WORKER, cpu_ns, "");
    end_poll(trace, TICKS * MS, cpu_ns);
    return finish(trace);
}

/* Spins for 5 of every 20 ticks. In the others it is in a native call, and is seen waking. */
static void add_alternation(Trace *trace, uint32_t spin_type, uint32_t waking_type)
{
    for (int i = 0; i < TICKS; i++) {
        if (i % 20 < 5)
            add_sample(trace, WORKER, i * MS, spin_type, STACK(SPIN + (i % 20 == 4), MAIN));
        else
            add_sample(trace, WORKER, i * MS, i % 20 == 19 ? waking_type : EXTERNAL,
                       STACK(CALL, MAIN));
    }
}

static void test_a_thread_that_alternates_is_charged_where_it_ran(void **state)
{
    static const uint32_t types[][2] = {
        {MANAGED, EXTERNAL},  /* .NET 8 */
        {EXTERNAL, EXTERNAL}, /* .NET 9 and early 10 */
        {MANAGED, MANAGED},   /* later 10 */
    };
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        for (int64_t cpu_ms = 25; cpu_ms >= 10; cpu_ms -= 15) { /* then on a loaded machine */
            g_auto(Trace) trace = begin_polling();
            add_alternation(&trace, types[i][0], types[i][1]);
            g_autoptr(Profile) profile = finish_with_worker_cpu(&trace, cpu_ms * MS);
            assert_int_equal(cost(profile, "App!P.Spin()", false), cpu_ms * MS);
            assert_int_equal(cost(profile, "App!P.Call()", false), 0);
            assert_int_equal(cost(profile, "App!P.Call()", true), 75 * MS);
            assert_int_equal(profile->origin.quality.sampled_cpu_ns, cpu_ms * MS);
        }
    }
}

static void test_the_same_stack_is_busy_or_blocked_as_the_kernel_says(void **state)
{
    static const uint64_t leaves[] = {CALL, SLEEP};
    static const char *const names[] = {"App!P.Call()", "App!System.Threading.Thread.Sleep()"};
    for (size_t leaf = 0; leaf < G_N_ELEMENTS(leaves); leaf++) {
        g_auto(Trace) trace = begin_polling();
        for (int i = 0; i < TICKS; i++)
            for (int thread = WORKER; thread <= OTHER; thread++)
                add_sample(&trace, thread, i * MS, EXTERNAL, STACK(leaves[leaf], MAIN));
        g_autoptr(Profile) profile = finish_with_worker_cpu(&trace, 60 * MS);
        assert_in_range(cost(profile, names[leaf], false), 59 * MS, 60 * MS);
        assert_in_range(cost(profile, names[leaf], true), 100 * MS, 141 * MS);
    }
}

static void test_short_bursts_wait_for_a_sample_that_ran(void **state)
{
    g_auto(Trace) trace = begin_polling();
    for (int i = 0; i < TICKS; i++) {
        bool working = i >= 95;
        add_sample(&trace, WORKER, i * MS, working ? MANAGED : EXTERNAL,
                   STACK(working ? SPIN : SLEEP, MAIN));
        if (i % 20 == 10) {
            add_thread_cpu(&trace, WORKER, i / 20 * MS, "");
            end_poll(&trace, i * MS + 1, i / 20 * MS);
        }
    }
    g_autoptr(Profile) profile = finish_with_worker_cpu(&trace, 5 * MS);
    assert_int_equal(cost(profile, "App!P.Spin()", false), 5 * MS);
}

static void test_a_thread_that_no_poll_saw_gets_the_rest_of_the_process(void **state)
{
    g_auto(Trace) trace = begin_polling();
    for (int i = 0; i < 50; i++)
        add_sample(&trace, OTHER, i * MS, MANAGED, STACK(SPIN, MAIN));
    end_poll(&trace, TICKS * MS, 40 * MS);
    g_autoptr(Profile) profile = finish(&trace);
    assert_int_equal(cost(profile, "App!P.Spin()", false), 40 * MS);
}

static void test_only_a_thread_that_never_waits_gets_back_what_the_sampler_took(void **state)
{
    for (int waits = 0; waits <= 1; waits++) {
        g_auto(Trace) trace = begin_polling();
        for (int i = 0; i < TICKS; i++) {
            bool waiting = waits && i % 10 == 0;
            add_sample(&trace, WORKER, i * MS, waiting ? EXTERNAL : MANAGED,
                       STACK(waiting ? SLEEP : SPIN, MAIN));
        }
        add_thread_cpu(&trace, WORKER, 80 * MS, "");
        add_thread_cpu(&trace, SAMPLER_TID, 15 * MS, "dotnet");
        end_poll(&trace, TICKS * MS, 95 * MS);
        g_autoptr(Profile) profile = finish(&trace);
        assert_int_equal(cost(profile, "App!P.Spin()", false), (waits ? 80 : 95) * MS);
        assert_int_equal(profile->origin.quality.sampled_cpu_ns, 95 * MS);
    }
}

static void test_cpu_without_samples_is_shown_but_the_samplers_is_not(void **state)
{
    g_auto(Trace) trace = begin_polling();
    add_sample(&trace, WORKER, MS, EXTERNAL, STACK(SLEEP, MAIN));
    add_thread_cpu(&trace, 10, 30 * MS, ".NET Server GC");
    add_thread_cpu(&trace, 11, 20 * MS, ".NET TieredComp");
    add_thread_cpu(&trace, 12, 15 * MS, "rdk:broker1");
    add_thread_cpu(&trace, SAMPLER_TID, 25 * MS, "dotnet");
    end_poll(&trace, TICKS * MS, 100 * MS);

    g_autoptr(Profile) profile = finish(&trace);
    assert_int_equal(cost(profile, GC_THREADS_MARKER, false), 30 * MS);
    assert_int_equal(cost(profile, JIT_THREADS_MARKER, false), 20 * MS);
    assert_int_equal(cost(profile, UNSAMPLED_MARKER, false), 25 * MS);
    assert_int_equal(profile->origin.quality.kernel_cpu_ns, 100 * MS);
    assert_int_equal(profile->origin.quality.sampled_cpu_ns, 75 * MS);
    assert_int_equal(profile->origin.quality.samples, 1);
    assert_json_has(profile->origin.warnings, "sampler used 25% or more of the process's CPU time");
}

static void test_without_cpu_times_stacks_and_types_decide(void **state)
{
    g_auto(Trace) trace = trace_begin(4);
    add_alternation(&trace, MANAGED, EXTERNAL);
    add_sample(&trace, WORKER, 100 * MS, EXTERNAL, STACK(POLL, SPIN, MAIN));
    add_sample(&trace, WORKER, 101 * MS + 1, MANAGED, STACK(SLEEP, MAIN));

    g_autoptr(Profile) profile = finish(&trace);
    assert_int_equal(cost(profile, "App!P.Spin()", false), 26 * MS);
    assert_int_equal(cost(profile, "App!P.Call()", true), 75 * MS);
    assert_int_equal(cost(profile, "App!System.Threading.Thread.Sleep()", true), MS);
    assert_json_has(profile->origin.warnings, "no CPU times of threads");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_thread_that_alternates_is_charged_where_it_ran),
        cmocka_unit_test(test_the_same_stack_is_busy_or_blocked_as_the_kernel_says),
        cmocka_unit_test(test_short_bursts_wait_for_a_sample_that_ran),
        cmocka_unit_test(test_a_thread_that_no_poll_saw_gets_the_rest_of_the_process),
        cmocka_unit_test(test_only_a_thread_that_never_waits_gets_back_what_the_sampler_took),
        cmocka_unit_test(test_cpu_without_samples_is_shown_but_the_samplers_is_not),
        cmocka_unit_test(test_without_cpu_times_stacks_and_types_decide),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
