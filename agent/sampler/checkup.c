#include "agent/sampler/checkup.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/sampler/access.h"
#include "agent/sampler/image_helper.h"
#include "agent/sampler/image_server.h"
#include "agent/sampler/tracefs.h"
#include "agent/target/procfs.h"
#include "lib/base/files.h"
#include "lib/base/units.h"

/* The kernel gives its first namespaces fixed numbers. */
#define HOST_PID_NAMESPACE 0xeffffffcU
#define HOST_USER_NAMESPACE 0xeffffffdU

typedef struct {
    PerfAccess access;
    const Error *limit;
} Perf;

static json_t *finding(const char *state, const char *detail, const char *fix)
{
    return json_pack("{ss so so}", "state", state, "detail", json_text(detail), "fix",
                     json_text(fix));
}

static json_t *finding_of(const char *state, const char *consequence, const Error *cause)
{
    g_autofree char *detail = g_strdup_printf("%s: %s", consequence, cause->message);
    return finding(state, detail, cause->hint);
}

static bool is_in_namespace(const char *path, ino_t number)
{
    struct stat found;
    return stat(path, &found) < 0 || found.st_ino == number;
}

/* Those of a user namespace count for nothing outside it. */
static bool has_capability(int capability)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 &&
           sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability) &&
           is_in_namespace("/proc/self/ns/user", HOST_USER_NAMESPACE);
}

static json_t *check_processes(const Perf *perf)
{
    struct open_how how = {.flags = O_PATH | O_CLOEXEC};
    AUTO_FD root = (int)syscall(SYS_openat2, AT_FDCWD, "/", &how, sizeof(how));
    if (root < 0)
        return finding("missing", "no process's files can be opened, because openat2 fails",
                       "use Linux 5.6 or later, and allow that call in any seccomp profile");
    if (!has_capability(CAP_SYS_PTRACE) || !has_capability(CAP_DAC_OVERRIDE)) {
        g_autofree char *detail = g_strdup_printf("only those of uid %u", geteuid());
        return finding("limited", detail, "run as root, with CAP_SYS_PTRACE and CAP_DAC_OVERRIDE");
    }
    if (!is_in_namespace("/proc/self/ns/pid", HOST_PID_NAMESPACE))
        return finding("limited", "only those of this pid namespace",
                       "for the whole host, use --pid=host in Docker, or hostPID in Kubernetes");
    return finding("ok", "those of every user and container", NULL);
}

static json_t *check_cpu(const Perf *perf)
{
    if (perf->access == PERF_ACCESS_HOST)
        return finding("ok", "the kernel engine, with managed, native and kernel frames", NULL);
    if (perf->access == PERF_ACCESS_OWN)
        return finding_of("limited", "the kernel engine, at more cost to a busy server",
                          perf->limit);
    return finding_of("limited", "only the runtime engine, which is biased and for .NET alone",
                      perf->limit);
}

static json_t *check_wall(const Perf *perf)
{
    if (perf->access == PERF_ACCESS_HOST)
        return finding("ok", "the kernel engine, with the stacks at which threads block", NULL);
    return finding("limited", "only the runtime engine, for .NET alone",
                   perf->limit->hint ?: "as for cpu");
}

static json_t *check_native(const Perf *perf)
{
    if (perf->access == PERF_ACCESS_NONE)
        return finding("missing", "it needs the kernel engine", perf->limit->hint ?: "as for cpu");
    AUTO_FD tracefs = -1;
    g_autoptr(Error) error = tracefs_open(&tracefs);
    if (error)
        return finding_of("limited", "only page faults, without mmap, brk or --malloc", error);
    if (faccessat(tracefs, "uprobe_events", W_OK, AT_EACCESS) < 0)
        return finding("limited", "without --malloc, since no uprobe can be made",
                       "run as root, with a writable tracefs and CONFIG_UPROBE_EVENTS");
    return finding("ok", "native memory by stack, also with --malloc", NULL);
}

static Error *try_helper(void)
{
    AUTO_FD program = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    AUTO_FD table = -1;
    return program < 0 ? error_errno("opening this program")
                       : image_helper_convert_elf(program, -1, &table);
}

static json_t *check_symbols(const Perf *perf)
{
    g_autoptr(Error) error = try_helper();
    if (error)
        return finding_of(
            "missing", "the helper that reads ELF files fails",
            error_hint(error,
                       "allow memfd_create, execve, capset and prctl in any seccomp profile"));
    g_autofree char *sources =
        g_strconcat("from ELF files and local debug files",
                    image_server_is_configured() ? ", and from debuginfod" : "", NULL);
    if (has_capability(CAP_SYS_ADMIN) || has_capability(CAP_CHECKPOINT_RESTORE))
        return finding("ok", sources, NULL);
    g_autofree char *detail =
        g_strconcat(sources, "; none for a library that was deleted or replaced", NULL);
    return finding("limited", detail, "run as root, with CAP_CHECKPOINT_RESTORE or CAP_SYS_ADMIN");
}

/* Hidden addresses read as zeros; so do those of per-CPU variables, which may come first. */
static bool shows_kernel_addresses(void)
{
    g_autoptr(GString) symbols = proc_read(AT_FDCWD, "/proc/kallsyms", 64 * KIB);
    return symbols && g_regex_match_simple("^[1-9a-f]", symbols->str, G_REGEX_MULTILINE, 0);
}

static json_t *check_kernel_symbols(const Perf *perf)
{
    if (perf->access != PERF_ACCESS_HOST)
        return finding("missing", "stacks have no kernel frames",
                       perf->limit->hint ?: "as for cpu");
    if (!shows_kernel_addresses())
        return finding("missing", "kernel frames have no names: /proc/kallsyms hides addresses",
                       "run with CAP_SYSLOG, and with kernel.kptr_restrict below 2");
    return finding("ok", "from /proc/kallsyms", NULL);
}

static const struct {
    const char *name;
    json_t *(*run)(const Perf *perf);
} checks[] = {
    {"processes", check_processes}, {"cpu", check_cpu},
    {"wall", check_wall},           {"native", check_native},
    {"symbols", check_symbols},     {"kernel-symbols", check_kernel_symbols},
};

json_t *checkup_run(void)
{
    g_autoptr(Error) limit = NULL;
    Perf perf = {.access = perf_access_probe(&limit)};
    perf.limit = limit;
    json_t *findings = json_array();
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
        json_t *row = json_pack("{ss}", "check", checks[i].name);
        json_object_update_new(row, checks[i].run(&perf));
        json_array_append_new(findings, row);
    }
    return findings;
}

/* A running process gains no capabilities and loses no filters. */
char *checkup_conditions(void)
{
    g_autoptr(GString) paranoid = proc_read(AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", 16);
    g_autoptr(GString) hidden = proc_read(AT_FDCWD, "/proc/sys/kernel/kptr_restrict", 16);
    return g_strconcat(paranoid ? paranoid->str : "", " ", hidden ? hidden->str : "", NULL);
}
