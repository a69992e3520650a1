/* What the version 6 writer writes, read back as a profile. */
#include "lib/dotnet/universal.h"

#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/files.h"
#include "lib/dotnet/kernel_events.h"
#include "tests/unit/dotnet/read_back.h"

enum { PID = 5, START_NS = 1000, INTERVAL_NS = 1000000 };

static const EventShape cpu = {UNIVERSAL_EVENTS, "cpu", 1, FIELDS({FIELD_VARUINT, "Value"})};
static const EventShape alloc = {AGENT_PROVIDER, AGENT_EVENT_NATIVE_ALLOC, 21};
static const EventShape release = {AGENT_PROVIDER, AGENT_EVENT_NATIVE_FREE, 22};

static UniversalWriter *open_writer(TraceSink sink, const char *kind)
{
    g_autoptr(json_t) start = json_pack("{ss}", "kind", kind);
    TraceHeader header = {1, START_NS, .pid = PID, .sample_interval_ns = INTERVAL_NS};
    return universal_new(sink, &header, start);
}

static void add_sample(UniversalWriter *writer, int64_t time_ns)
{
    append_varint(universal_payload(writer), 1);
    uint64_t address = time_ns; /* a new stack each time, so that sequence points come */
    universal_add(writer, &(UniversalEvent){universal_type(writer, &cpu),
                                            universal_thread(writer, PID, 6, "worker"), time_ns,
                                            &address, 1});
}

/* Mostly in order; every so often one is older than what was already written. */
static void add_samples(UniversalWriter *writer, int count)
{
    for (int64_t i = 1; i <= count; i++) {
        add_sample(writer, (i % 1000 ? i + 5000 : i) * NS_PER_MS);
        assert_ok(universal_flush(writer, (i + 4000) * NS_PER_MS));
    }
}

static void test_every_event_comes_back_whatever_its_order(void **state)
{
    AUTO_FD fd = memfd_create("capture", 0);
    g_autoptr(UniversalWriter) writer = open_writer((TraceSink){fd}, "cpu");
    universal_lose(writer, 3);
    add_samples(writer, 40000);
    universal_warn(writer, "mind the gap");
    assert_ok(universal_flush(writer, INT64_MAX / 2));
    universal_lose(writer, 4);
    assert_ok(universal_close(writer, 0, NULL));
    assert_ok(universal_salvage(fd, "it was closed already"));

    g_autoptr(Profile) profile = read_back(fd);
    assert_true(profile->origin.quality.complete);
    assert_int_equal(profile->origin.quality.samples, 40000);
    assert_int_equal(profile->origin.quality.lost_events, 7);
    assert_string_equal(json_nth_text(profile->origin.warnings, 0), "mind the gap");
    assert_string_equal(profile->threads[1].name, "worker");
}

static void test_a_file_cut_anywhere_is_salvaged_or_refused(void **state)
{
    AUTO_FD fd = memfd_create("capture", 0);
    g_autoptr(UniversalWriter) writer = open_writer((TraceSink){fd}, "cpu");
    add_samples(writer, 5000);
    int salvaged = 0;
    for (off_t size = (off_t)universal_bytes(writer); size > 0; size -= 1013) {
        assert_int_equal(ftruncate(fd, size), 0);
        g_autoptr(Error) refusal = universal_salvage(fd, "killed");
        if (refusal)
            continue;
        g_autoptr(Profile) profile = read_back(fd);
        assert_false(profile->origin.quality.complete);
        assert_int_equal(json_array_size(profile->origin.warnings), 1);
        assert_string_equal(json_nth_text(profile->origin.warnings, 0), "killed");
        salvaged++;
    }
    assert_true(salvaged > 20);
}

