/* Collections, costs and awaits, from events in orders that a live process gives only by chance. */
#include "lib/dotnet/requests.h"
#include "lib/profile/costs.h"
#include "lib/spec/catalogue.h"
#include "tests/unit/dotnet/synthetic.h"

enum {
    GC_START = 1,
    GC_END,
    RESTART_END,
    HEAP_SIZES,
    RESTART_BEGIN = 7,
    SUSPEND_END,
    SUSPEND_BEGIN
};
enum { FOR_OTHER, FOR_GC, FOR_GC_PREPARATION = 6, BLOCKING = 0, BACKGROUND };
enum { WORKER = 1, COLLECTOR };

static void at(Trace *trace, int time_ms, uint64_t thread, uint32_t id)
{
    add_event(trace, RUNTIME, id, "", thread, time_ms * MS);
}

static void suspend(Trace *trace, int time_ms, uint64_t thread, uint32_t reason)
{
    put(trace, reason, 8);
    at(trace, time_ms, thread, SUSPEND_BEGIN);
    at(trace, time_ms + 1, thread, SUSPEND_END);
}

static void restart(Trace *trace, int time_ms, uint64_t thread)
{
    at(trace, time_ms - 1, thread, RESTART_BEGIN);
    at(trace, time_ms, thread, RESTART_END);
}

static void start(Trace *trace, int time_ms, uint64_t number, uint64_t generation, uint64_t type)
{
    put(trace, number | generation << 32, 8);
    put(trace, type << 32, 8);
    at(trace, time_ms, WORKER, GC_START);
}

static void end(Trace *trace, int time_ms, uint64_t number)
{
    put(trace, number, 8);
    at(trace, time_ms, WORKER, GC_END);
    for (int i = 0; i < 12; i++)
        put(trace, 100, 8);
    at(trace, time_ms, WORKER, HEAP_SIZES);
}

/* "NUMBER:TYPE:PAUSE" for each collection, and then any warning. */
static char *collections(Trace *trace)
{
    trace_end(trace);
    g_autoptr(json_t) query = json_pack("{ss}", "about", "gc");
    g_autoptr(Profile) profile = read_trace(trace, (ReadOptions){.query = query});
    const json_t *rows = json_object_get(profile->origin.answer, "rows");
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        g_string_append_printf(text, "%g:%s:%g ", json_get_number(row, "number"),
                               json_get_text(row, "type"), json_get_number(row, "pause_ms"));
    }
    return g_string_free(g_string_append(text, json_nth_text(profile->origin.warnings, 0) ?: ""),
                         false);
}

static void test_the_samplers_restart_does_not_end_a_pause(void **state)
{
    g_auto(Trace) trace = trace_begin(4);
    suspend(&trace, 10, WORKER, FOR_GC);
    start(&trace, 12, 1, 0, BLOCKING);
    end(&trace, 18, 1);
    restart(&trace, 20, WORKER);
    /* Another thread's events come later in the file, whenever they happened. */
    suspend(&trace, 5, SAMPLER_TID, FOR_OTHER);
    at(&trace, 8, SAMPLER_TID, RESTART_BEGIN);
    at(&trace, 14, SAMPLER_TID, RESTART_END);
    suspend(&trace, 30, SAMPLER_TID, FOR_OTHER);
    restart(&trace, 90, SAMPLER_TID);
    assert_text(collections(&trace), "1:blocking:10 ");
}

static void test_a_background_collection_has_only_its_own_suspensions(void **state)
{
    g_auto(Trace) trace = trace_begin(6);
    suspend(&trace, 10, WORKER, FOR_GC);
    start(&trace, 12, 1, 2, BACKGROUND);
    restart(&trace, 15, COLLECTOR);
    suspend(&trace, 20, SAMPLER_TID, FOR_OTHER);
    restart(&trace, 29, SAMPLER_TID);
    suspend(&trace, 30, WORKER, FOR_GC);
    start(&trace, 32, 2, 0, 2);
    end(&trace, 35, 2);
    restart(&trace, 37, WORKER);
    suspend(&trace, 100, COLLECTOR, FOR_GC_PREPARATION);
    restart(&trace, 103, COLLECTOR);
    end(&trace, 500, 1);
    assert_text(collections(&trace), "1:background:8 2:foreground:7 ");
}

static void test_a_background_collection_that_never_let_the_program_run_is_blocking(void **state)
{
    g_auto(Trace) trace = trace_begin(4);
    suspend(&trace, 10, WORKER, FOR_GC);
    start(&trace, 12, 1, 2, BACKGROUND);
    end(&trace, 33, 1);
    restart(&trace, 35, WORKER);
    assert_text(collections(&trace), "1:blocking:25 ");
}

static void test_a_collection_that_lost_its_end_is_left_out_with_a_warning(void **state)
{
    g_auto(Trace) trace = trace_begin(4);
    suspend(&trace, 10, WORKER, FOR_GC);
    start(&trace, 12, 1, 0, BLOCKING);
    suspend(&trace, 5000, WORKER, FOR_GC);
    start(&trace, 5002, 9, 0, BLOCKING);
    end(&trace, 5003, 9);
    restart(&trace, 5005, WORKER);
    assert_text(collections(&trace),
                "9:blocking:5 left out 1 collection whose start or end is not in the capture");
}

static void add_throw(Trace *trace, int time_ms, uint64_t thread, const uint64_t *stack)
{
    add_stack(trace, stack);
    put_utf16(trace, "Oops");
    put_utf16(trace, "");
    at(trace, time_ms, thread, 80);
}

