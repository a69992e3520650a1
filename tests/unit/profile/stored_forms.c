#include <zstd.h>

#include "lib/profile/codec.h"
#include "lib/profile/compact.h"
#include "lib/profile/filter.h"
#include "lib/profile/tally.h"
#include "tests/unit/check.h"

enum { ID_STEP = 1000003 };

static Profile *random_profile(uint32_t seed, const ReadOptions *options)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    Profile *profile = profile_new(NULL, options);
    profile_add_metric(profile, METRIC_TIME, UNIT_NANOSECONDS);
    profile_add_metric(profile, "odd", "é");
    profile_set_range(profile, 0, 1000);
    profile->origin.quality.lost_events = seed;
    json_object_set_new(profile->origin.directories, "m", json_string("/lib"));
    json_object_set_new(profile->origin.directories, "unused", json_string("/opt"));
    for (uint32_t samples = seed % 200; samples > 0; samples--) {
        Sample sample = {.waiting = g_rand_boolean(random),
                         .time_ns = g_rand_int_range(random, 0, 1000)};
        for (int depth = g_rand_int_range(random, 0, 6); depth > 0; depth--) {
            char name[] = {(char)g_rand_int_range(random, 'a', 'f'), 0};
            sample.stack = profile_stack(
                profile, sample.stack,
                frames_intern(profile->frames, *name < 'c' ? "m" : NULL, name, FRAME_NATIVE));
        }
        sample.thread = profile_thread(profile, 1, g_rand_int_range(random, 1, 4), "p", "t");
        sample.values = (double[]){1, 1000.0 * g_rand_int_range(random, 0, 9999),
                                   g_rand_int_range(random, -9, 9) / 4.0};
        profile_add(profile, &sample);
    }
    return profile;
}

/* Every row under a key that no numbering affects. */
static json_t *rows_of(const Profile *profile)
{
    json_t *rows = json_object();
    for (uint32_t i = 0; i < profile->row_count; i++) {
        const Row *row = &profile->rows[i];
        g_autoptr(GString) key = g_string_new(NULL);
        g_string_printf(key, "%d %d", row->waiting, (int)profile->threads[row->thread].tid);
        for (StackId at = row->stack; at; at = profile->stacks[at].caller)
            g_string_append_printf(key, " %s", profile_leaf(profile, at)->name);
        json_t *values = json_array();
        for (uint32_t metric = 0; metric < profile->metric_count; metric++)
            json_array_append_new(values, json_real(profile_values(profile, i)[metric]));
        for (int bucket = 0; profile->when && bucket < WHEN_BUCKETS; bucket++)
            json_array_append_new(values, json_real(profile_when(profile, i)[bucket]));
        json_object_set_new(rows, key->str, values);
    }
    return rows;
}

static void assert_same(const Profile *got, const Profile *wanted)
{
    g_autoptr(json_t) got_rows = rows_of(got);
    g_autoptr(json_t) wanted_rows = rows_of(wanted);
    assert_true(json_equal(got_rows, wanted_rows));
    assert_int_equal(got->row_count, wanted->row_count);
    assert_int_equal(got->origin.quality.lost_events, wanted->origin.quality.lost_events);
    assert_string_equal(got->metrics[got->default_metric].unit, "é");
}

static void test_the_message_keeps_threads_and_times(void **state)
{
    for (uint32_t seed = 0; seed < 200; seed += 7) {
        g_autoptr(Profile) profile =
            random_profile(seed, &(ReadOptions){.threads = true, .when = true});
        g_autoptr(GBytes) encoded = profile_encode(profile);
        g_autoptr(Profile) decoded = NULL;
        assert_ok(
            profile_decode(g_bytes_get_data(encoded, NULL), g_bytes_get_size(encoded), &decoded));
        assert_same(decoded, profile);
        assert_int_equal(decoded->last_ns, profile->last_ns);
    }
}

static Error *divide_ids(void *context, const int64_t *ids, size_t count, FrameId *ret_frames)
{
    for (size_t i = 0; i < count; i++)
        ret_frames[i] = ids[i] / ID_STEP;
    return NULL;
}

static GBytes *compact(const Profile *profile)
{
    g_autofree int64_t *ids = g_new0(int64_t, profile->frames->count);
    for (FrameId id = 1; id < profile->frames->count; id++)
        ids[id] = (int64_t)id * ID_STEP;
    return compact_encode(profile, ids);
}

static Profile *round_trip(const Profile *profile)
{
    g_autoptr(GBytes) stored = compact(profile);
    Profile *decoded = NULL;
    assert_ok(compact_decode(g_bytes_get_data(stored, NULL), g_bytes_get_size(stored),
                             profile->frames, divide_ids, NULL, &decoded));
    return decoded;
}

