/* Watchers of events, fed a made-up stream on a made-up clock. */
#include <unistd.h>

#include "agent/capture/conditions/dispatch.h"
#include "tests/unit/dotnet/synthetic.h"

enum { SUSPEND = 9, SUSPENDED = 8, RESTART = 7, RESTARTED = 3, GC_START = 1, THROW = 80 };
enum { FOR_SAMPLER = 0, FOR_GC = 1 };

#define NOW (1000000 * MS)

typedef struct {
    Target target;
    Conditions *conditions;
    Mailbox *mailbox;
    GPtrArray *watches;
    Needs needs;
    Dispatch *dispatch;
    Trace trace;
    size_t sent; /* of the trace's bytes */
    uint32_t request_types[2];
} Rig;

static void rig_clear(Rig *rig)
{
    dispatch_free(rig->dispatch);
    g_ptr_array_unref(rig->watches);
    needs_clear(&rig->needs);
    mailbox_free(rig->mailbox);
    conditions_free(rig->conditions);
    proc_free(rig->target.proc);
    trace_clear(&rig->trace);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rig, rig_clear)

static void arm(Rig *rig, char *text)
{
    *rig = (Rig){.mailbox = mailbox_new(),
                 .watches = g_ptr_array_new_with_free_func((GDestroyNotify)watch_free),
                 .trace = trace_begin(4)};
    assert_ok(proc_open(getpid(), &rig->target.proc));
    assert_ok(conditions_parse((char *[]){text, NULL}, &rig->conditions));
    Watch *watch = watch_new(rig->conditions->rows, &rig->target, 3000, rig->mailbox);
    g_ptr_array_add(rig->watches, watch);
    assert_ok(watch->watcher->start(watch, &rig->needs));
    assert_ok(needs_finish(&rig->needs));
    rig->dispatch = dispatch_new(rig->watches, 0);
}

static void send_stream(Rig *rig)
{
    GByteArray *file = rig->trace.file;
    size_t sent = rig->sent;
    rig->sent = file->len;
    bool ended = false;
    assert_ok(dispatch_feed(rig->dispatch, file->data + sent, file->len - sent, NOW, &ended));
}

static void fall_silent(Rig *rig, int64_t at_ms)
{
    send_stream(rig);
    for (int i = 0; i < 5; i++)
        dispatch_idle(rig->dispatch, 100, at_ms * MS);
}

static Firing expect_firing(Rig *rig, const char *message)
{
    Firing firing = {0};
    assert_true(mailbox_take(rig->mailbox, &firing));
    assert_contains(firing.message, message);
    return firing;
}

static void expect_nothing(Rig *rig)
{
    Firing firing;
    if (mailbox_take(rig->mailbox, &firing))
        fail_msg("it fired: %s", firing.message);
}

static void expect_warning(Rig *rig, const char *part)
{
    g_autofree char *text = mailbox_take_warning(rig->mailbox);
    assert_contains(text, part);
}

/* Unlike add_event, this does not promise that no older event follows. */
static void add_unsorted(Trace *trace, uint32_t type, uint64_t thread, uint64_t activity,
                         int64_t at_ms)
{
    g_autoptr(GByteArray) content = take_payload(trace);
    put(trace, EVENT_BLOCK_HEADER_BYTES | EVENT_BLOCK_COMPRESSED << 16, 4);
    put(trace, 0, 8);
    put(trace, 0, 8);
    put(trace,
        EVENT_HAS_METADATA_ID | EVENT_HAS_CAPTURE_THREAD | EVENT_HAS_THREAD | EVENT_HAS_ACTIVITY |
            EVENT_HAS_PAYLOAD_SIZE,
        1);
    uint64_t fields[] = {type, trace->sequence++, SAMPLER_TID, 0, thread, at_ms * MS};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        put_varint(trace, fields[i]);
    put(trace, activity, 8);
    put(trace, 0, 8);
    put_varint(trace, content->len);
    g_byte_array_append(trace->payload, content->data, content->len);
    add_block(trace, TABLE_EVENTS);
}

static void runtime_event(Rig *rig, uint32_t id, uint64_t thread, int64_t at_ms, uint32_t first)
{
    put(&rig->trace, first, 4);
    add_unsorted(&rig->trace, add_type(&rig->trace, RUNTIME, id, ""), thread, 0, at_ms);
}

static void suspend(Rig *rig, uint64_t thread, uint32_t reason, int64_t from_ms, int64_t held_ms)
{
    runtime_event(rig, SUSPEND, thread, from_ms, reason);
    runtime_event(rig, SUSPENDED, thread, held_ms, 0);
}

static void restart(Rig *rig, uint64_t thread, int64_t at_ms)
{
    runtime_event(rig, RESTART, thread, at_ms - 1, 0);
    runtime_event(rig, RESTARTED, thread, at_ms, 0);
}

