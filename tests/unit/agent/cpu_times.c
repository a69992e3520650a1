#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#include "agent/target/cpu_times.h"
#include "lib/base/units.h"
#include "tests/unit/check.h"

typedef struct {
    uint64_t cpu_ns;
    char name[16];
} Reading;

static void note_own_thread(void *context, pid_t thread_id, uint64_t cpu_ns, const char *name)
{
    Reading *reading = context;
    if (thread_id != gettid())
        return;
    reading->cpu_ns = cpu_ns;
    g_strlcpy(reading->name, name, sizeof(reading->name));
}

static Reading burn_and_poll(CpuTimes *times)
{
    for (clock_t until = clock() + CLOCKS_PER_SEC / 10; clock() < until;)
        continue;
    Reading reading = {0};
    uint64_t process_ns = 0;
    assert_true(cpu_times_poll(times, note_own_thread, &reading, &process_ns));
    assert_in_range(process_ns, reading.cpu_ns * 3 / 4, reading.cpu_ns * 5 / 4);
    return reading;
}

static void test_time_is_followed_and_a_name_is_told_once(void **state)
{
    g_autoptr(Proc) proc = NULL;
    assert_ok(proc_open(getpid(), &proc));
    g_autoptr(CpuTimes) times = cpu_times_new(proc);
    prctl(PR_SET_NAME, "odd) name (");
    Reading first = burn_and_poll(times), second = burn_and_poll(times);
    assert_string_equal(first.name, "odd) name (");
    assert_string_equal(second.name, "");
    assert_in_range(second.cpu_ns - first.cpu_ns, 70 * NS_PER_MS, 150 * NS_PER_MS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_time_is_followed_and_a_name_is_told_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
