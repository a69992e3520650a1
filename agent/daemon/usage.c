#include "agent/daemon/usage.h"

#include <fcntl.h>
#include <unistd.h>

#include "agent/target/headroom.h"
#include "agent/target/process.h"
#include "lib/base/units.h"
#include "lib/wire/messages.h"

enum { FIRST_INTERVAL_MS = 2000, INTERVAL_MS = 10000, PPM = 1000000 };

/* Most native processes are idle and small, and would make up most of each report. */
enum { NOTABLE_CPU_PPM = PPM / 200, NOTABLE_RSS_MIB = 64 };

struct Usage {
    unsigned readings;
    int64_t read_ms;
    HostTicks ticks;
    GHashTable *stats; /* pid to ProcStat */
};

typedef struct {
    const Usage *earlier;
    int64_t now_ms;
    GHashTable *stats;
    GPtrArray *messages, *owned;
} Reading;

static GHashTable *stats_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

Usage *usage_new(void)
{
    Usage *usage = g_new0(Usage, 1);
    usage->stats = stats_new();
    return usage;
}

void usage_free(Usage *usage)
{
    if (usage)
        g_hash_table_unref(usage->stats);
    g_free(usage);
}

static void read_host(Usage *usage, Pb__Usage *message)
{
    HostTicks now = proc_read_host_ticks(), then = usage->ticks;
    usage->ticks = now;
    bool comparable = then.all > 0 && now.all > then.all && now.busy >= then.busy;
    message->cpu_ppm =
        comparable ? (int64_t)MIN((now.busy - then.busy) * PPM / (now.all - then.all), PPM) : -1;
    message->cores = sysconf(_SC_NPROCESSORS_ONLN);

    MemoryRoom room = memory_room_of_host();
    if (room.limit_bytes > INT64_MAX || room.free_bytes > room.limit_bytes)
        return;
    message->memory_total_bytes = room.limit_bytes;
    message->memory_used_bytes = room.limit_bytes - room.free_bytes;
}

static void read_process(Reading *reading, const Process *process)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", process->pid);
    ProcStat now;
    if (!proc_read_stat(AT_FDCWD, path, &now) || now.start_ticks != process->start_ticks)
        return;
    void *key = GINT_TO_POINTER(process->pid);
    g_hash_table_insert(reading->stats, key, g_memdup2(&now, sizeof(now)));

    const ProcStat *then = g_hash_table_lookup(reading->earlier->stats, key);
    bool comparable = then && then->start_ticks == now.start_ticks && then->cpu_ns <= now.cpu_ns;
    /* Nanoseconds in a millisecond are parts in a million. */
    int64_t cpu_ppm = comparable ? (int64_t)(now.cpu_ns - then->cpu_ns) /
                                       (reading->now_ms - reading->earlier->read_ms)
                                 : -1;
    if (!process->dotnet && cpu_ppm < NOTABLE_CPU_PPM && now.rss_bytes < NOTABLE_RSS_MIB * MIB)
        return;
    Pb__ProcessUsage *message = message_new(&pb__process_usage__descriptor, reading->owned);
    message->pid = process->pid;
    message->start_ticks = now.start_ticks;
    message->cpu_ppm = cpu_ppm;
    message->rss_bytes = now.rss_bytes;
    g_ptr_array_add(reading->messages, message);
}

static void read_processes(void *context, const GPtrArray *processes)
{
    Reading *reading = context;
    reading->now_ms = monotonic_ms();
    for (unsigned i = 0; i < processes->len; i++)
        read_process(reading, processes->pdata[i]);
}

static bool is_due(const Usage *usage)
{
    int64_t interval_ms = usage->readings == 1 ? FIRST_INTERVAL_MS : INTERVAL_MS;
    return usage->readings == 0 || monotonic_ms() >= usage->read_ms + interval_ms;
}

bool usage_has_news(const Usage *usage)
{
    return usage->readings == 1 && is_due(usage);
}

void usage_report(Usage *usage, Inventory *inventory, Pb__Poll *poll, GPtrArray *owned)
{
    if (!is_due(usage))
        return;
    g_autoptr(GPtrArray) messages = g_ptr_array_new();
    Reading reading = {usage, .stats = stats_new(), .messages = messages, .owned = owned};
    inventory_visit(inventory, read_processes, &reading);
    g_hash_table_unref(usage->stats);
    usage->stats = reading.stats;
    usage->read_ms = reading.now_ms;
    usage->readings++;

    poll->usage = message_new(&pb__usage__descriptor, owned);
    poll->usage->processes = repeated_field(messages, owned, &poll->usage->n_processes);
    read_host(usage, poll->usage);
}
