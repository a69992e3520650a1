#include "lib/profile/packed.h"
#include "tests/unit/check.h"

static GBytes *pack_one(double samples)
{
    g_autoptr(Profile) profile = profile_new(NULL, NULL);
    StackId stack =
        profile_stack(profile, 0, frames_intern(profile->frames, "Shop", "Sum", FRAME_MANAGED));
    profile_add(profile, &(Sample){stack, 0, false, NO_TIME, 0, &samples});
    GBytes *packed = NULL;
    assert_ok(profile_pack(profile, &packed));
    return packed;
}

static void test_a_changed_byte_never_changes_the_profile(void **state)
{
    g_autoptr(GBytes) packed = pack_one(7);
    size_t size = g_bytes_get_size(packed);
    for (size_t at = 0; at <= size; at++) {
        g_autofree uint8_t *copy = g_memdup2(g_bytes_get_data(packed, NULL), size);
        if (at < size)
            copy[at] ^= 1;
        g_autoptr(Profile) profile = NULL;
        g_autoptr(Error) error = profile_unpack(copy, size, &profile);
        if (error && at < size)
            continue;
        assert_null(error);
        assert_true(profile_values(profile, 0)[0] == 7);
        assert_string_equal(profile_leaf(profile, profile->rows[0].stack)->name, "Shop!Sum");
    }
}

static void test_an_impossible_value_is_refused(void **state)
{
    g_autoptr(GBytes) packed = pack_one(1e19);
    g_autoptr(Profile) profile = NULL;
    g_autoptr(Error) error =
        profile_unpack(g_bytes_get_data(packed, NULL), g_bytes_get_size(packed), &profile);
    assert_non_null(error);
    assert_string_equal(error->message, "the packed profile has an impossible value");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_changed_byte_never_changes_the_profile),
        cmocka_unit_test(test_an_impossible_value_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
