#include "agent/capture/counting/loader.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "agent/target/dump_file.h"
#include "agent/target/environment.h"
#include "agent/target/ipc.h"
#include "agent/tracer/protocol.h"
#include "lib/base/child.h"
#include "lib/base/files.h"
#include "lib/base/units.h"

enum { SET_PROFILER = 0x03, ATTACH_PROFILER = 0x01, STARTUP_PROFILER = 0x02 };
enum { ATTACH_TIMEOUT_MS = 5000, MAX_LIBRARY_BYTES = 16 * MIB };

#define PROFILER_ALREADY_ACTIVE 0x8013136a
#define LIBRARY_NOT_LOADED 0x8007007e
#define NOT_PAUSED_AT_START_UP 0x80070057

Error *loader_find_library(char **ret)
{
    static const char *const places[] = {"../lib/fleetprof", "tracer", ".", NULL};
    char *found = child_find_file(places, TRACER_LIBRARY);
    if (found) {
        *ret = found;
        return NULL;
    }
    return error_hint(error_new(ERROR_NOT_FOUND, TRACER_LIBRARY " is not installed"),
                      "it belongs in lib/fleetprof, beside the agent's bin");
}

/* Without a `directory` for its socket, it is the command for a runtime that is starting. */
static Error *send_command(const Target *target, Waiter waiter, const char *library,
                           const char *directory, uint32_t *ret_code)
{
    g_autoptr(GByteArray) payload = g_byte_array_new(), reply = g_byte_array_new();
    if (directory)
        append_little_endian(payload, ATTACH_TIMEOUT_MS, 4);
    g_byte_array_append(payload, (const uint8_t *)&tracer_class_id, sizeof(tracer_class_id));
    ipc_append_string(payload, library);
    if (directory) {
        append_little_endian(payload, strlen(directory) + 1, 4);
        g_byte_array_append(payload, (const uint8_t *)directory, strlen(directory) + 1);
    }
    g_autoptr(GByteArray) command =
        ipc_message(SET_PROFILER, directory ? ATTACH_PROFILER : STARTUP_PROFILER, payload);
    g_autoptr(Turn) turn = NULL;
    AUTO_FD fd = -1;
    TRY(target_await_turn(target, waiter, &turn));
    TRY(turn_send(turn, command, &fd));
    TRY(turn_receive_reply(turn, fd, waiter, reply));
    return ipc_reply_code(cursor_over(reply->data, reply->len, 0), ret_code);
}

static bool sees_same_file(const Proc *proc, const char *path)
{
    AUTO_FD fd = -1;
    g_autoptr(Error) unseen = proc_open_own_file(proc, path, &fd);
    struct stat ours, theirs;
    return !unseen && stat(path, &ours) == 0 && fstat(fd, &theirs) == 0 &&
           ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

static Error *copy_library(const Proc *proc, const char *library, const char *directory,
                           DumpFile **ret)
{
    g_autofree char *content = NULL;
    size_t size = 0;
    TRY(file_read(library, MAX_LIBRARY_BYTES, &content, &size));
    g_autoptr(DumpFile) copy = NULL;
    TRY(dump_file_create_named(proc, directory, TRACER_LIBRARY, &copy));
    struct statvfs mount;
    if (fstatvfs(copy->fd, &mount) == 0 && (mount.f_flag & ST_NOEXEC))
        return error_new(ERROR_FORBIDDEN, "it is mounted noexec");
    TRY(fd_write_all(copy->fd, content, size, "the library"));
    *ret = g_steal_pointer(&copy);
    return NULL;
}

static Error *attach_copy(const Target *target, Waiter waiter, const char *library,
                          const char *sockets, uint32_t *ret_code)
{
    const char *const parents[] = {sockets, "/tmp", "/var/tmp", "/dev/shm"};
    g_autoptr(Error) first_failure = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(parents); i++) {
        g_autofree char *unique = g_uuid_string_random();
        g_autofree char *directory = g_strconcat(parents[i], "/fleetprof-", unique, NULL);
        g_autofree char *path = g_build_filename(directory, TRACER_LIBRARY, NULL);
        g_autoptr(DumpFile) copy = NULL;
        g_autoptr(Error) failure = copy_library(target->proc, library, directory, &copy);
        if (!failure)
            return send_command(target, waiter, path, sockets, ret_code);
        if (!first_failure)
            first_failure = g_steal_pointer(&failure);
    }
    return error_hint(
        error_wrap(g_steal_pointer(&first_failure), "copying the tracer into its %s", sockets),
        "give it a temporary directory that may hold code, or mount %s at the same path", library);
}