static void test_the_compact_form_keeps_every_metric_and_the_waiting_state(void **state)
{
    for (uint32_t seed = 0; seed < 200; seed++) {
        g_autoptr(Profile) profile = random_profile(seed, NULL);
        g_autoptr(Profile) decoded = round_trip(profile);
        assert_same(decoded, profile);
        if (seed > 20) {
            g_autofree char *directories = json_to_text(decoded->origin.directories);
            assert_string_equal(directories, "{\"m\":\"/lib\"}");
        }
    }
}

/* On both sides of each count at which a frame's place takes another byte. */
static void test_the_compact_form_keeps_any_number_of_frames_and_samples(void **state)
{
    static const uint32_t frame_counts[] = {224, 225, 256, 257, 8416, 8417};
    static const double samples[] = {0, 1, 30, 31, 32, 0.5, -2, 1e12};
    for (size_t i = 0; i < G_N_ELEMENTS(frame_counts); i++) {
        g_autoptr(Profile) profile = profile_new(NULL, NULL);
        profile_add_metric(profile, "even", "é");
        StackId stack = 0;
        for (uint32_t number = 0; number < frame_counts[i]; number++) {
            g_autofree char *name = g_strdup_printf("f%u", number);
            FrameId frame = frames_intern(profile->frames, NULL, name, FRAME_NATIVE);
            stack = profile_stack(profile, number % 3 ? stack : 0, frame);
            double count = samples[(number + i) % G_N_ELEMENTS(samples)];
            profile_add(profile, &(Sample){stack, 0, number % 5 == 0, NO_TIME, 0,
                                           (double[]){count, count * 2.5}});
        }
        g_autoptr(Profile) decoded = round_trip(profile);
        assert_same(decoded, profile);
    }
}

static void tally_profile(const Profile *profile, const RuleTexts *texts, json_t *costs)
{
    g_autoptr(Filter) filter = NULL;
    CallTree tree;
    g_auto(Tally) tally = {0};
    assert_ok(filter_new(texts, false, &filter) ?: filter_apply(filter, profile, false, &tree));
    tally_add(&tally, &tree);
    tally_add(&tally, &tree);
    g_autoptr(GArray) names = tally_names(&tally);
    for (unsigned i = 0; i < names->len; i++) {
        FrameId name = g_array_index(names, FrameId, i);
        NameCost cost = tally_cost(&tally, name);
        json_object_set_new(costs, tree_name(tree.names, name),
                            json_pack("[ff]", cost.exclusive, cost.inclusive));
    }
}

/* A stored profile, and a filter without patterns, each take a shorter way. */
static void test_every_way_to_a_tally_gives_the_same_costs(void **state)
{
    const char *const *nothing = (const char *[]){"^absent", NULL}, *const *b =
                                                                        (const char *[]){"b", NULL};
    const RuleTexts pairs[][2] = {
        {{0}, {.excludes = nothing}},
        {{.group_by = GROUP_BY_MODULE}, {.group_by = GROUP_BY_MODULE, .excludes = nothing}},
        {{.folds = b}, {.folds = b}},
        {{.includes = b}, {.includes = b}},
        {{.just_my_code = true}, {.just_my_code = true}},
    };
    for (uint32_t seed = 0; seed < 200; seed += 3) {
        g_autoptr(Profile) profile = random_profile(seed, NULL);
        g_autoptr(Profile) stored = round_trip(profile);
        for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
            g_autoptr(json_t) got = json_object();
            g_autoptr(json_t) wanted = json_object();
            tally_profile(stored, &pairs[i][0], got);
            tally_profile(profile, &pairs[i][1], wanted);
            assert_true(json_equal(got, wanted));
        }
    }
}

static void test_a_cut_or_newer_compact_profile_is_refused(void **state)
{
    g_autoptr(Profile) profile = random_profile(50, NULL);
    size_t size = 0;
    g_autofree uint8_t *stored = g_bytes_unref_to_data(compact(profile), &size);
    Profile *decoded = NULL;
    for (size_t cut = 0; cut < size; cut++)
        assert_error(compact_decode(stored, cut, profile->frames, divide_ids, NULL, &decoded),
                     ERROR_BAD_DATA, "damaged");
    stored[0] = 200;
    assert_error(compact_decode(stored, size, profile->frames, divide_ids, NULL, &decoded),
                 ERROR_BAD_DATA, "unknown version 200");
}

static Error *first_frame(void *context, const int64_t *ids, size_t count, FrameId *ret_frames)
{
    for (size_t i = 0; i < count; i++)
        ret_frames[i] = 1;
    return NULL;
}