static void test_the_kernels_count_is_kept_without_any_sample(void **state)
{
    static const EventShape reading = {AGENT_PROVIDER, AGENT_EVENT_PROCESS_CPU, 3};
    AUTO_FD fd = memfd_create("capture", 0);
    g_autoptr(UniversalWriter) writer = open_writer((TraceSink){fd}, "cpu");
    for (int64_t i = 1; i <= 3; i++) {
        append_little_endian(universal_payload(writer), i * NS_PER_S, 8);
        universal_add(writer,
                      &(UniversalEvent){universal_type(writer, &reading),
                                        universal_process(writer, PID), START_NS + i * NS_PER_S});
    }
    assert_ok(universal_close(writer, 0, NULL));
    g_autoptr(Profile) profile = read_back(fd);
    assert_int_equal(profile->origin.quality.samples, 0);
    assert_int_equal(profile->origin.quality.kernel_cpu_ns, 2 * NS_PER_S);
}

static Error *refuse(void *context, uint64_t bytes)
{
    return error_new(ERROR_NO_SPACE, "the spool is full");
}

static void test_a_full_spool_still_leaves_a_valid_file(void **state)
{
    AUTO_FD fd = memfd_create("capture", 0);
    g_autoptr(UniversalWriter) writer = open_writer((TraceSink){fd, refuse}, "cpu");
    add_sample(writer, NS_PER_S);
    assert_error(universal_flush(writer, 2 * NS_PER_S), ERROR_NO_SPACE, "full");
    assert_ok(universal_close(writer, 2 * NS_PER_S, "the spool is full"));
    g_autoptr(Profile) profile = read_back(fd);
    assert_false(profile->origin.quality.complete);
    assert_int_equal(profile->origin.quality.samples, 1);
}

enum { THREADS = 4, SPACE = 64 };

/* Against a map of every byte's owner, where a thread stands for a stack. */
static void check_balance(GRand *random)
{
    AUTO_FD fd = memfd_create("capture", 0);
    g_autoptr(UniversalWriter) writer = open_writer((TraceSink){fd}, "native");
    int owners[SPACE * 2] = {0}, wanted[THREADS + 1][3] = {0}, most = 0;
    for (int step = 1; step <= 40; step++) {
        int thread = g_rand_int_range(random, 0, THREADS + 1); /* 0 frees */
        int start = g_rand_int_range(random, 1, SPACE), bytes = g_rand_int_range(random, 1, 20);
        GByteArray *payload = universal_payload(writer);
        append_little_endian(payload, start, 8);
        append_little_endian(payload, bytes, 8);
        universal_add(writer, &(UniversalEvent){universal_type(writer, thread ? &alloc : &release),
                                                universal_thread(writer, PID, thread, NULL),
                                                START_NS + step});
        wanted[thread][0] += bytes;
        int held[THREADS + 1] = {0};
        for (int at = 0; at < SPACE * 2; at++)
            held[owners[at] = at >= start && at < start + bytes ? thread : owners[at]]++;
        bool is_peak = SPACE * 2 - held[0] > most;
        most = MAX(most, SPACE * 2 - held[0]);
        for (int i = 1; i <= THREADS; i++) {
            wanted[i][1] = held[i];
            wanted[i][2] = is_peak ? held[i] : wanted[i][2];
        }
    }
    assert_ok(universal_close(writer, 0, NULL));
    g_autoptr(Profile) profile = read_back(fd);
    assert_true(profile->row_count > 0);
    for (uint32_t row = 0; row < profile->row_count; row++)
        for (int metric = 0; metric < 3; metric++)
            assert_int_equal(profile_values(profile, row)[metric + 1],
                             wanted[profile->threads[profile->rows[row].thread].tid][metric]);
}

static void test_gross_net_and_peak_match_a_count_of_every_byte(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 200; i++)
        check_balance(random);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_event_comes_back_whatever_its_order),
        cmocka_unit_test(test_a_file_cut_anywhere_is_salvaged_or_refused),
        cmocka_unit_test(test_the_kernels_count_is_kept_without_any_sample),
        cmocka_unit_test(test_a_full_spool_still_leaves_a_valid_file),
        cmocka_unit_test(test_gross_net_and_peak_match_a_count_of_every_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
