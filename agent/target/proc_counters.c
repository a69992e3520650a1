#include "agent/target/proc_counters.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/units.h"

enum { MAX_FILE_BYTES = 64 * KIB };

static uint64_t count_open_files(const Proc *proc)
{
    /* Since Linux 6.2 the directory's size is the count, which spares listing a busy server's. */
    struct stat directory;
    if (fstatat(proc->fd, "fd", &directory, 0) == 0 && directory.st_size > 0)
        return directory.st_size;
    g_autoptr(GArray) numbers = proc_list_ids(proc->fd, "fd"); /* it leaves out 0 */
    return numbers->len ? numbers->len + (faccessat(proc->fd, "fd/0", F_OK, 0) == 0) : UINT64_MAX;
}

bool proc_counters_read(const Proc *proc, uint64_t values[AGENT_PROC_COUNTER_COUNT])
{
    g_autoptr(GString) status = proc_read_status(proc);
    g_autoptr(GString) io = proc_read(proc->fd, "io", MAX_FILE_BYTES);
    uint64_t resident_kib = proc_labelled_number(status, "VmRSS:", UINT64_MAX);
    uint64_t swapped_kib = proc_labelled_number(status, "VmSwap:", UINT64_MAX);
    StatFields stat;
    if (resident_kib == UINT64_MAX || !proc_read_stat_fields(proc->fd, "stat", &stat))
        return false;

    uint64_t tick_ns = NS_PER_S / sysconf(_SC_CLK_TCK);
    const uint64_t found[AGENT_PROC_COUNTER_COUNT] = {
        resident_kib * KIB,
        swapped_kib == UINT64_MAX ? UINT64_MAX : swapped_kib * KIB,
        stat.numbers[STAT_THREADS],
        count_open_files(proc),
        stat.numbers[STAT_USER_TICKS] * tick_ns,
        stat.numbers[STAT_SYSTEM_TICKS] * tick_ns,
        stat.numbers[STAT_MINOR_FAULTS],
        stat.numbers[STAT_MAJOR_FAULTS],
        proc_labelled_number(io, "read_bytes:", UINT64_MAX),
        proc_labelled_number(io, "write_bytes:", UINT64_MAX),
    };
    memcpy(values, found, sizeof(found));
    return true;
}

bool proc_counters_due(int64_t interval_ms, int64_t *next_ms)
{
    int64_t now_ms = monotonic_ms();
    if (interval_ms == 0 || now_ms < *next_ms)
        return false;
    *next_ms = (*next_ms && now_ms < *next_ms + interval_ms ? *next_ms : now_ms) + interval_ms;
    return true;
}