static void test_a_damaged_compact_profile_is_refused_or_is_a_tree(void **state)
{
    g_autoptr(Profile) profile = random_profile(40, NULL);
    g_autoptr(GBytes) stored = compact(profile);
    const uint8_t *packed = g_bytes_get_data(stored, NULL);
    uint8_t plain[4096], repacked[8192] = {packed[0]};
    size_t size = ZSTD_decompress(plain, sizeof(plain), packed + 1, g_bytes_get_size(stored) - 1);
    assert_false(ZSTD_isError(size));
    for (size_t bit = 0; bit < 8 * size; bit++) {
        plain[bit / 8] ^= 1 << bit % 8;
        size_t length = 1 + ZSTD_compress(repacked + 1, sizeof(repacked) - 1, plain, size, -5);
        plain[bit / 8] ^= 1 << bit % 8;
        g_autoptr(Profile) decoded = NULL;
        g_autoptr(Error) error =
            compact_decode(repacked, length, profile->frames, first_frame, NULL, &decoded);
        for (StackId id = 1; !error && id < decoded->stack_count; id++)
            assert_true(decoded->stacks[id].caller < id && decoded->stacks[id].frame == 1);
        for (uint32_t row = 0; !error && row < decoded->row_count; row++)
            assert_true(decoded->rows[row].stack < decoded->stack_count);
    }
}

/* What version 1 made of the profile below, which has more frames than version 2 calls common. */
static const char version_1[] =
    "ASi1L/1gfQfEBgASjiodoLsBn29VZbfoJjm9Xd4Pv6Mm+1WJUNgToK6UzgVXBsRIAxudLm2pQx/6kS8AgZUgXuHEzWJF"
    "ToIdP9yy0l+6ysgtQdraXmpHKdEKNS7/21aO7WwFTm7WbK/tXGh58cV+oPvtB1bGWeDb93fhVhjvLZ3vLTW34nBsoeXW"
    "t77j/p7QQxeuHFMvJ7yRP6fyYb2RW+HY3vfwxf4K30aXDrc5rzt++FTKcAVgAREAlTDLUIECQMvcPGZmXkCq2eXwRLMw"
    "gk3DXYY21Pgu0VZNCgTHzOGcKE1kAAAo6wHDhD0BALusnBYUAQBCggWLMzMzMRAQowIUemIz9QnPEOFd1Np8AgCFAeXC"
    "UM4I5AEARAOUAgYOJAoUIh0MDAkiMhwEESwEAkQCLg5CJQoUFAI/HBQEASwCNRJOLCQBNBwRNBQSVAQBAQADpgAUjQUA"
    "1AcBAgIBKAGQq9ME0KyOBoiJhwHQnMkC6OfaAdjPyAHQgAXo9y6AkZsD8OW7AsjVpgPw3ucC+Mb5A7CNnQHwhIIEkOUi"
    "iKOfBKicggTQn064h6YDqPDpAtihB6iuggLw5UG4zr4BiNu8AuDfpgEHAPA/v/gCwOD8vwDQQPjg8BmowHTD/r8B4Eyk"
    "6AEQVIkCRW8H2AzkaJZ9nfIzC/ZHhr24FrKU9KFDPGiNqH7nmCgZ";

static void test_version_1_still_opens(void **state)
{
    g_autoptr(Profile) profile = random_profile(30, NULL);
    StackId stack = 0;
    for (int i = 0; i < 230; i++) {
        g_autofree char *name = g_strdup_printf("deep%d", i);
        stack =
            profile_stack(profile, stack, frames_intern(profile->frames, NULL, name, FRAME_NATIVE));
    }
    profile_add(profile, &(Sample){.stack = stack, .values = (double[]){40, 7, 0.5}});

    size_t size = 0;
    g_autofree uint8_t *stored = g_base64_decode(version_1, &size);
    g_autoptr(Profile) decoded = NULL;
    assert_ok(compact_decode(stored, size, profile->frames, divide_ids, NULL, &decoded));
    assert_same(decoded, profile);
    assert_string_equal(json_get_text(decoded->origin.directories, "m"), "/lib");

    g_autoptr(GBytes) bytes = g_bytes_new_static(stored, size);
    g_autoptr(GArray) ids = NULL;
    assert_ok(compact_frames(bytes, &ids));
    assert_int_equal(g_array_index(ids, int64_t, ids->len - 1),
                     (int64_t)profile->stacks[stack].frame * ID_STEP);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_message_keeps_threads_and_times),
        cmocka_unit_test(test_the_compact_form_keeps_every_metric_and_the_waiting_state),
        cmocka_unit_test(test_the_compact_form_keeps_any_number_of_frames_and_samples),
        cmocka_unit_test(test_every_way_to_a_tally_gives_the_same_costs),
        cmocka_unit_test(test_a_damaged_compact_profile_is_refused_or_is_a_tree),
        cmocka_unit_test(test_a_cut_or_newer_compact_profile_is_refused),
        cmocka_unit_test(test_version_1_still_opens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
