#include "tests/unit/formats/reading.h"

/* Messages as bytes: a tag, a length, and fields that are each a tag and a small number. */
#define STRINGS                                                                                    \
    "\x32\0"                                                                                       \
    "\x32\3cpu"                                                                                    \
    "\x32\2ms"                                                                                     \
    "\x32\5inner"                                                                                  \
    "\x32\5outer"                                                                                  \
    "\x32\6/a/app"                                                                                 \
    "\x32\tthread id"
#define CPU_IN_MS "\x0a\4\x08\1\x10\2"
#define PERIOD_OF_10                                                                               \
    "\x5a\4\x08\1\x10\2"                                                                           \
    "\x60\x0a"
#define MAPPING "\x1a\4\x08\1\x28\5"
#define FUNCTIONS                                                                                  \
    "\x2a\4\x08\1\x10\3"                                                                           \
    "\x2a\4\x08\2\x10\4"
#define INLINED_LOCATION "\x22\x0c\x08\1\x10\1\x22\2\x08\1\x22\2\x08\2"
#define UNNAMED_LOCATION "\x22\6\x08\2\x10\1\x18\x7f"
#define TABLES STRINGS CPU_IN_MS MAPPING FUNCTIONS INLINED_LOCATION UNNAMED_LOCATION
#define SAMPLE_OF_30_ON_THREAD_9 "\x12\x0c\x08\1\x08\2\x10\x1e\x1a\4\x08\6\x18\x09"

#define READ(bytes, options, ret) read_bytes(bytes, sizeof(bytes) - 1, options, ret)

static const ReadOptions raw = {.raw = true}, by_thread = {.threads = true};

static void test_inlined_lines_are_frames_and_labels_are_threads(void **state)
{
    g_autoptr(Profile) literal = NULL, tidy = NULL;
    assert_ok(READ(SAMPLE_OF_30_ON_THREAD_9 TABLES, raw, &literal));
    assert_text(describe(literal), "app!0x7f;app!outer;app!inner 30");
    assert_ok(READ(SAMPLE_OF_30_ON_THREAD_9 TABLES, by_thread, &tidy));
    assert_text(describe(tidy), "9: app!?;app!outer;app!inner 30000000");
    assert_string_equal(tidy->metrics[tidy->default_metric].name, METRIC_TIME);
}

static void test_the_period_gives_the_sample_count_or_else_a_warning(void **state)
{
    g_autoptr(Profile) counted = NULL, uncounted = NULL;
    assert_ok(READ(TABLES PERIOD_OF_10 SAMPLE_OF_30_ON_THREAD_9, raw, &counted));
    assert_true(counted->origin.quality.samples == 3);
    assert_int_equal(json_array_size(counted->origin.warnings), 0);
    assert_ok(READ(TABLES SAMPLE_OF_30_ON_THREAD_9, raw, &uncounted));
    assert_contains(json_string_value(json_array_get(uncounted->origin.warnings, 0)),
                    "no sample counts");
}

static void test_damage_is_named(void **state)
{
    Profile *profile = NULL;
    assert_error(READ(TABLES "\x12\4\x08\7\x10\1", raw, &profile), ERROR_BAD_DATA, "location 7");
    assert_error(READ(TABLES "\x12\2\x08\1", raw, &profile), ERROR_BAD_DATA, "0 values for 1");
    assert_error(READ(TABLES "\x12\4\x08", raw, &profile), ERROR_BAD_DATA, "cut off");
    assert_error(READ(CPU_IN_MS FUNCTIONS, raw, &profile), ERROR_BAD_DATA, "refers to string");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_inlined_lines_are_frames_and_labels_are_threads),
        cmocka_unit_test(test_the_period_gives_the_sample_count_or_else_a_warning),
        cmocka_unit_test(test_damage_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
