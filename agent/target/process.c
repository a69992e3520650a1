#include "agent/target/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "agent/target/environment.h"
#include "agent/target/identity.h"
#include "lib/base/files.h"
#include "lib/base/units.h"

enum {
    MAX_CGROUP_BYTES = 16 * KIB,
    /* The runtime cuts its socket's path to this without a word. */
    MAX_SOCKET_PATH = sizeof(((struct sockaddr_un *)NULL)->sun_path) - 1,
    /* .NET 8 and 10 still make a socket at this length, and none at 95. */
    MAX_TMPDIR_BYTES = 90,
};

static void set_problem(Process *process, char *problem, const char *hint)
{
    process->problem = problem;
    process->hint = hint;
}

static const char *find_disabling_variable(const GString *environment)
{
    static const char *const names[] = {
        "DOTNET_EnableDiagnostics",
        "DOTNET_EnableDiagnostics_IPC",
        "COMPlus_EnableDiagnostics",
        "COMPlus_EnableDiagnostics_IPC",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (g_strcmp0(proc_variable(environment, names[i]), "0") == 0)
            return names[i];
    return NULL;
}

static Error *accept_socket(const Proc *proc, const char *path, char **ret)
{
    g_autofree char *directory = path[0] == '/' ? NULL : proc_read_link(proc, "cwd");
    g_autofree char *whole = g_build_filename(directory ?: "/", path, NULL);
    AUTO_FD fd = -1;
    TRY(proc_resolve(proc, whole, S_IFSOCK, &fd));
    *ret = g_steal_pointer(&whole);
    return NULL;
}

typedef struct {
    const Proc *proc;
    const char *prefix;
    char **ret;
} SocketSearch;

static bool match_bound_socket(void *context, char *line)
{
    SocketSearch *search = context;
    const char *path = strstr(line, search->prefix);
    if (!path || path == line || path[-1] != ' ')
        return false;
    g_autoptr(Error) error = accept_socket(search->proc, path, search->ret);
    return !error;
}

/*
 * The name ends with the process's start time, which tells it from the files of dead processes.
 * A process in a time namespace, or with a foreign /proc, works out another one. Then the
 * kernel's list of bound sockets decides, since stale files are not on it.
 */
static Error *find_socket(const Proc *proc, const char *directory, char **ret)
{
    g_autofree char *prefix =
        g_strdup_printf("%s%sdotnet-diagnostic-%d-", directory,
                        g_str_has_suffix(directory, "/") ? "" : "/", proc->inner_pid);
    g_autofree char *whole =
        g_strdup_printf("%s%" PRIu64 "-socket", prefix, proc->stat.start_ticks);
    g_autofree char *path = g_strndup(whole, MAX_SOCKET_PATH);
    g_autoptr(Error) error = accept_socket(proc, path, ret);
    if (error)
        proc_find_line(proc, "net/unix", match_bound_socket, &(SocketSearch){proc, prefix, ret});
    return *ret ? NULL : g_steal_pointer(&error);
}

static void find_diagnostics(const Proc *proc, const GString *environment, Process *process)
{
    const char *directory = proc_variable(environment, "TMPDIR") ?: "/tmp";
    g_autoptr(Error) error = find_socket(proc, directory, &process->socket);
    if (!error)
        return;
    const char *disabling = find_disabling_variable(environment);
    if (disabling)
        set_problem(process, g_strdup_printf("diagnostics are turned off by %s=0", disabling),
                    "restart the process without that variable");
    else if (strlen(directory) > MAX_TMPDIR_BYTES)
        set_problem(process,
                    g_strdup_printf("no diagnostics socket: its TMPDIR has %zu bytes, too long "
                                    "for a socket's path",
                                    strlen(directory)),
                    "restart the process with a TMPDIR of under 60 bytes");
    else if (error->code != ERROR_NOT_FOUND)
        set_problem(process, g_strdup_printf("no diagnostics socket: %s", error->message), NULL);
    else
        set_problem(process, g_strdup("no diagnostics socket in its temporary directory"),
                    "the socket was deleted, the directory is read-only, or the app's settings "
                    "turn diagnostics off; only a restart of the process brings it back");
}

Error *process_inspect(pid_t pid, Process **ret)
{
    g_autoptr(Proc) proc = NULL;
    TRY(proc_open(pid, &proc));
    Process *process = g_new0(Process, 1);
    process->pid = pid;
    process->start_ticks = proc->stat.start_ticks;
    process->labels = json_object();
    process->dotnet = identify_program(proc, process->labels);

    g_autoptr(GString) cgroups = proc_read(proc->fd, "cgroup", MAX_CGROUP_BYTES);
    if (cgroups && identify_cgroup(cgroups->str, process->labels))
        identify_pod(proc, process->labels);
    g_autoptr(GString) environment = environment_read(proc);
    bool denied = !environment && (errno == EACCES || errno == EPERM);
    identify_service(environment, process->labels);

    if (!process->dotnet)
        set_problem(process, g_strdup("not a .NET process"), NULL);
    else if (denied)
        set_problem(process, g_strdup_printf("permission denied: it runs as uid %u", proc->uid),
                    "run as that user, or as root with CAP_SYS_PTRACE");
    else
        find_diagnostics(proc, environment, process);
    *ret = process;
    return NULL;
}

Error *process_check(const Process *process)
{
    if (!process->problem)
        return NULL;
    Error *error =
        error_new(ERROR_FAILED, "pid %d (%s): %s", process->pid,
                  json_get_text_or(process->labels, "service", "unnamed"), process->problem);
    return process->hint ? error_hint(error, "%s", process->hint) : error;
}

void process_free(Process *process)
{
    if (!process)
        return;
    json_decref(process->labels);
    g_free(process->problem);
    g_free(process->socket);
    g_free(process);
}