static void test_the_samplers_suspensions_are_no_pauses(void **state)
{
    g_auto(Rig) rig;
    arm(&rig, "gc-pause>200ms");
    suspend(&rig, 5, FOR_SAMPLER, 100, 101);
    restart(&rig, 5, 900);
    suspend(&rig, 6, FOR_GC, 1000, 1001);
    restart(&rig, 6, 1100);
    fall_silent(&rig, 2000);
    expect_nothing(&rig);
}

static void test_a_pause_ends_with_its_own_restart(void **state)
{
    g_auto(Rig) rig;
    arm(&rig, "gc-pause>200ms");
    suspend(&rig, 5, FOR_SAMPLER, 1010, 1400); /* which waits behind the GC */
    restart(&rig, 5, 1500);
    restart(&rig, 7, 1300); /* the background thread's events may come first */
    suspend(&rig, 6, FOR_GC, 1000, 1020);
    fall_silent(&rig, 2000);
    Firing firing = expect_firing(&rig, "paused for 300ms");
    assert_true(firing.value == 300 && firing.at_ns == 1300 * MS);
    expect_nothing(&rig);
}

static void collect(Rig *rig, uint32_t number, uint64_t generation, uint64_t type)
{
    put(&rig->trace, number | generation << 32, 8);
    put(&rig->trace, 1 | type << 32, 8);
    add_event(&rig->trace, RUNTIME, GC_START, "", 1, number * MS);
}

static void test_only_blocking_collections_of_generation_2(void **state)
{
    g_auto(Rig) rig;
    arm(&rig, "gen2-gc:blocking");
    collect(&rig, 1, 1, 0);
    collect(&rig, 2, 2, 1);
    collect(&rig, 3, 2, 0);
    send_stream(&rig);
    expect_firing(&rig, "blocking collection 3, of generation 2 (Induced)");
    expect_nothing(&rig);
}

/* A NULL path ends the request. */
static void request(Rig *rig, uint64_t activity, int64_t at_ms, const char *path)
{
    Trace *trace = &rig->trace;
    uint32_t *type = &rig->request_types[path != NULL];
    *type = *type ?: add_type(trace, PROVIDER_HOSTING, 3, path ? "RequestStart" : "RequestStop");
    if (path) {
        put_utf16(trace, "GET");
        put_utf16(trace, path);
    }
    add_unsorted(trace, *type, 1, activity, at_ms);
}

static void test_a_slow_request_fires_once(void **state)
{
    g_auto(Rig) rig;
    arm(&rig, "request:/api/*>2s");
    request(&rig, 1, 150, NULL); /* from another thread, and so before its start */
    request(&rig, 1, 100, "/api/quick");
    request(&rig, 2, 200, "/health");
    request(&rig, 3, 300, "/API/slow");
    request(&rig, 3, 2800, NULL);
    request(&rig, 4, 2000, "/api/hangs");
    fall_silent(&rig, 3000);
    Firing slow = expect_firing(&rig, "GET /API/slow took 2.5s");
    assert_true(slow.value == 2500 && slow.at_ns == 2300 * MS);
    expect_nothing(&rig);

    fall_silent(&rig, 5000);
    assert_string_equal(expect_firing(&rig, "still running after 3s").path, "/api/hangs");
    request(&rig, 4, 6000, NULL);
    fall_silent(&rig, 9000);
    expect_nothing(&rig);
}

static void test_a_request_whose_end_was_lost_does_not_hang(void **state)
{
    g_auto(Rig) rig;
    arm(&rig, "request>2s");
    request(&rig, 1, 100, "/a");
    fall_silent(&rig, 200);
    rig.trace.sequence++;
    request(&rig, 2, 400, NULL);
    fall_silent(&rig, 9000);
    expect_nothing(&rig);
    expect_warning(&rig, "events came faster");
}

static void test_a_stalled_machine_makes_no_request_hang(void **state)
{
    g_auto(Rig) rig;
    arm(&rig, "request>2s");
    request(&rig, 1, 100, "/a");
    send_stream(&rig);
    dispatch_idle(rig.dispatch, 100, 9000 * MS);
    request(&rig, 1, 110, NULL);
    fall_silent(&rig, 9500);
    expect_nothing(&rig);
}

static void test_open_requests_are_bounded(void **state)
{
    g_auto(Rig) rig;
    arm(&rig, "request>1h");
    for (int i = 1; i <= 20001; i++)
        request(&rig, i, i, "/a");
    fall_silent(&rig, 30000);
    expect_warning(&rig, "more than 20000 requests were open");
}

static void add_throw(Rig *rig, const char *type, const char *message)
{
    put_utf16(&rig->trace, type);
    put_utf16(&rig->trace, message);
    add_event(&rig->trace, RUNTIME, THROW, "", 1, MS);
}

