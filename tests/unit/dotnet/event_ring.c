/* The ring against a plain list of what was added, and its cuts read back as profiles. */
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/dotnet/encoder.h"
#include "lib/dotnet/kernel_events.h"
#include "lib/dotnet/runtime_cut.h"
#include "lib/dotnet/universal_ring.h"
#include "lib/spec/catalogue.h"
#include "tests/unit/dotnet/read_back.h"

enum { PID = 5, TID = 6, SAMPLER_TID = 7 };
#define START_NS (1000 * NS_PER_S)
#define NOTHING cursor_over(NULL, 0, 0)

static int64_t at_ms(int64_t ms)
{
    return START_NS + ms * NS_PER_MS;
}

/* All of an event follows from its number. Some are a little older than the one before. */
static int64_t time_of(uint64_t number)
{
    return at_ms((int64_t)number) - (number % 7 == 3 ? 2500 * NS_PER_US : 0);
}

static size_t size_of(uint64_t number)
{
    return number % 997 == 0 ? 40000 : sizeof(number) + number % 50;
}

static void add_numbered(EventRing *ring, uint32_t type, uint64_t number)
{
    static uint8_t payload[40000];
    uint64_t stack[] = {number % 11, 2, 3, 4};
    memcpy(payload, &number, sizeof(number));
    UniversalEvent event = {
        type, 0, time_of(number), stack, number % 5, -1, number % 3 ? NULL : payload};
    event_ring_add(
        ring, &(RingEvent){
                  event, {PID, number % 13}, number % 2, cursor_over(payload, size_of(number), 0)});
}

static Error *check_numbered(void *numbers, const RingType *type, const RingEvent *kept)
{
    Cursor in = kept->payload;
    uint64_t number = cursor_u64(&in);
    const UniversalEvent *event = &kept->event;
    assert_int_equal(event->time_ns, time_of(number));
    assert_int_equal(cursor_left(&kept->payload), size_of(number));
    assert_int_equal(event->depth, number % 5);
    assert_true(event->depth == 0 || event->addresses[0] == number % 11);
    assert_int_equal(event->processor, UINT32_MAX);
    assert_int_equal(kept->thread.tid, number % 13);
    assert_int_equal(kept->sorted, number % 2);
    assert_true(number % 3 ? !event->activity : !memcmp(event->activity, &number, sizeof(number)));
    g_array_append_val((GArray *)numbers, number);
    return NULL;
}

static void replay_all(EventRing *ring)
{
    while (event_ring_is_behind(ring))
        assert_ok(event_ring_replay(ring));
}

static void test_a_cut_has_every_event_of_its_window_once(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(8);
    int short_windows = 0, whole_windows = 0;
    for (int round = 0; round < 12; round++) {
        uint64_t bytes = (uint64_t)g_rand_int_range(random, 100, 1000) * KIB, count = 0;
        int64_t before_ns = g_rand_int_range(random, 0, 8) * NS_PER_S;
        g_autoptr(EventRing) ring = event_ring_new(bytes, before_ns, START_NS);
        uint32_t type = event_ring_define(ring, RING_EVENT, 0, NOTHING);
        for (int cut = 0; cut < 4; cut++) {
            for (int n = g_rand_int_range(random, 0, 12000); n > 0; n--)
                add_numbered(ring, type, ++count);
            assert_true(event_ring_bytes(ring) <= bytes);

            g_autoptr(json_t) warnings = json_array();
            g_autoptr(GArray) got = g_array_new(false, false, sizeof(uint64_t));
            int64_t moment_ns = at_ms((int64_t)count);
            int64_t start_ns = event_ring_open(ring, moment_ns, check_numbered, got, warnings);
            bool is_short = before_ns && start_ns > MAX(moment_ns - before_ns, START_NS);
            assert_true(!before_ns || start_ns >= moment_ns - before_ns);
            assert_int_equal(json_array_size(warnings), is_short);
            *(is_short ? &short_windows : &whole_windows) += 1;

            /* More than the ring holds may come while the cut is hardly written. */
            for (int n = g_rand_int_range(random, 0, 12000); n > 0; n--) {
                add_numbered(ring, type, ++count);
                if (g_rand_int_range(random, 0, 5000) == 0)
                    assert_ok(event_ring_replay(ring));
            }
            int64_t end_ns = at_ms((int64_t)count);
            event_ring_end_window(ring, end_ns);
            for (int n = 0; n < 20; n++)
                add_numbered(ring, type, ++count);
            event_ring_complete(ring);
            for (int n = g_rand_int_range(random, 0, 3000); n > 0; n--)
                add_numbered(ring, type, ++count);
            replay_all(ring);
            event_ring_close(ring);

            uint32_t seen = 0;
            for (uint64_t number = 1; number <= count; number++) {
                if (time_of(number) < start_ns || time_of(number) > end_ns)
                    continue;
                assert_true(seen < got->len);
                assert_int_equal(g_array_index(got, uint64_t, seen++), number);
            }
            assert_int_equal(seen, got->len);
        }
    }
    assert_true(short_windows > 3 && whole_windows > 3);
}

