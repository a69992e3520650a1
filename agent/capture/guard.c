#include "agent/capture/guard.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/capture/hook.h"
#include "agent/capture/policy.h"
#include "agent/target/dump_file.h"
#include "agent/target/process.h"
#include "lib/base/child.h"
#include "lib/base/files.h"
#include "lib/base/log.h"
#include "lib/base/signals.h"
#include "lib/base/units.h"

/* The guard answers each step with one message: ANSWER_OK, or why the hook failed. */
#define ANSWER_OK "ok"
enum { MAX_ANSWER_BYTES = 1024, TICK_MS = 50 };

/* A note is {pid, start_ticks, labels, drain, resume, timeout_ms, dump}, and empty once settled. */
struct Guard {
    const Target *target;
    char *note_path; /* NULL when the note is only in memory */
    int note, channel;
    pid_t pid;
};

static json_t *read_note(int fd)
{
    return lseek(fd, 0, SEEK_SET) == 0 ? json_loadfd(fd, 0, NULL) : NULL;
}

static Error *run_hook(const json_t *note, const char *name)
{
    const char *command = json_get_text(note, name);
    return command ? error_wrap(hook_run(command, json_object_get(note, "labels"),
                                         json_get_integer(note, "timeout_ms")),
                                "the %s hook failed", name)
                   : NULL;
}

static Error *wait_briefly(void *context, int fd)
{
    poll(&(struct pollfd){fd, POLLIN}, 1, TICK_MS);
    return NULL;
}

/* A pause goes on after its agent has died, and the runtime answers nobody until it is over. */
static void await_runtime(pid_t pid, uint64_t start_ticks)
{
    g_autoptr(Target) target = NULL;
    g_autoptr(Error) gone = target_open(pid, start_ticks, &target);
    if (gone)
        return;
    target->patience_ms = MAX_PAUSE_MS;
    error_free(target_ping(target, (Waiter){wait_briefly}));
}

/* Does what the note says is owed, if anything, and empties it. */
static Error *settle(int fd)
{
    g_autoptr(json_t) note = read_note(fd);
    pid_t pid = (pid_t)json_get_integer(note, "pid");
    uint64_t start_ticks = json_get_integer(note, "start_ticks");
    if (json_get_text(note, "dump")) {
        g_autoptr(Proc) proc = NULL;
        error_free(proc_open(pid, &proc));
        dump_file_remove(proc && proc->stat.start_ticks == start_ticks ? proc : NULL,
                         json_get_text(note, "dump"));
    }
    if (json_get_text(note, "resume"))
        await_runtime(pid, start_ticks);
    Error *error = run_hook(note, "resume");
    return ftruncate(fd, 0) < 0 && !error ? error_errno("emptying the note of a pause") : error;
}

static void answer(Error *error)
{
    const char *text = error ? error->message : ANSWER_OK;
    if (send(CHILD_EXTRA_FD, text, strlen(text), MSG_NOSIGNAL) < 0)
        log_failure("a pause has outlived its agent", error);
    else
        error_free(error);
}

int guard_main(void)
{
    signals_block_stop(); /* a service manager sends these to the agent and to us alike */
    g_autoptr(json_t) note = read_note(STDIN_FILENO);
    if (!note)
        return error_report(error_new(ERROR_MISUSE, "only the agent itself starts a guard"));
    answer(run_hook(note, "drain"));
    char nothing;
    while (TEMP_FAILURE_RETRY(read(CHILD_EXTRA_FD, &nothing, 1)) > 0)
        ;
    answer(settle(STDIN_FILENO));
    return 0;
}

/* ERROR_CONFLICT while somebody else has it. */
static Error *lock_note(const char *path, int *ret_fd)
{
    AUTO_FD fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    struct stat status;
    if (fd < 0)
        return error_errno("opening %s", path);
    if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno != EWOULDBLOCK)
        return error_errno("locking %s", path);
    if (flock(fd, LOCK_EX | LOCK_NB) < 0 || fstat(fd, &status) < 0 || status.st_nlink == 0)
        return error_new(ERROR_CONFLICT, "another heap or dump of the process is under way");
    if (status.st_size > 0)
        log_info("ending a pause that an earlier agent left", "note", path);
    log_failure("could not end an earlier pause", settle(fd));
    *ret_fd = g_steal_fd(&fd);
    return NULL;
}

void guard_recover(void)
{
    const char *notes = policy_get()->notes_directory;
    g_autoptr(GDir) directory = g_dir_open(notes, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        g_autofree char *path = g_build_filename(notes, name, NULL);
        AUTO_FD fd = -1;
        g_autoptr(Error) still_guarded = lock_note(path, &fd);
        if (!still_guarded)
            unlink(path);
    }
}

