#include "agent/target/proc_counters.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/units.h"

enum { MAX_FILE_BYTES = 64 * KIB };

/* Fields of `stat` as proc(5) numbers them. Those before the state may hold spaces. */
enum { STATE = 3, MINOR_FAULTS = 10, MAJOR_FAULTS = 12, USER_TICKS = 14, SYSTEM_TICKS = 15 };

static uint64_t keyed_number(const GString *text, const char *key, uint64_t unit)
{
    g_autofree char *label = g_strconcat("\n", key, ":", NULL);
    const char *line = text ? strstr(text->str, label) : NULL;
    return line ? g_ascii_strtoull(line + strlen(label), NULL, 10) * unit : UINT64_MAX;
}

static uint64_t stat_number(char **fields, unsigned number)
{
    return g_ascii_strtoull(fields[number - STATE], NULL, 10);
}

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
    g_autoptr(GString) stat = proc_read(proc->fd, "stat", MAX_FILE_BYTES);
    g_autoptr(GString) status = proc_read(proc->fd, "status", MAX_FILE_BYTES);
    g_autoptr(GString) io = proc_read(proc->fd, "io", MAX_FILE_BYTES);
    const char *name_end = stat ? strrchr(stat->str, ')') : NULL;
    uint64_t resident = keyed_number(status, "VmRSS", KIB);
    if (!name_end || !name_end[1] || resident == UINT64_MAX)
        return false;
    g_auto(GStrv) fields = g_strsplit(name_end + 2, " ", 0);
    if (g_strv_length(fields) <= SYSTEM_TICKS - STATE)
        return false;

    uint64_t tick_ns = NS_PER_S / sysconf(_SC_CLK_TCK);
    const uint64_t found[AGENT_PROC_COUNTER_COUNT] = {
        resident,
        keyed_number(status, "VmSwap", KIB),
        keyed_number(status, "Threads", 1),
        count_open_files(proc),
        stat_number(fields, USER_TICKS) * tick_ns,
        stat_number(fields, SYSTEM_TICKS) * tick_ns,
        stat_number(fields, MINOR_FAULTS),
        stat_number(fields, MAJOR_FAULTS),
        keyed_number(io, "read_bytes", 1),
        keyed_number(io, "write_bytes", 1),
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