static Error *note_first_number(void *least, const RingType *type, const RingEvent *kept)
{
    Cursor in = kept->payload;
    uint64_t number = cursor_u64(&in), *of_role = (uint64_t *)least + type->role;
    *of_role = MIN(*of_role, number);
    return NULL;
}

static void test_memory_stays_bounded_through_days_of_new_names(void **state)
{
    g_autoptr(EventRing) ring = event_ring_new(GIB, 30 * NS_PER_S, START_NS);
    uint32_t event = event_ring_define(ring, RING_EVENT, 0, NOTHING);
    uint32_t name = event_ring_define(ring, RING_STANDING, 0, NOTHING);
    uint64_t payload[64] = {0}, renewals = 0, renewed_s = 0;
    for (uint64_t second = 1; second <= 200000; second++) {
        if (event_ring_wants_renewal(ring)) {
            event_ring_renew(ring);
            renewals++;
            renewed_s = second;
        }
        payload[0] = second;
        for (uint32_t type = event; type <= name; type++)
            event_ring_note(ring, type, at_ms((int64_t)second * 1000),
                            cursor_over(payload, sizeof(payload), 0));
        assert_true(event_ring_bytes(ring) < 12 * MIB);
    }
    assert_true(renewals > 10);

    uint64_t least[] = {UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
    g_autoptr(json_t) warnings = json_array();
    event_ring_open(ring, event_ring_latest_ns(ring), note_first_number, least, warnings);
    replay_all(ring);
    assert_int_equal(json_array_size(warnings), 0);
    assert_int_equal(least[RING_EVENT], 200000 - 30);
    assert_true(least[RING_STANDING] <= renewed_s);
}

static int64_t no_offset(void *context, const TraceHeader *header)
{
    return 0;
}

/* A runtime that samples one busy thread each millisecond, and the agent's polls of it. */
typedef struct {
    EventRing *ring;
    RuntimeRing *stream;
    uint64_t offset;
    int64_t now_ms;
    uint32_t sequence;
} Sampled;

static void send(Sampled *sampled, GByteArray *out)
{
    bool ended = false;
    assert_ok(runtime_ring_feed(sampled->stream, out->data, out->len, &ended));
    sampled->offset += out->len;
    g_byte_array_unref(out);
}

static const TraceHeader header = {1, START_NS, NS_PER_S, 8, PID, 2, NS_PER_MS};

static Sampled sampled_begin(int64_t before_ns)
{
    Sampled sampled = {event_ring_new(MIB, before_ns, START_NS)};
    sampled.stream = runtime_ring_new(sampled.ring, (StreamOwner){no_offset});
    GByteArray *out = g_byte_array_new();
    append_trace_header(out, &header);
    g_autoptr(GByteArray) record = g_byte_array_new(), stacks = g_byte_array_new();
    append_little_endian(record, 1, 4);
    append_plain_type(record, &(PlainType){PROVIDER_SAMPLER, ""});
    g_autoptr(EventEncoder) metadata = event_encoder_new();
    event_encoder_add(metadata, &(EventHeader){0}, cursor_over_array(record));
    event_encoder_flush(metadata, out, 0, BLOCK_METADATA);
    static const uint32_t one_stack[] = {1, 1, 8, 0x1000, 0};
    for (size_t i = 0; i < G_N_ELEMENTS(one_stack); i++)
        append_little_endian(stacks, one_stack[i], 4);
    append_block(out, 0, BLOCK_STACKS, cursor_over_array(stacks));
    send(&sampled, out);
    return sampled;
}

static void sampled_clear(Sampled *sampled)
{
    runtime_ring_free(sampled->stream);
    event_ring_free(sampled->ring);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sampled, sampled_clear)

static void sample_for(Sampled *sampled, int seconds)
{
    for (int poll = 0; poll < seconds * 10; poll++) {
        g_autoptr(EventEncoder) events = event_encoder_new();
        for (int i = 0; i < 100; i++)
            event_encoder_add(events,
                              &(EventHeader){1, ++sampled->sequence, .stack_id = 1,
                                             .thread_id = TID, .capture_thread_id = SAMPLER_TID,
                                             .ticks = at_ms(sampled->now_ms++) + 1},
                              cursor_over("\2\0\0\0", 4, 0));
        uint64_t cpu_ns = sampled->now_ms * NS_PER_MS;
        runtime_ring_add_thread_cpu(sampled->stream, TID, cpu_ns, "worker");
        runtime_ring_add_thread_cpu(sampled->stream, TID + 10, 99 * NS_PER_S, "idle");
        runtime_ring_end_poll(sampled->stream, at_ms(sampled->now_ms), cpu_ns + 99 * NS_PER_S);
        GByteArray *out = g_byte_array_new();
        event_encoder_flush(events, out, sampled->offset, BLOCK_EVENTS);
        send(sampled, out);
    }
}

static Profile *cut_sampled(Sampled *sampled, TraceSink sink)
{
    AUTO_FD fd = sink.fd = memfd_create("capture", 0);
    g_autoptr(json_t) start = json_pack("{ss s[]}", "kind", "cpu", "warnings");
    int64_t now_ns = at_ms(sampled->now_ms);
    g_autoptr(RuntimeCut) cut = runtime_cut_new(sampled->ring, now_ns, header, sink, start);
    event_ring_end_window(sampled->ring, now_ns);
    runtime_cut_finish(cut, now_ns, true);
    assert_int_equal(runtime_cut_addresses(cut)->len, 1);
    assert_ok(runtime_cut_close(cut, "app", NULL));
    return read_back(fd);
}

static void test_a_runtime_cut_has_the_figures_of_its_window(void **state)
{
    g_auto(Sampled) sampled = sampled_begin(3 * NS_PER_S);
    sample_for(&sampled, 10);
    sampled.sequence += 500; /* lost long before the window */
    sample_for(&sampled, 200);
    for (int lost = 0; lost <= 7; lost += 7) {
        sampled.sequence += lost;
        sample_for(&sampled, 1);
        g_autoptr(Profile) profile = cut_sampled(&sampled, (TraceSink){0});
        const Quality *quality = &profile->origin.quality;
        assert_true(quality->complete);
        assert_int_equal(quality->lost_events, lost);
        assert_int_equal(quality->samples, 3000);
        assert_int_equal(profile->origin.duration_ns / NS_PER_MS, 3000);
        assert_int_equal(quality->kernel_cpu_ns, 3 * NS_PER_S);
        assert_float_equal(quality->sampled_cpu_ns / 1e6, 3000, 2);
    }
}

static Error *refuse_much(void *granted, uint64_t bytes)
{
    return (*(uint64_t *)granted += bytes) > 64 * KIB ? error_new(ERROR_NO_SPACE, "it is full")
                                                      : NULL;
}

static void test_a_full_sink_leaves_a_valid_cut_that_says_so(void **state)
{
    g_auto(Sampled) sampled = sampled_begin(0);
    sample_for(&sampled, 40);
    uint64_t granted = 0;
    g_autoptr(Profile) profile = cut_sampled(&sampled, (TraceSink){0, refuse_much, &granted});
    assert_false(profile->origin.quality.complete);
    assert_string_equal(json_nth_text(profile->origin.warnings, 0), "it is full");
    assert_in_range(profile->origin.quality.samples, 1, 20000);
}

static void add_universal(UniversalWriter *writer, const EventShape *shape, int64_t ms,
                          uint64_t value)
{
    append_varint(universal_payload(writer), value);
    universal_add(writer, &(UniversalEvent){universal_type(writer, shape),
                                            universal_thread(writer, PID, TID, "worker"), at_ms(ms),
                                            &(uint64_t){0x1000}, 1});
    assert_ok(universal_flush(writer, at_ms(ms)));
}

static void test_a_kernel_cut_has_only_its_part_of_a_long_wait(void **state)
{
    static const EventShape cpu = {UNIVERSAL_EVENTS, "cpu", 1};
    static const EventShape wait = {UNIVERSAL_EVENTS, "cswitch", 2};
    g_autoptr(EventRing) ring = event_ring_new(MIB, 2 * NS_PER_S, START_NS);
    g_autoptr(UniversalRing) cuts = universal_ring_new(ring, PID);
    g_autoptr(UniversalWriter) tap = universal_ring_tap(cuts);
    universal_warn(tap, "for every cut");
    add_universal(tap, &cpu, 1, 1);
    universal_lose(tap, 9);
    universal_warn(tap, "long ago");
    add_universal(tap, &wait, 99500, 99 * NS_PER_S);
    universal_lose(tap, 2);
    add_universal(tap, &cpu, 99600, 1);

    AUTO_FD fd = memfd_create("capture", 0);
    g_autoptr(json_t) start = json_pack("{ss s[]}", "kind", "wall", "warnings");
    assert_int_equal(universal_ring_open(cuts, at_ms(100000), header, (TraceSink){fd}, start),
                     at_ms(98000));
    event_ring_end_window(ring, at_ms(100000));
    add_universal(tap, &cpu, 100001, 1);
    assert_ok(universal_ring_close(cuts, at_ms(100000), NULL));

    g_autoptr(Profile) profile = read_back(fd);
    assert_int_equal(profile->origin.quality.samples, 2);
    assert_int_equal(profile->row_count, 2);
    for (uint32_t i = 0; i < profile->row_count; i++)
        assert_int_equal(profile_values(profile, i)[profile->default_metric],
                         profile->rows[i].waiting ? 1500 * NS_PER_MS : NS_PER_MS);
    assert_int_equal(profile->origin.quality.lost_events, 2);
    assert_int_equal(json_array_size(profile->origin.warnings), 1);
    assert_string_equal(json_nth_text(profile->origin.warnings, 0), "for every cut");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_cut_has_every_event_of_its_window_once),
        cmocka_unit_test(test_memory_stays_bounded_through_days_of_new_names),
        cmocka_unit_test(test_a_runtime_cut_has_the_figures_of_its_window),
        cmocka_unit_test(test_a_full_sink_leaves_a_valid_cut_that_says_so),
        cmocka_unit_test(test_a_kernel_cut_has_only_its_part_of_a_long_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