static Error *await_note(Guard *guard, const char *directory, Waiter waiter)
{
    const Proc *proc = guard->target->proc;
    TRY(directory_ensure(directory, 0700));
    guard->note_path =
        g_strdup_printf("%s/%d-%" PRIu64 ".json", directory, proc->pid, proc->stat.start_ticks);
    for (int64_t until_ms = monotonic_ms() + MAX_PAUSE_MS;;) {
        g_autoptr(Error) error = lock_note(guard->note_path, &guard->note);
        if (!error || error->code != ERROR_CONFLICT || monotonic_ms() > until_ms)
            return g_steal_pointer(&error);
        TRY(waiter.wait(waiter.context, -1));
    }
}

Error *guard_new(const Target *target, Waiter waiter, Guard **ret)
{
    g_autoptr(Guard) guard = g_new(Guard, 1);
    *guard = (Guard){target, .note = -1, .channel = -1};
    if (policy_get()->notes_directory)
        TRY(await_note(guard, policy_get()->notes_directory, waiter));
    else if ((guard->note = memfd_create("pause", MFD_CLOEXEC)) < 0)
        return error_errno("making the note of a pause");
    *ret = g_steal_pointer(&guard);
    return NULL;
}

/* Hooks get the labels that the host sees, which no job can set. */
static Error *write_note(const Guard *guard, const char *kind, const char *dump_directory)
{
    const Policy *policy = policy_get();
    const Proc *proc = guard->target->proc;
    g_autoptr(Process) process = NULL;
    TRY(process_inspect(proc->pid, &process));
    json_object_set_new(process->labels, "kind", json_string(kind));
    g_autoptr(json_t) note = json_pack(
        "{si sI sO so so sI so}", "pid", proc->pid, "start_ticks",
        (json_int_t)proc->stat.start_ticks, "labels", process->labels, "drain",
        json_text(policy->drain_hook), "resume", json_text(policy->resume_hook), "timeout_ms",
        (json_int_t)policy->hook_timeout_ms, "dump", json_text(dump_directory));
    if (lseek(guard->note, 0, SEEK_SET) < 0 || json_dumpfd(note, guard->note, 0) < 0 ||
        fsync(guard->note) < 0)
        return error_errno("writing the note of a pause");
    return guard->note_path ? directory_sync(policy->notes_directory) : NULL;
}

static Error *start_process(Guard *guard)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno("starting the guard of a pause");
    guard->channel = ends[0];
    AUTO_FD theirs = ends[1];
    ChildSpec spec = {(const char *[]){"/proc/self/exe", "guard", NULL}, .stdin_fd = guard->note,
                      .stdout_fd = STDERR_FILENO, .extra_fd = theirs, .own_session = true};
    return child_start(&spec, &guard->pid);
}

Error *guard_drain(Guard *guard, const char *kind, const char *dump_directory, Waiter waiter)
{
    if (!policy_get()->drain_hook && !policy_get()->resume_hook && !dump_directory)
        return NULL;
    TRY(write_note(guard, kind, dump_directory));
    TRY(start_process(guard));
    char text[MAX_ANSWER_BYTES] = "";
    while (recv(guard->channel, text, sizeof(text) - 1, MSG_DONTWAIT) < 0 && errno == EAGAIN)
        TRY(waiter.wait(waiter.context, guard->channel));
    if (strcmp(text, ANSWER_OK) == 0)
        return NULL;
    return error_hint(error_new(ERROR_FAILED, "%s", *text ? text : "the pause's guard was killed"),
                      "the process was not paused; see the agent's log");
}

Error *guard_resume(Guard *guard)
{
    g_autofree char *last = NULL;
    if (guard->pid) {
        shutdown(guard->channel, SHUT_WR);
        char text[MAX_ANSWER_BYTES];
        for (ssize_t size;
             (size = TEMP_FAILURE_RETRY(recv(guard->channel, text, sizeof(text), 0))) > 0;) {
            g_free(last);
            last = g_strndup(text, size);
        }
        child_wait(guard->pid);
        guard->pid = 0;
    }
    /* The note is empty by now, unless the guard was killed. */
    Error *error = settle(guard->note);
    if (!error && last && strcmp(last, ANSWER_OK) != 0)
        error = error_new(ERROR_FAILED, "%s", last);
    return error_wrap(error, "the process may still be drained");
}

void guard_free(Guard *guard)
{
    if (!guard)
        return;
    if (guard->note >= 0)
        log_failure("could not end a pause", guard_resume(guard));
    if (guard->note >= 0 && guard->note_path)
        unlink(guard->note_path);
    fd_close(&guard->note);
    fd_close(&guard->channel);
    g_free(guard->note_path);
    g_free(guard);
}
