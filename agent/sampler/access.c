#include "agent/sampler/access.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/target/procfs.h"
#include "lib/base/files.h"

#define GRANT "run as root or with CAP_PERFMON"

int perf_open(struct perf_event_attr *attr, pid_t thread, int cpu)
{
    attr->size = sizeof(*attr);
    return (int)syscall(SYS_perf_event_open, attr, thread, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

/* 0 or an errno. */
static int try_clock(bool whole_cpu)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .disabled = true,
        .exclude_kernel = !whole_cpu,
        .exclude_callchain_kernel = !whole_cpu,
    };
    AUTO_FD fd = perf_open(&attr, whole_cpu ? -1 : 0, whole_cpu ? sched_getcpu() : -1);
    return fd < 0 ? errno : 0;
}

static Error *explain(int failure, bool own_allowed)
{
    g_autoptr(GString) setting = proc_read(AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", 16);
    int paranoid = setting ? (int)g_ascii_strtoll(setting->str, NULL, 10) : 0;
    if (own_allowed)
        return error_hint(error_new(ERROR_FORBIDDEN,
                                    "without privilege, perf_event_paranoid=%d allows only this "
                                    "user's processes, without kernel frames",
                                    paranoid),
                          GRANT);
    if (failure == EACCES && paranoid > 2)
        return error_hint(
            error_new(ERROR_FORBIDDEN,
                      "perf_event_paranoid=%d forbids perf_event without privilege", paranoid),
            "run as root with CAP_SYS_ADMIN, or set: sysctl kernel.perf_event_paranoid=2");
    if (prctl(PR_GET_SECCOMP) > 0)
        return error_hint(error_new(ERROR_FORBIDDEN, "a seccomp filter blocks perf_event_open"),
                          "allow that call in the container's or the unit's profile");
    if (failure == ENOSYS || !setting)
        return error_new(ERROR_FAILED, "this kernel has no perf_event");
    errno = failure;
    return error_hint(error_errno("perf_event_open"), GRANT ", and check SELinux or AppArmor");
}

PerfAccess perf_access_probe(Error **ret_limit)
{
    *ret_limit = NULL;
    if (try_clock(true) == 0)
        return PERF_ACCESS_HOST;
    int failure = try_clock(false);
    *ret_limit = explain(failure, failure == 0);
    return failure ? PERF_ACCESS_NONE : PERF_ACCESS_OWN;
}
