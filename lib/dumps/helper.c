/* The parent's side. The helper gets the job and each file as a parcel, and answers with one. */
#include "lib/dumps/helper.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/child.h"
#include "lib/base/files.h"
#include "lib/base/units.h"
#include "lib/dumps/parcel.h"
#include "lib/dumps/runtime.h"

enum {
    LEAST_CPU_S = 120,
    CPU_S_PER_GIB = 60,
    WALL_PER_CPU = 10,
    POLL_MS = 100,
    EXIT_GRACE_MS = 60000
};
enum { MEMORY_PER_CORE_BYTE = 4 };

static void send_job(const DumpJob *job, uint64_t core_bytes, int64_t cpu_s, int socket)
{
    uint64_t memory_bytes =
        MIN(job->memory_bytes ?: UINT64_MAX, GIB + MEMORY_PER_CORE_BYTE * core_bytes);
    g_autoptr(json_t) order = json_pack(
        "{si sO sI sI sb}", "task", job->task, "origin", job->origin, "memory_bytes",
        (json_int_t)memory_bytes, "cpu_s", (json_int_t)cpu_s, "is_background", job->is_background);
    bool listens = parcel_send(socket, order, job->core_fd);
    for (uint32_t i = 0; listens && i < job->paths->len; i++) {
        const char *path = job->paths->pdata[i];
        AUTO_FD fd = job->open_file(job->context, path);
        g_autoptr(json_t) label = json_pack("{so}", "path", json_text(path));
        listens = !runtime_accepts_file(path, fd) || parcel_send(socket, label, fd);
    }
    shutdown(socket, SHUT_WR);
}

static Error *await_answer(const DumpJob *job, int socket, int64_t limit_s)
{
    int64_t until_ms = monotonic_ms() + limit_s * 1000;
    while (poll(&(struct pollfd){socket, POLLIN}, 1, POLL_MS) <= 0) {
        TRY(tick_call(job->tick));
        if (monotonic_ms() > until_ms)
            return error_new(ERROR_TIMEOUT, "timed out: the data access library does not answer");
    }
    return NULL;
}

static Error *explain_death(int status)
{
    g_autofree char *how = child_describe(status);
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    if (number == SIGXCPU || number == SIGXFSZ || number == SIGKILL)
        return error_new(
            ERROR_LIMIT,
            "the helper that read it ran out of time, memory or space: it ended with %s", how);
    return error_hint(
        error_new(ERROR_BAD_DATA, "the data access library crashed: its helper ended with %s", how),
        "the dump is probably damaged");
}

static Error *read_answer(const json_t *answer)
{
    const char *message = json_get_text(answer, "message"), *hint = json_get_text(answer, "hint");
    if (!message)
        return NULL;
    ErrorCode code = json_get_flag(answer, "is_bad_data") ? ERROR_BAD_DATA : ERROR_FAILED;
    Error *error = error_new(code, "%.1000s", message);
    return hint ? error_hint(error, "%.1000s", hint) : error;
}

static Error *start(const DumpJob *job, int output, int *ret_socket, pid_t *ret_pid)
{
    int ends[2];
    AUTO_FD nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (nowhere < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno("starting the helper");
    AUTO_FD theirs = ends[1];
    *ret_socket = ends[0];
    ChildSpec child = {
        .arguments = (const char *[]){"/proc/self/exe", DUMP_HELPER_COMMAND, NULL},
        .environment = (const char *[]){NULL},
        .directory = "/",
        .stdin_fd = job->library_fd,
        .stdout_fd = output,
        .stderr_fd = nowhere,
        .extra_fd = theirs,
        .own_session = true,
        .death_signal = SIGKILL,
    };
    return child_start(&child, ret_pid);
}

Error *dump_helper_run(const DumpJob *job, int *ret_fd)
{
    struct stat core;
    if (fstat(job->core_fd, &core) < 0)
        return error_errno("reading the dump");
    int64_t cpu_s = LEAST_CPU_S + core.st_size / (int64_t)(GIB / CPU_S_PER_GIB);
    AUTO_FD output = -1;
    AUTO_FD socket = -1;
    pid_t pid = 0;
    TRY(file_scratch(&output) ?: start(job, output, &socket, &pid));
    send_job(job, core.st_size, cpu_s, socket);
    g_autoptr(Error) given_up = await_answer(job, socket, WALL_PER_CPU * cpu_s);
    g_autoptr(json_t) answer = given_up ? NULL : parcel_receive(socket, NULL);
    /* Without an answer it is dying already, and its status tells of what. */
    int status =
        given_up || answer ? child_stop(pid, SIGKILL, 0) : child_stop(pid, 0, EXIT_GRACE_MS);
    if (given_up)
        return g_steal_pointer(&given_up);
    TRY(answer ? read_answer(answer) : explain_death(status));
    *ret_fd = g_steal_fd(&output);
    return NULL;
}
