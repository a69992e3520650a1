#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/target/identity.h"
#include "agent/target/process.h"
#include "agent/target/target.h"
#include "lib/base/files.h"
#include "lib/base/labels.h"
#include "lib/base/units.h"
#include "tests/unit/check.h"

#define assert_eventually(condition)                                                               \
    for (int64_t deadline_ = monotonic_ms() + 60000; !(condition); g_usleep(10000))                \
    assert_true(monotonic_ms() < deadline_)

static const Process *scan_for(Scanner *scanner, pid_t pid)
{
    const GPtrArray *processes = scanner_scan(scanner);
    for (size_t i = 0; i < processes->len; i++)
        if (((const Process *)processes->pdata[i])->pid == pid)
            return processes->pdata[i];
    return NULL;
}

static const char *scanned_name(Scanner *scanner, pid_t pid)
{
    return json_get_text(scan_for(scanner, pid)->labels, "process");
}

/* Gives 0 in the child, which is stopped until it gets SIGCONT. */
static pid_t fork_stopped(bool (*prepare)(const char *), const char *argument)
{
    pid_t child = fork();
    if (child == 0) {
        if (prepare && !prepare(argument))
            _exit(1);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        raise(SIGSTOP);
        return 0;
    }
    int status;
    waitpid(child, &status, WUNTRACED);
    return WIFSTOPPED(status) ? child : -1;
}

static void end_child(pid_t child)
{
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

static void test_a_scan_notices_an_exec_and_an_exit(void **state)
{
    pid_t child = fork_stopped(NULL, NULL);
    if (child == 0)
        _exit(execlp("sleep", "sleep", "60", NULL));
    g_autoptr(Scanner) scanner = scanner_new();
    assert_string_equal(scanned_name(scanner, child), "agent_process");
    assert_ptr_equal(scan_for(scanner, child), scan_for(scanner, child));
    assert_string_equal(scan_for(scanner, child)->problem, "not a .NET process");

    kill(child, SIGCONT);
    assert_eventually(strcmp(scanned_name(scanner, child), "agent_process") != 0);
    kill(child, SIGKILL);
    assert_eventually(!scan_for(scanner, child));
    Process *process = NULL;
    assert_error(process_inspect(child, &process), ERROR_NOT_FOUND, "has exited");
    end_child(child);
}

static void *wait_for_word(void *queue)
{
    return g_async_queue_pop(queue);
}

static void test_a_scan_notices_a_runtime_and_a_socket_that_come_later(void **state)
{
    g_autoptr(Scanner) scanner = scanner_new();
    assert_false(scan_for(scanner, getpid())->dotnet);
    g_autoptr(GAsyncQueue) queue = g_async_queue_new();
    GThread *thread = g_thread_new(".NET Finalizer", wait_for_word, queue);
    assert_eventually(scan_for(scanner, getpid())->dotnet);
    assert_contains(scan_for(scanner, getpid())->problem, "no diagnostics socket");

    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "%s/dotnet-diagnostic-%d-7-socket",
             g_get_tmp_dir(), getpid());
    AUTO_FD listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof(address)), 0);
    listen(listener, 1);
    assert_eventually(!scan_for(scanner, getpid())->problem);
    assert_int_equal(accept(listener, NULL, NULL), -1); /* looking did not connect */

    unlink(address.sun_path);
    g_async_queue_push(queue, queue);
    g_thread_join(thread);
}

static void test_a_reused_pid_is_not_the_target(void **state)
{
    Target *target = NULL;
    assert_error(target_open(getpid(), 1, &target), ERROR_NOT_FOUND, "another now has pid");
}

static Error *refuse_to_wait(void *context, int fd)
{
    return error_new(ERROR_CONFLICT, "had to wait");
}

static void test_commands_queue_for_each_process(void **state)
{
    Proc one = {.pid = 1}, two = {.pid = 2};
    Target first = {&one}, same = {&one}, other = {&two};
    Waiter waiter = {refuse_to_wait};
    g_autoptr(Turn) held = NULL, beside = NULL, next = NULL;
    assert_ok(target_await_turn(&first, waiter, &held));
    assert_ok(target_await_turn(&other, waiter, &beside));
    assert_error(target_await_turn(&same, waiter, &next), ERROR_CONFLICT, "had to wait");
    turn_free(g_steal_pointer(&held));
    assert_ok(target_await_turn(&same, waiter, &next));
}

static bool enter_root(const char *directory)
{
    return chroot(directory) == 0 || (unshare(CLONE_NEWUSER) == 0 && chroot(directory) == 0);
}

static void run_in(const char *directory, const char *script)
{
    int status = -1;
    g_spawn_sync(directory, (char *[]){"/bin/sh", "-c", (char *)script, NULL}, NULL, 0, NULL, NULL,
                 NULL, NULL, &status, NULL);
    assert_int_equal(status, 0);
}

static void test_paths_stay_inside_the_root_of_the_process(void **state)
{
    g_autofree char *root = g_dir_make_tmp(NULL, NULL);
    run_in(root, "account=run/secrets/kubernetes.io/serviceaccount; mkdir -p etc var $account &&"
                 "ln -s /run var/run && printf shop > $account/namespace &&"
                 "echo orders-7d9 > etc/hostname && mkfifo pipe &&"
                 "ln -s /etc/passwd absolute && ln -s ../../../../etc/passwd relative");
    pid_t child = fork_stopped(enter_root, root);
    if (child == 0)
        _exit(0);
    if (child > 0) {
        g_autoptr(Proc) proc = NULL;
        g_autoptr(json_t) labels = json_object();
        assert_ok(proc_open(child, &proc));
        identify_pod(proc, labels);
        assert_text(labels_format(labels), "namespace=shop,pod=orders-7d9");
        assert_null(proc_read_own_file(proc, "/absolute", 100));
        assert_null(proc_read_own_file(proc, "/relative", 100));
        assert_null(proc_read_own_file(proc, "/pipe", 100));
        end_child(child);
    }
    run_in(root, "rm -r etc var run pipe absolute relative");
    rmdir(root);
    if (child < 0)
        skip(); /* needs root or user namespaces */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_scan_notices_an_exec_and_an_exit),
        cmocka_unit_test(test_a_scan_notices_a_runtime_and_a_socket_that_come_later),
        cmocka_unit_test(test_a_reused_pid_is_not_the_target),
        cmocka_unit_test(test_commands_queue_for_each_process),
        cmocka_unit_test(test_paths_stay_inside_the_root_of_the_process),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