static void test_anchors_hold_for_the_type_and_the_message(void **state)
{
    g_auto(Rig) rig;
    arm(&rig, "exception:\\.IOException$|^disk full");
    add_throw(&rig, "System.IO.IOExceptionLike", "the disk full");
    add_throw(&rig, "System.IO.IOException", "a");
    add_throw(&rig, "Other", "Disk full");
    send_stream(&rig);
    expect_firing(&rig, "System.IO.IOException: a");
    expect_firing(&rig, "Other: Disk full");
    expect_nothing(&rig);
}

static void test_a_storm_keeps_its_first_firings_and_its_last(void **state)
{
    g_auto(Rig) rig;
    arm(&rig, "exception");
    for (int i = 0; i < 1000; i++)
        add_throw(&rig, "Storm", i == 0 ? "first" : i == 999 ? "last" : "between");
    send_stream(&rig);
    expect_firing(&rig, "first");
    for (int i = 2; i < MAX_WAITING_FIRINGS; i++)
        expect_firing(&rig, "between");
    expect_firing(&rig, "last");
    expect_nothing(&rig);
}

static void test_an_expression_that_gives_up_says_so_once(void **state)
{
    g_auto(Rig) rig;
    arm(&rig, "exception:(a+)+\\d");
    g_autofree char *message = g_strnfill(100, 'a');
    add_throw(&rig, "X", message);
    add_throw(&rig, "X", message);
    send_stream(&rig);
    expect_nothing(&rig);
    expect_warning(&rig, "takes too long");
    assert_null(mailbox_take_warning(rig.mailbox));
}

static void test_a_threshold_must_stay_crossed(void **state)
{
    g_auto(Rig) rig;
    arm(&rig, "counter:A/b>80");
    static const double readings[] = {90, 90, 80, 90, 90, 90, 90, 90, 90, 10};
    g_autoptr(GString) fired = g_string_new(NULL);
    int64_t since_ns = 0;
    for (int64_t i = 1; i <= (int64_t)G_N_ELEMENTS(readings); i++)
        g_string_append_c(fired, watch_sustains(rig.watches->pdata[0], readings[i - 1],
                                                i * 1000 * MS, (i + 1) * 1000 * MS, &since_ns)
                                     ? '!'
                                     : '.');
    assert_string_equal(fired->str, ".....!..!.");
}

static void test_a_counter_without_readings_says_so(void **state)
{
    g_auto(Rig) rig;
    arm(&rig, "counter:Shop/requests.p95>1");
    assert_contains(provider_find(rig.needs.providers->rows, PROVIDER_METRICS)->arguments,
                    "Metrics=\"Shop\\requests\"");
    fall_silent(&rig, 1000);
    assert_null(mailbox_take_warning(rig.mailbox));
    fall_silent(&rig, 12000);
    expect_warning(&rig, "no reading came in 10s");
}

static void test_a_silent_provider_is_pointed_out(void **state)
{
    g_auto(Rig) rig;
    arm(&rig, "event:my-source/Failed");
    Watch *watch = rig.watches->pdata[0];
    watch->watcher->tick(watch, 1000 * MS);
    watch->watcher->tick(watch, 62000 * MS);
    expect_warning(&rig, "my-source wrote no event in 60s");
}

static void test_usage_opens_no_session(void **state)
{
    static char *const texts[] = {"cpu>1%", "rss>1G", "host-cpu>1%", "host-memory>1%", "exit!=0"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        g_auto(Rig) rig;
        arm(&rig, texts[i]);
        assert_null(rig.needs.providers);
    }
}

static void test_a_limit_beyond_the_host_is_pointed_out(void **state)
{
    g_auto(Rig) rig;
    arm(&rig, "host-memory>900T");
    expect_warning(&rig, "more than this host has");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_samplers_suspensions_are_no_pauses),
        cmocka_unit_test(test_a_pause_ends_with_its_own_restart),
        cmocka_unit_test(test_only_blocking_collections_of_generation_2),
        cmocka_unit_test(test_a_slow_request_fires_once),
        cmocka_unit_test(test_a_request_whose_end_was_lost_does_not_hang),
        cmocka_unit_test(test_a_stalled_machine_makes_no_request_hang),
        cmocka_unit_test(test_open_requests_are_bounded),
        cmocka_unit_test(test_anchors_hold_for_the_type_and_the_message),
        cmocka_unit_test(test_a_storm_keeps_its_first_firings_and_its_last),
        cmocka_unit_test(test_an_expression_that_gives_up_says_so_once),
        cmocka_unit_test(test_a_threshold_must_stay_crossed),
        cmocka_unit_test(test_a_counter_without_readings_says_so),
        cmocka_unit_test(test_a_silent_provider_is_pointed_out),
        cmocka_unit_test(test_usage_opens_no_session),
        cmocka_unit_test(test_a_limit_beyond_the_host_is_pointed_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
