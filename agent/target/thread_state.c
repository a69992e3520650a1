#include "agent/target/thread_state.h"

#include <string.h>

#include "lib/base/units.h"

static GString *read_file(const Proc *proc, pid_t tid, const char *name)
{
    g_autofree char *path = g_strdup_printf("task/%d/%s", tid, name);
    return proc_read(proc->fd, path, 16 * KIB);
}

bool thread_place(const Proc *proc, pid_t tid, ThreadPlace *ret)
{
    g_autoptr(GString) line = read_file(proc, tid, "syscall");
    g_auto(GStrv) words = g_strsplit(line ? line->str : "", " ", 0);
    size_t count = g_strv_length(words);
    if (count < 3)
        return false;
    *ret = (ThreadPlace){g_ascii_strtoull(words[count - 2], NULL, 16),
                         g_ascii_strtoull(words[count - 1], NULL, 16)};
    return ret->pc != 0;
}

bool thread_is_blocked_unseen(const Proc *proc, pid_t tid)
{
    g_autoptr(GString) line = read_file(proc, tid, "syscall");
    g_autofree char *path = g_strdup_printf("task/%d/stat", tid);
    ProcStat stat;
    return !(line && line->len) && proc_read_stat(proc->fd, path, &stat) && !stat.is_exiting &&
           strchr("SDTt", stat.state);
}

uint64_t thread_switches(const Proc *proc, pid_t tid)
{
    g_autoptr(GString) status = read_file(proc, tid, "status");
    return status ? proc_status_number(status, "voluntary_ctxt_switches", 0) +
                        proc_status_number(status, "nonvoluntary_ctxt_switches", 0)
                  : 0;
}

int64_t thread_run_delay_ns(const Proc *proc, pid_t tid)
{
    g_autoptr(GString) line = read_file(proc, tid, "schedstat");
    const char *space = line ? strchr(line->str, ' ') : NULL;
    return space ? g_ascii_strtoll(space, NULL, 10) : -1;
}
