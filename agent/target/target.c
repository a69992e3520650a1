#include "agent/target/target.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent/target/ipc.h"
#include "agent/target/process.h"
#include "lib/base/files.h"
#include "lib/base/units.h"

enum { MAX_QUEUE_MS = 60000 };

struct Turn {
    const Target *target;
};

/* The turns that are held or awaited, for all targets, oldest first. */
static GQueue turns = G_QUEUE_INIT;
G_LOCK_DEFINE_STATIC(turns);

Error *target_open_any(pid_t pid, uint64_t start_ticks, Target **ret)
{
    g_autoptr(Target) target = g_new0(Target, 1);
    g_autoptr(Process) process = NULL;
    TRY(proc_open(pid, &target->proc));
    TRY(process_inspect(pid, &process));
    if (target->proc->stat.start_ticks != start_ticks || process->start_ticks != start_ticks)
        return error_new(ERROR_NOT_FOUND, "the process has exited, and another now has pid %d",
                         pid);
    target->problem = process_check(process);
    target->socket = g_steal_pointer(&process->socket);
    target->patience_ms = TARGET_SILENCE_MS;
    *ret = g_steal_pointer(&target);
    return NULL;
}

Error *target_check_runtime(const Target *target)
{
    return error_copy(target->problem);
}

Error *target_open(pid_t pid, uint64_t start_ticks, Target **ret)
{
    g_autoptr(Target) target = NULL;
    TRY(target_open_any(pid, start_ticks, &target));
    TRY(target_check_runtime(target));
    *ret = g_steal_pointer(&target);
    return NULL;
}

void target_free(Target *target)
{
    if (!target)
        return;
    proc_free(target->proc);
    g_free(target->socket);
    error_free(target->problem);
    g_free(target);
}

bool target_is_alive(const Target *target)
{
    ProcStat stat;
    return proc_read_stat(target->proc->fd, "stat", &stat) && !proc_stat_is_dead(&stat) &&
           !stat.is_exiting;
}

Error *target_silence(const Target *target)
{
    ProcStat stat;
    bool stopped =
        proc_read_stat(target->proc->fd, "stat", &stat) && g_ascii_toupper(stat.state) == 'T';
    Error *error = error_new(ERROR_TIMEOUT, "timed out: the process did not answer for %ds%s",
                             (int)(target->patience_ms / 1000),
                             stopped ? ", and is stopped by a signal or debugger" : "");
    if (stopped)
        return error_hint(error, "resume it with: kill -CONT %d", target->proc->pid);
    return error_hint(error, "it may be frozen, starved of CPU, or busy with another tool");
}

static bool is_first(const Turn *turn)
{
    const Proc *ours = turn->target->proc;
    const Turn *first = NULL;
    G_LOCK(turns);
    for (const GList *link = turns.head; link && !first; link = link->next) {
        const Turn *other = link->data;
        const Proc *theirs = other->target->proc;
        if (theirs->pid == ours->pid && theirs->stat.start_ticks == ours->stat.start_ticks)
            first = other;
    }
    G_UNLOCK(turns);
    return first && first->target == turn->target;
}

Error *target_await_turn(const Target *target, Waiter waiter, Turn **ret)
{
    g_autoptr(Turn) turn = g_new(Turn, 1);
    turn->target = target;
    G_LOCK(turns);
    g_queue_push_tail(&turns, turn);
    G_UNLOCK(turns);

    for (int64_t deadline_ms = monotonic_ms() + MAX_QUEUE_MS; !is_first(turn);) {
        if (monotonic_ms() > deadline_ms)
            return error_new(ERROR_TIMEOUT,
                             "timed out after %ds behind other captures of the process",
                             MAX_QUEUE_MS / 1000);
        TRY(waiter.wait(waiter.context, -1));
    }
    *ret = g_steal_pointer(&turn);
    return NULL;
}

void turn_free(Turn *turn)
{
    G_LOCK(turns);
    g_queue_remove(&turns, turn);
    G_UNLOCK(turns);
    g_free(turn);
}

Error *target_connect(const Target *target, const char *path, int type, const char *purpose,
                      int *ret_fd)
{
    AUTO_FD file = -1;
    TRY(proc_resolve(target->proc, path, S_IFSOCK, &file));
    /* By descriptor: this is the very file that was checked, however long its path. */
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", file);
    AUTO_FD fd = socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0) {
        if (errno == ECONNREFUSED)
            return error_new(ERROR_FAILED, "its %s socket is stale: nothing listens on it",
                             purpose);
        return error_errno("connecting to its %s socket", purpose);
    }

    struct ucred peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0)
        return error_errno("identifying the owner of its %s socket", purpose);
    if (peer.pid != target->proc->pid)
        return error_hint(
            error_new(ERROR_FAILED, "its %s socket belongs to pid %d", purpose, peer.pid),
            "processes that share a long TMPDIR can end up with the same socket name");
    /* Alive after the connection was made, so the pid meant this process then. */
    if (!target_is_alive(target))
        return error_new(ERROR_NOT_FOUND, "the process has exited");
    *ret_fd = g_steal_fd(&fd);
    return NULL;
}

Error *turn_send(const Turn *turn, const GByteArray *command, int *ret_fd)
{
    AUTO_FD fd = -1;
    TRY(target_check_runtime(turn->target));
    TRY(target_connect(turn->target, turn->target->socket, SOCK_STREAM, "diagnostics", &fd));
    /* A new socket's buffer holds any command whole. */
    if (send(fd, command->data, command->len, MSG_NOSIGNAL) != (ssize_t)command->len)
        return error_errno("sending a diagnostics command");
    *ret_fd = g_steal_fd(&fd);
    return NULL;
}

static Error *receive_up_to(const Turn *turn, int fd, Waiter waiter, size_t size, GByteArray *reply)
{
    int64_t deadline_ms = monotonic_ms() + turn->target->patience_ms;
    while (reply->len < size) {
        uint8_t chunk[64];
        ssize_t got = read(fd, chunk, MIN(sizeof(chunk), size - reply->len));
        if (got > 0)
            g_byte_array_append(reply, chunk, got);
        else if (got == 0 || (errno != EAGAIN && errno != EINTR))
            return error_new(ERROR_FAILED, "the runtime hung up without an answer");
        else if (monotonic_ms() > deadline_ms)
            return target_silence(turn->target);
        else
            TRY(waiter.wait(waiter.context, fd));
    }
    return NULL;
}

Error *turn_receive_reply(const Turn *turn, int fd, Waiter waiter, GByteArray *reply)
{
    size_t size = IPC_HEADER_BYTES;
    TRY(receive_up_to(turn, fd, waiter, size, reply));
    TRY(ipc_reply_size(cursor_over(reply->data, reply->len, 0), &size));
    return receive_up_to(turn, fd, waiter, size, reply);
}

Error *target_ping(const Target *target, Waiter waiter)
{
    g_autoptr(Turn) turn = NULL;
    TRY(target_await_turn(target, waiter, &turn));
    g_autoptr(GByteArray) command = ipc_ping(), reply = g_byte_array_new();
    AUTO_FD fd = -1;
    TRY(turn_send(turn, command, &fd));
    return turn_receive_reply(turn, fd, waiter, reply);
}
