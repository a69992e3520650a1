/* Random profiles, written in each format and read back, keep their stacks and weights. */
#include "tests/unit/formats/reading.h"

enum { SEEDS = 150 };

/* Folded stacks cannot hold the last few. */
static const char *const names[] = {
    "app!main",    "f(int a, int b)",
    "say \"hi\"",  "back\\slash",
    "<T> & 'U'",   "größe 日本 😀",
    "Worker 2",    "# hash",
    "// slashes",  "42",
    "plain words", "]]>",
    "{\"a\":",     "a;b",
    "two\nlines",  "tab\there",
};
enum { FOLDABLE_NAMES = G_N_ELEMENTS(names) - 3 };

/* The same seed gives the same samples, whatever the options keep of them. */
static Profile *random_profile(uint32_t seed, ReadOptions options, bool foldable)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    Profile *profile = profile_new(NULL, &options);
    if (seed % 3)
        profile_add_metric(profile, seed % 3 == 1 ? METRIC_TIME : "bytes",
                           seed % 3 == 1 ? UNIT_NANOSECONDS : "bytes");
    for (int left = g_rand_int_range(random, 1, 60); left > 0; left--) {
        double values[] = {g_rand_int_range(random, 1, 4), g_rand_int_range(random, 1, INT32_MAX)};
        Sample sample = {
            .thread =
                profile_thread(profile, 7, g_rand_int_range(random, 1, 4), "shop", "a \"pool\""),
            .time_ns = g_rand_int_range(random, 0, 10) * NS_PER_MS,
            .values = values,
        };
        for (int depth = g_rand_int_range(random, 0, 5); depth > 0; depth--) {
            const char *name =
                names[g_rand_int_range(random, 0, foldable ? FOLDABLE_NAMES : G_N_ELEMENTS(names))];
            sample.stack =
                profile_stack(profile, sample.stack,
                              frames_intern_name(profile->frames, name, strlen(name), FRAME_OTHER));
        }
        profile_add(profile, &sample);
    }
    return profile;
}

static const ExportFormat *format_named(const char *name)
{
    const ExportFormat *format = export_formats;
    while (strcmp(format->name, name) != 0)
        format++;
    return format;
}

static Error *write_and_read(const char *format, const Profile *profile, ReadOptions options,
                             Profile **ret)
{
    g_autofree char *data = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&data, &size);
    Error *error = format_named(format)->write(profile, out);
    fclose(out);
    return error ?: read_bytes(data, size, options, ret);
}

static void check_round_trips(const char *format, bool keeps_thread_ids)
{
    bool folded = strcmp(format, "folded") == 0;
    for (uint32_t seed = 0; seed < SEEDS; seed++) {
        ReadOptions summed = {.threads = keeps_thread_ids},
                    detailed = {.threads = true, .every_sample = seed % 2};
        g_autoptr(Profile) written = random_profile(seed, detailed, folded);
        g_autoptr(Profile) expected = random_profile(seed, summed, folded);
        g_autoptr(Profile) read = NULL;
        assert_ok(error_wrap(write_and_read(format, written, summed, &read), "seed %u", seed));
        g_assert(read);
        g_autofree char *wanted = describe(expected);
        assert_text(describe(read), wanted);
        if (folded)
            continue;
        assert_true(read->origin.quality.samples == expected->origin.quality.samples);
        assert_string_equal(read->metrics[read->default_metric].unit,
                            expected->metrics[expected->default_metric].unit);
        assert_int_equal(json_array_size(read->origin.warnings), 0);
    }
}

static void test_folded(void **state)
{
    check_round_trips("folded", false);
}

static void test_speedscope(void **state)
{
    check_round_trips("speedscope", false);
}

static void test_pprof(void **state)
{
    check_round_trips("pprof", true);
}

static void test_perfview_xml(void **state)
{
    check_round_trips("perfview-xml", true);
}

static void test_perfview_json(void **state)
{
    check_round_trips("perfview-json", true);
}

static Profile *three_rows_of(double weight)
{
    Profile *profile = profile_new(NULL, &(ReadOptions){.every_sample = true});
    StackId stack =
        profile_stack(profile, 0, frames_intern(profile->frames, NULL, "f", FRAME_OTHER));
    for (int i = 0; i < 3; i++)
        profile_add(profile, &(Sample){.stack = stack, .time_ns = i, .values = &weight});
    return profile;
}

static void test_pprof_rounds_fractions_without_losing_the_total(void **state)
{
    g_autoptr(Profile) thirds = three_rows_of(1.0 / 3), read = NULL;
    assert_ok(write_and_read("pprof", thirds, (ReadOptions){0}, &read));
    assert_text(describe(read), "f 1");
}

static void test_negative_weights_are_kept_or_refused(void **state)
{
    g_autoptr(Profile) negative = three_rows_of(-2), read = NULL;
    assert_error(write_and_read("speedscope", negative, (ReadOptions){0}, &read), ERROR_BAD_DATA,
                 "negative");
    assert_ok(write_and_read("pprof", negative, (ReadOptions){0}, &read));
    assert_text(describe(read), "f -6");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_folded),
        cmocka_unit_test(test_speedscope),
        cmocka_unit_test(test_pprof),
        cmocka_unit_test(test_perfview_xml),
        cmocka_unit_test(test_perfview_json),
        cmocka_unit_test(test_pprof_rounds_fractions_without_losing_the_total),
        cmocka_unit_test(test_negative_weights_are_kept_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
