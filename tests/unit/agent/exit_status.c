#include "agent/target/exit_status.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/check.h"

enum { UNKNOWN = -1, UNAVAILABLE = -2 };

/* What a witness tells of a child that exits with 3, or else is killed. */
static int witness_end(unsigned means, bool is_killed, bool is_reaped)
{
    int leash[2];
    assert_int_equal(pipe(leash), 0);
    pid_t child = fork();
    if (child == 0) {
        close(leash[1]);
        _exit(read(leash[0], &(char){0}, 1) == 0 ? 3 : 1);
    }
    g_autoptr(Proc) proc = NULL;
    assert_ok(proc_open(child, &proc));
    g_autoptr(ExitWitness) witness = exit_witness_new(proc, means);
    if (is_killed)
        kill(child, SIGKILL);
    close(leash[0]);
    close(leash[1]);
    assert_int_equal(waitid(P_PID, child, &(siginfo_t){0}, WEXITED | (is_reaped ? 0 : WNOWAIT)), 0);
    int status = 0;
    bool is_known = exit_witness_tell(witness, &status);
    waitpid(child, NULL, 0);
    if (means != EXIT_BY_ZOMBIE && !exit_witness_is_sure(witness))
        return UNAVAILABLE;
    return is_known ? status : UNKNOWN;
}

static void test_a_zombie_tells_only_until_it_is_reaped(void **state)
{
    assert_int_equal(witness_end(EXIT_BY_ZOMBIE, false, false), W_EXITCODE(3, 0));
    assert_int_equal(witness_end(EXIT_BY_ZOMBIE, true, false), SIGKILL);
    assert_int_equal(witness_end(EXIT_BY_ZOMBIE, false, true), UNKNOWN);
}

static void check_after_reaping(unsigned means)
{
    int status = witness_end(means, false, true);
    if (status == UNAVAILABLE)
        skip();
    assert_int_equal(status, W_EXITCODE(3, 0));
    assert_int_equal(witness_end(means, true, true), SIGKILL);
}

static void test_a_pidfd_keeps_the_status(void **state)
{
    check_after_reaping(EXIT_BY_PIDFD);
}

static void test_process_events_tell_the_status(void **state)
{
    check_after_reaping(EXIT_BY_EVENTS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_zombie_tells_only_until_it_is_reaped),
        cmocka_unit_test(test_a_pidfd_keeps_the_status),
        cmocka_unit_test(test_process_events_tell_the_status),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
