#include "lib/dotnet/cpu_log.h"

/* A day between two polls; it keeps every sum far from overflow. */
#define MAX_USED_NS (INT64_C(86400) * 1000000000)

void cpu_log_init(CpuLog *log)
{
    *log = (CpuLog){
        .polls = g_array_new(false, false, sizeof(CpuPoll)),
        .readings = g_array_new(false, false, sizeof(CpuReading)),
        .thread_totals = g_array_new(false, true, sizeof(int64_t)),
    };
}

void cpu_log_clear(CpuLog *log)
{
    g_array_unref(log->polls);
    g_array_unref(log->readings);
    g_array_unref(log->thread_totals);
}

/* A count that went down belongs to a new thread with an old one's id. */
static int64_t advance(int64_t *known_ns, uint64_t total_ns)
{
    int64_t now_ns = (int64_t)MIN(total_ns, INT64_MAX);
    int64_t used_ns = now_ns >= *known_ns ? now_ns - *known_ns : now_ns;
    *known_ns = now_ns;
    return MIN(used_ns, MAX_USED_NS);
}

static Error *check_size(const CpuLog *log)
{
    if (log->polls->len + log->readings->len > MAX_CPU_READINGS)
        return error_new(ERROR_LIMIT, "the nettrace is past the limit of %d CPU time readings",
                         MAX_CPU_READINGS);
    return NULL;
}

Error *cpu_log_add_thread(CpuLog *log, ThreadId thread, uint64_t total_ns)
{
    if (thread >= log->thread_totals->len)
        g_array_set_size(log->thread_totals, thread + 1);
    CpuReading reading = {thread,
                          advance(&g_array_index(log->thread_totals, int64_t, thread), total_ns)};
    if (log->polls->len > 0)
        g_array_append_val(log->readings, reading);
    return check_size(log);
}

Error *cpu_log_end_poll(CpuLog *log, int64_t time_ns, uint64_t total_ns)
{
    int64_t used_ns = advance(&log->process_total, MAX(total_ns, (uint64_t)log->process_total));
    CpuPoll poll = {time_ns, log->polls->len > 0 ? used_ns : 0, log->readings->len};
    g_array_append_val(log->polls, poll);
    return check_size(log);
}

double cpu_log_used_ns(const CpuLog *log)
{
    double used_ns = 0;
    for (uint32_t i = 0; i < log->polls->len; i++)
        used_ns += (double)g_array_index(log->polls, CpuPoll, i).used_ns;
    return used_ns;
}
