/* Whether this agent may sample a process with perf_event. */
#include <fcntl.h>
#include <unistd.h>

#include "agent/capture/kernel/kernel.h"
#include "agent/sampler/access.h"
#include "agent/sampler/sampler.h"
#include "lib/base/files.h"

static Error *check_own_process(const Capture *capture, Error *limit)
{
    const KernelSpec *spec = &capture->spec->kernel;
    g_autoptr(Error) owned = limit;
    if (spec->host_wide || spec->waits || spec->malloc)
        return g_steal_pointer(&owned);
    if (capture->target->proc->uid != geteuid())
        return error_wrap(g_steal_pointer(&owned), "the process runs as uid %u",
                          capture->target->proc->uid);
    return NULL;
}

Error *kernel_check(const Capture *capture)
{
    Error *limit = NULL;
    PerfAccess access = perf_access_probe(&limit);
    TRY(access == PERF_ACCESS_OWN ? check_own_process(capture, limit) : limit);
    AUTO_FD maps = openat(capture->target->proc->fd, "maps", O_RDONLY | O_CLOEXEC);
    if (maps < 0)
        return error_hint(error_errno("reading the process's mappings"),
                          "run as its user, or as root with CAP_SYS_PTRACE");
    if (!capture->spec->kernel.waits)
        return NULL;
    /* One event for a thread's switches, and one for its stacks. */
    return sampler_make_room((size_t)2 * capture->target->proc->stat.threads);
}
