/* When a session with Meters may stop, on a made-up stream and clock. */
#include "agent/capture/first_reading.h"
#include "tests/unit/dotnet/synthetic.h"

enum { COLLECTION_START = 2, COLLECTION_STOP = 3, LISTED = 10, START_MS = 1000 };

typedef struct {
    FirstReading *reading;
    Trace trace;
    size_t sent; /* of the trace's bytes */
} Rig;

static void rig_clear(Rig *rig)
{
    first_reading_free(rig->reading);
    trace_clear(&rig->trace);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rig, rig_clear)

static Rig start(const char *providers)
{
    g_autoptr(ProviderList) list = provider_list_new();
    assert_ok(provider_list_parse(list, providers));
    return (Rig){first_reading_new(list->rows, START_MS), trace_begin(4)};
}

static void hear(Rig *rig, const char *provider, uint32_t event_id, int64_t after_ms)
{
    add_event(&rig->trace, provider, event_id, "", 1, after_ms * MS);
    GByteArray *file = rig->trace.file;
    first_reading_feed(rig->reading, file->data + rig->sent, file->len - rig->sent,
                       START_MS + after_ms);
    rig->sent = file->len;
}

static bool waits(const Rig *rig, int64_t after_ms)
{
    return first_reading_is_near(rig->reading, START_MS + after_ms);
}

static void test_a_stop_waits_from_just_before_the_reading_to_its_end(void **state)
{
    g_auto(Rig) rig = start(PROVIDER_METRICS ":0x2:4:RefreshInterval=5.5");
    hear(&rig, PROVIDER_METRICS, LISTED, 100);
    assert_false(waits(&rig, 3500));
    assert_true(waits(&rig, 3700));
    hear(&rig, PROVIDER_METRICS, COLLECTION_START, 9000);
    hear(&rig, "Another-Source", COLLECTION_STOP, 9100);
    assert_true(waits(&rig, 18900));
    assert_false(waits(&rig, 19000));
    hear(&rig, PROVIDER_METRICS, COLLECTION_STOP, 9200);
    assert_false(waits(&rig, 9200));
}

static void test_meters_that_appear_late_are_read_late(void **state)
{
    g_auto(Rig) rig = start(PROVIDER_METRICS ":0x2:4");
    assert_true(waits(&rig, 1900));
    assert_false(waits(&rig, 2000));
    hear(&rig, PROVIDER_METRICS, LISTED, 60000);
    assert_true(waits(&rig, 61000));
}

static void test_a_shared_session_may_be_read_early(void **state)
{
    g_auto(Rig) rig = start(PROVIDER_METRICS ":0x2:4:RefreshInterval=60");
    hear(&rig, PROVIDER_METRICS, LISTED, 100);
    hear(&rig, PROVIDER_METRICS, COLLECTION_START, 5000);
    assert_true(waits(&rig, 5100));
}

static void test_without_the_events_the_clock_decides(void **state)
{
    g_auto(Rig) rig = start(PROVIDER_METRICS ":0x1:4:RefreshInterval=10");
    assert_false(waits(&rig, 7000));
    assert_true(waits(&rig, 10000));
    assert_false(waits(&rig, 20000));
}

static void test_a_session_without_meters_never_waits(void **state)
{
    g_auto(Rig) rig = start("Another-Source");
    hear(&rig, PROVIDER_METRICS, COLLECTION_START, 100);
    assert_false(waits(&rig, 100));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_stop_waits_from_just_before_the_reading_to_its_end),
        cmocka_unit_test(test_meters_that_appear_late_are_read_late),
        cmocka_unit_test(test_a_shared_session_may_be_read_early),
        cmocka_unit_test(test_without_the_events_the_clock_decides),
        cmocka_unit_test(test_a_session_without_meters_never_waits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