/* A runtime keeps the library mapped even when it has turned it down. */
static bool runs_tracer(const Proc *proc)
{
    g_autoptr(GArray) threads = proc_list_ids(proc->fd, "task");
    for (size_t i = 0; i < threads->len; i++) {
        g_autofree char *path = g_strdup_printf("task/%d/stat", g_array_index(threads, pid_t, i));
        ProcStat thread;
        if (proc_read_stat(proc->fd, path, &thread) && strcmp(thread.name, TRACER_THREAD) == 0)
            return true;
    }
    return false;
}

static const char *profiler_variable(const GString *environment, const char *name)
{
    g_autofree char *older = g_strconcat("CORECLR_", name, NULL);
    g_autofree char *newer = g_strconcat("DOTNET_", name, NULL);
    return proc_variable(environment, older) ?: proc_variable(environment, newer);
}

static Error *other_profiler(const GString *environment)
{
    const char *which = profiler_variable(environment, "PROFILER_PATH_64")
                            ?: profiler_variable(environment, "PROFILER_PATH");
    return error_hint(
        error_new(ERROR_CONFLICT,
                  "another profiler is already loaded%s%.200s%s, and .NET takes only one",
                  which ? " (" : "", which ?: "", which ? ")" : ""),
        "start the process without it (CORECLR_ENABLE_PROFILING=0), or take a "
        "capture of kind cpu, which loads nothing");
}

static Error *explain(const Proc *proc, uint32_t code)
{
    if (code == LIBRARY_NOT_LOADED)
        return error_hint(error_new(ERROR_FAILED, "the runtime could not load the tracer"),
                          "a security policy may forbid it, or the process may be built for "
                          "another processor");
    if (code != PROFILER_ALREADY_ACTIVE)
        return error_hint(
            error_new(ERROR_FAILED, "the runtime refused the tracer with 0x%08x", code),
            "it needs .NET 8 or later, a TMPDIR that it can write to, and no "
            "DOTNET_EnableDiagnostics_Profiler=0");
    if (runs_tracer(proc))
        return error_hint(error_new(ERROR_CONFLICT, "the tracer is loaded, but its socket is gone"),
                          "something may have cleaned its temporary directory; restart it");
    g_autoptr(GString) environment = environment_read(proc);
    return other_profiler(environment);
}

Error *loader_attach(const Target *target, Waiter waiter, const char *library)
{
    g_autofree char *sockets = g_path_get_dirname(target->socket);
    uint32_t code = LIBRARY_NOT_LOADED;
    if (sees_same_file(target->proc, library))
        TRY(send_command(target, waiter, library, sockets, &code));
    if (code == LIBRARY_NOT_LOADED)
        TRY(attach_copy(target, waiter, library, sockets, &code));
    return code ? explain(target->proc, code) : NULL;
}

Error *loader_arrange(const Target *target, Waiter waiter, const char *library)
{
    g_autoptr(GString) environment = environment_read(target->proc);
    if (g_strcmp0(profiler_variable(environment, "ENABLE_PROFILING"), "1") == 0 &&
        profiler_variable(environment, "PROFILER"))
        return other_profiler(environment);
    if (!sees_same_file(target->proc, library))
        return error_new(ERROR_FORBIDDEN, "the command cannot read %s", library);
    uint32_t code = 0;
    TRY(send_command(target, waiter, library, NULL, &code));
    /* A runtime answers commands a moment before it pauses, and until then refuses this one. */
    int64_t deadline_ms = monotonic_ms() + TARGET_SILENCE_MS;
    while (code == NOT_PAUSED_AT_START_UP && monotonic_ms() < deadline_ms)
        TRY(waiter.wait(waiter.context, -1) ?: send_command(target, waiter, library, NULL, &code));
    return code ? explain(target->proc, code) : NULL;
}