static void test_each_cost_is_selected_with_its_own_samples(void **state)
{
    g_auto(Trace) trace = trace_begin(4);
    for (int i = 1; i <= 5; i++)
        add_sample(&trace, WORKER, i * MS, MANAGED, STACK(SPIN, MAIN));
    add_throw(&trace, 2, WORKER, STACK(SPIN, MAIN));
    at(&trace, 3, WORKER, 81);
    at(&trace, 7, WORKER, 91);
    add_rundown(&trace, 10 * MS);
    trace_end(&trace);
    g_autoptr(Profile) all = read_trace(&trace, (ReadOptions){.figures = true});
    static const struct {
        const char *metric;
        double samples, value;
    } costs[] = {{"samples", 5, 5}, {"exceptions", 1, 1}, {"lock-wait", 1, 4 * MS}};
    for (size_t i = 0; i < G_N_ELEMENTS(costs); i++) {
        g_autoptr(Profile) one = profile_select_cost(all, costs[i].metric);
        assert_int_equal(one->row_count, 1);
        assert_int_equal(profile_values(one, 0)[0], costs[i].samples);
        assert_int_equal(profile_values(one, 0)[profile_find_metric(one, costs[i].metric)],
                         costs[i].value);
    }
}

enum { RESUME = 0x6000 };

static void add_task_event(Trace *trace, int time_ms, uint64_t thread, const char *name,
                           uint64_t task)
{
    put(trace, 0, strstr(name, "WaitContinuation") ? 0 : 8);
    put(trace, task | UINT64_C(2) << 32, 8);
    add_event(trace, PROVIDER_TASKS, 0, name, thread, time_ms * MS);
}

static void check_continuation(const char *set_aside, const char *taken_up)
{
    g_auto(Trace) trace = trace_begin(4);
    add_stack(&trace, STACK(RESUME, CALL, MAIN));
    add_task_event(&trace, 1, 1, set_aside, 7);
    add_task_event(&trace, 2, 2, taken_up, 7);
    add_throw(&trace, 3, 2, STACK(SPIN, CALL, RESUME, SLEEP));
    add_throw(&trace, 4, 2, STACK(SPIN, SLEEP));
    add_task_event(&trace, 5, 2, "TaskWaitContinuationComplete", 7);
    add_throw(&trace, 6, 2, STACK(SPIN, CALL, RESUME, SLEEP));
    add_rundown(&trace, 10 * MS);
    add_method(&trace, RUNDOWN, 144, 10 * MS, RESUME, "System.Runtime.CompilerServices.Box",
               "Resume");
    trace_end(&trace);

    g_autoptr(Profile) profile = read_trace(&trace, (ReadOptions){0});
    g_autoptr(GString) text = g_string_new(NULL);
    for (uint32_t row = 0; row < profile->row_count; row++) {
        for (StackId id = profile->rows[row].stack; id; id = profile->stacks[id].caller)
            g_string_append(text, strrchr(profile_leaf(profile, id)->name, '.') ?: " ");
    }
    assert_string_equal(text->str,
                        " .Spin().Call().Main() .Spin().Sleep() .Spin().Call().Resume().Sleep()");
}

static void test_only_the_continuation_itself_moves_under_its_caller(void **state)
{
    check_continuation("TaskWaitBegin", "TaskWaitEnd");
    check_continuation("AwaitTaskContinuationScheduled", "TaskWaitContinuationStarted");
}

static bool doubts_work_in_no_request(bool is_traced)
{
    g_auto(Trace) trace = trace_begin(4);
    put(&trace, 0, 4);
    add_event(&trace, PROVIDER_HOSTING, 0, "RequestStart", 1, 1 * MS);
    add_stack(&trace, STACK(RESUME, CALL, MAIN));
    add_task_event(&trace, 2, 1, "AwaitTaskContinuationScheduled", 7);
    if (is_traced)
        add_task_event(&trace, 3, 2, "TaskWaitContinuationStarted", 7);
    add_throw(&trace, 4, 2, STACK(SPIN, CALL, RESUME, SLEEP));
    add_throw(&trace, 5, 3, STACK(SPIN, MAIN));
    add_rundown(&trace, 10 * MS);
    add_method(&trace, RUNDOWN, 144, 10 * MS, RESUME,
               "System.Runtime.CompilerServices.AsyncStateMachineBox", "Resume");
    trace_end(&trace);
    g_autoptr(Profile) profile = read_trace(&trace, (ReadOptions){.requests = true});
    g_autofree char *warnings = json_dumps(profile->origin.warnings, 0);
    return strstr(warnings, ".Call() ran after an await that left no event");
}

static void test_work_that_resumed_without_an_event_gets_a_warning(void **state)
{
    assert_true(doubts_work_in_no_request(false));
    assert_false(doubts_work_in_no_request(true));
}

static void test_ids_in_a_path_do_not_split_its_cost(void **state)
{
    assert_text(request_path_pattern("/v2/orders/17/00112233-4455-6677-8899-aabbccddeeff/"),
                "/v2/orders/{id}/{id}/");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_samplers_restart_does_not_end_a_pause),
        cmocka_unit_test(test_a_background_collection_has_only_its_own_suspensions),
        cmocka_unit_test(test_a_background_collection_that_never_let_the_program_run_is_blocking),
        cmocka_unit_test(test_a_collection_that_lost_its_end_is_left_out_with_a_warning),
        cmocka_unit_test(test_each_cost_is_selected_with_its_own_samples),
        cmocka_unit_test(test_only_the_continuation_itself_moves_under_its_caller),
        cmocka_unit_test(test_work_that_resumed_without_an_event_gets_a_warning),
        cmocka_unit_test(test_ids_in_a_path_do_not_split_its_cost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
