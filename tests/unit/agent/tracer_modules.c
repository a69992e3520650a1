/* The tracer's modules, over a runtime that says nothing and a clock that gains an hour a look. */
#include "agent/tracer/modules.h"
#include "tests/unit/check.h"

ClrObject *clr_info;

Result clr_call(ClrObject *object, unsigned method, const uintptr_t arguments[10])
{
    return 0;
}

void clr_release(ClrObject **object)
{
}

uint32_t clr_module_flags(ModuleId module)
{
    return 0;
}

void name_add_utf16(Name *name, const uint16_t *units)
{
}

int64_t clock_now_ms(void)
{
    static int64_t now_ms;
    return now_ms += 3600000;
}

static void test_a_load_that_waits_in_vain_is_counted_and_ends_the_holding(void **state)
{
    uint64_t late = 0;
    modules_watch(true, &late);
    modules_on_loaded(1);
    assert_int_equal(late, 1);
    modules_on_loaded(2);
    assert_int_equal(late, 1);
    assert_int_equal(modules_get(modules_next(0))->id, 1);
    assert_int_equal(modules_get(modules_next(0))->id, 2);
    modules_forget();
}

static void test_a_running_process_is_never_held(void **state)
{
    uint64_t late = 0;
    modules_watch(false, &late);
    modules_on_loaded(1);
    assert_int_equal(late, 0);
    modules_forget();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_load_that_waits_in_vain_is_counted_and_ends_the_holding),
        cmocka_unit_test(test_a_running_process_is_never_held),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
