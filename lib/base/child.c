#include "lib/base/child.h"

#include <errno.h>
#include <grp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/units.h"

typedef struct {
    const ChildSpec *spec;
    pid_t parent;
    bool ignores_hangup, ignores_interrupt;
} Setup;

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

/* Runs between fork and exec. */
static void set_up(void *data)
{
    const Setup *setup = data;
    const ChildSpec *spec = setup->spec;
    /* GLib has reset these, which nohup and a script's & mean for all descendants. */
    if (setup->ignores_hangup)
        signal(SIGHUP, SIG_IGN);
    if (setup->ignores_interrupt)
        signal(SIGINT, SIG_IGN);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (spec->own_session)
        setsid();
    if (spec->uid && (setgroups(0, NULL) < 0 || setgid(spec->gid) < 0 || setuid(spec->uid) < 0))
        _exit(126);

    /* After setuid, which would clear it; and the parent may have died before it was set. */
    prctl(PR_SET_PDEATHSIG, spec->death_signal);
    if (getppid() != setup->parent)
        _exit(126);
}

Error *child_start(const ChildSpec *spec, pid_t *ret_pid)
{
    if (is_ignored(SIGCHLD)) /* then the kernel keeps no status, and a failure reads as 0 */
        signal(SIGCHLD, SIG_DFL);
    Setup setup = {spec, getpid(), is_ignored(SIGHUP), is_ignored(SIGINT)};
    g_autoptr(GError) failure = NULL;
    GSpawnFlags flags = G_SPAWN_DO_NOT_REAP_CHILD;
    if (spec->inherits_fds)
        flags |= G_SPAWN_LEAVE_DESCRIPTORS_OPEN | G_SPAWN_CHILD_INHERITS_STDIN;
    if (!g_spawn_async_with_pipes_and_fds(
            spec->directory, spec->arguments, spec->environment, flags, set_up, &setup,
            spec->stdin_fd ?: -1, spec->stdout_fd ?: -1, spec->stderr_fd ?: -1, &spec->extra_fd,
            (const int[]){CHILD_EXTRA_FD}, spec->extra_fd ? 1 : 0, ret_pid, NULL, NULL, NULL,
            &failure))
        return error_new(ERROR_FAILED, "starting %s: %s", spec->arguments[0], failure->message);
    return NULL;
}

int child_wait(pid_t pid)
{
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    return status;
}

int child_stop(pid_t pid, int signal, int64_t grace_ms)
{
    kill(pid, signal);
    int status = 0;
    for (int64_t deadline = monotonic_ms() + grace_ms; monotonic_ms() < deadline; g_usleep(5000))
        if (waitpid(pid, &status, WNOHANG) != 0)
            return status;
    kill(pid, SIGKILL);
    return child_wait(pid);
}

char *child_describe(int wait_status)
{
    if (WIFEXITED(wait_status))
        return g_strdup_printf("exit status %d", WEXITSTATUS(wait_status));
    return g_strdup_printf("signal %d (%s)", WTERMSIG(wait_status),
                           g_strsignal(WTERMSIG(wait_status)));
}

static char *own_directory(void)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    return g_path_get_dirname(self ?: ".");
}

char *child_find_file(const char *const *places, const char *name)
{
    g_autofree char *here = own_directory();
    for (; *places; places++) {
        g_autofree char *path = g_build_filename(here, *places, name, NULL);
        if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
            return g_canonicalize_filename(path, NULL);
    }
    return NULL;
}

Error *child_find_program(const char *part, char **ret_path)
{
    g_autofree char *name = g_strconcat("fleetprof-", part, NULL);
    g_autofree char *built = g_strconcat("../", part, NULL), *here = own_directory();
    char *found = child_find_file((const char *[]){".", built, NULL}, name);
    if (!found)
        return error_hint(error_new(ERROR_NOT_FOUND, "fleetprof-%s is not in %s", part, here),
                          "install the package fleetprof-%s, or put that program beside fleetprof",
                          part);
    *ret_path = found;
    return NULL;
}
