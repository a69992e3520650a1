#include "agent/launch/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/target/debug_output.h"
#include "agent/target/procfs.h"
#include "lib/base/files.h"

enum { OURS, THEIRS };

static void tell(int fd, int number)
{
    send(fd, &number, sizeof(number), MSG_NOSIGNAL);
}

static bool hear(int fd, int *ret)
{
    return TEMP_FAILURE_RETRY(recv(fd, ret, sizeof(*ret), 0)) == sizeof(*ret);
}

static void prepare_environment(const KeeperSpec *spec)
{
    const char *others = g_getenv("DOTNET_DiagnosticPorts");
    g_autofree char *ports = g_strjoin(";", port_path(spec->port), others, NULL);
    g_setenv("DOTNET_DiagnosticPorts", ports, true);
    if (spec->pipes_stderr)
        g_setenv("DOTNET_DebugWriteToStdErr", "1", true);
    if (spec->keeps_calls) {
        g_setenv("DOTNET_TailCallOpt", "0", true);
        g_setenv("DOTNET_TailCallLoopOpt", "0", true);
    }
}

/* The gate closes by itself at exec, and otherwise carries the reason. */
G_NORETURN static void become_command(const KeeperSpec *spec, int gate, int stderr_pipe)
{
    prepare_environment(spec);
    int word;
    if (!hear(gate, &word))
        _exit(EXIT_FAILURE);
    if (spec->frees_stdout)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    if (spec->pipes_stderr)
        dup2(stderr_pipe, STDERR_FILENO);
    sigset_t none;
    sigemptyset(&none);
    signal(SIGPIPE, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvp(spec->command[0], spec->command);
    tell(gate, errno);
    _exit(EXIT_FAILURE);
}

typedef struct {
    Port *port;
    pid_t command; /* 0 once it has ended */
    int link, stderr_pipe, child_signals;
} Duty;

/* Whoever reads a pipe that we inherited must not have to wait for us. */
static void close_unneeded(const Duty *duty)
{
    g_autoptr(GArray) open_fds = proc_list_ids(AT_FDCWD, "/proc/self/fd");
    close(STDIN_FILENO);
    for (size_t i = 0; i < open_fds->len; i++) {
        int fd = g_array_index(open_fds, int, i);
        if (fd != duty->link && fd != duty->stderr_pipe && fd != port_listener(duty->port) &&
            !(fd == STDERR_FILENO && duty->stderr_pipe >= 0))
            close(fd);
    }
}

/* Tells whether any descendant is left. */
static bool reap(Duty *duty)
{
    struct signalfd_siginfo ignored;
    while (read(duty->child_signals, &ignored, sizeof(ignored)) > 0)
        continue;
    int status, command_status = -1;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
        command_status = pid == duty->command ? status : command_status;
    if (pid < 0)
        port_remove(duty->port);
    if (command_status >= 0) {
        duty->command = 0;
        tell(duty->link, command_status);
    }
    return pid == 0;
}

/* Until the recorder hangs up. */
static void stand_by(Duty *duty)
{
    for (int number;; reap(duty)) {
        struct pollfd watched[] = {{duty->link, POLLIN}, {duty->child_signals, POLLIN}};
        if (poll(watched, G_N_ELEMENTS(watched), -1) <= 0 || !watched[0].revents)
            continue;
        if (!hear(duty->link, &number))
            return;
        if (duty->command)
            kill(duty->command, number);
    }
}

static void take_over(Duty *duty)
{
    g_autoptr(DebugOutput) output = debug_output_new(duty->stderr_pipe);
    g_autoptr(GArray) watched = g_array_new(false, false, sizeof(struct pollfd));
    for (bool anyone_left = true; anyone_left;) {
        anyone_left = reap(duty);
        if (duty->stderr_pipe >= 0 && !debug_output_relay(output)) {
            fd_close(&duty->stderr_pipe);
            close(STDERR_FILENO);
        }
        port_serve(duty->port, NULL, NULL);
        const struct pollfd own[] = {{duty->child_signals, POLLIN}, {duty->stderr_pipe, POLLIN}};
        g_array_append_vals(g_array_set_size(watched, 0), own, G_N_ELEMENTS(own));
        port_watch(duty->port, watched);
        poll((struct pollfd *)watched->data, watched->len, anyone_left ? -1 : 0);
    }
}

G_NORETURN static void become_keeper(const KeeperSpec *spec, int link, int gate,
                                     const int stderr_pipe[2])
{
    /* Signals to the whole process group are the command's business. */
    sigset_t signals;
    sigfillset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    signal(SIGCHLD, SIG_DFL);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    Duty duty = {spec->port, fork(), link, stderr_pipe[OURS]};
    if (duty.command == 0)
        become_command(spec, gate, stderr_pipe[THEIRS]);
    prctl(PR_SET_NAME, "fleetprof-keep");
    close_unneeded(&duty);
    tell(link, duty.command);

    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    duty.child_signals = signalfd(-1, &signals, SFD_NONBLOCK);
    stand_by(&duty);
    take_over(&duty);
    _exit(EXIT_SUCCESS);
}

Error *keeper_start(const KeeperSpec *spec, Keeper **ret)
{
    int link[] = {-1, -1}, gate[] = {-1, -1}, stderr_pipe[] = {-1, -1};
    bool ready = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, link) == 0 &&
                 socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, gate) == 0 &&
                 (!spec->pipes_stderr || (pipe2(stderr_pipe, O_CLOEXEC) == 0 &&
                                          fcntl(stderr_pipe[OURS], F_SETFL, O_NONBLOCK) == 0));
    g_autoptr(Keeper) keeper = g_new(Keeper, 1);
    *keeper = (Keeper){ready ? fork() : -1, 0, link[OURS], stderr_pipe[OURS], gate[OURS]};
    if (keeper->pid == 0) {
        close(link[OURS]);
        close(gate[OURS]);
        become_keeper(spec, link[THEIRS], gate[THEIRS], stderr_pipe);
    }
    fd_close(&link[THEIRS]);
    fd_close(&gate[THEIRS]);
    fd_close(&stderr_pipe[THEIRS]);
    if (keeper->pid < 0)
        return error_errno("starting %s", spec->command[0]);
    if (!hear(keeper->link, &keeper->command_pid) || keeper->command_pid < 0)
        return error_new(ERROR_FAILED, "starting %s: no process could be made", spec->command[0]);
    *ret = g_steal_pointer(&keeper);
    return NULL;
}

Error *keeper_release(Keeper *keeper, const char *program)
{
    AUTO_FD gate = g_steal_fd(&keeper->gate);
    int reason;
    tell(gate, 0);
    if (!hear(gate, &reason))
        return NULL;
    errno = reason;
    return error_errno("running %s", program);
}

void keeper_signal(const Keeper *keeper, int number)
{
    tell(keeper->link, number);
}

Error *keeper_wait(const Keeper *keeper, int *ret_status)
{
    if (hear(keeper->link, ret_status))
        return NULL;
    return error_new(ERROR_FAILED, "the command's parent was killed, so its exit status is lost");
}

void keeper_free(Keeper *keeper)
{
    if (!keeper)
        return;
    fd_close(&keeper->gate);
    fd_close(&keeper->link);
    fd_close(&keeper->stderr_pipe);
    g_free(keeper);
}
