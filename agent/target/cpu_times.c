#include "agent/target/cpu_times.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#include "lib/base/units.h"

enum {
    MIN_INTERVAL_MS = 100,
    MAX_INTERVAL_MS = 5000,
    THREADS_PER_INTERVAL_MS = 2,
    MAX_LINE_BYTES = 128,
    MAX_STATUS_BYTES = 16 * KIB,
};

typedef struct {
    pid_t inner_id;
    uint64_t cpu_ns;
    char name[16];
} Thread;

struct CpuTimes {
    const Proc *proc;
    bool has_schedstat;
    GHashTable *threads; /* by the host's thread id */
};

static GHashTable *thread_table_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

static uint64_t first_number(const GString *text)
{
    return text ? g_ascii_strtoull(text->str, NULL, 10) : 0;
}

CpuTimes *cpu_times_new(const Proc *proc)
{
    CpuTimes *times = g_new0(CpuTimes, 1);
    times->proc = proc;
    times->threads = thread_table_new();
    /* Some kernels have the file and leave it at zero. */
    g_autoptr(GString) schedstat = proc_read(proc->fd, "schedstat", MAX_LINE_BYTES);
    times->has_schedstat = first_number(schedstat) > 0;
    return times;
}

void cpu_times_free(CpuTimes *times)
{
    if (!times)
        return;
    g_hash_table_unref(times->threads);
    g_free(times);
}

static GString *read_task_file(const Proc *proc, pid_t id, const char *name, size_t limit)
{
    char path[48];
    snprintf(path, sizeof(path), "task/%d/%s", id, name);
    return proc_read(proc->fd, path, limit);
}

/* schedstat counts nanoseconds, and stat only hundredths of a second. */
static bool read_thread_time(const CpuTimes *times, pid_t id, uint64_t *ret_ns)
{
    if (times->has_schedstat) {
        g_autoptr(GString) text = read_task_file(times->proc, id, "schedstat", MAX_LINE_BYTES);
        *ret_ns = first_number(text);
        return text;
    }
    g_autofree char *path = g_strdup_printf("task/%d/stat", id);
    ProcStat stat = {0};
    bool alive = proc_read_stat(times->proc->fd, path, &stat);
    *ret_ns = stat.cpu_ns;
    return alive;
}

static Thread *thread_new(const Proc *proc, pid_t id)
{
    g_autoptr(GString) status = read_task_file(proc, id, "status", MAX_STATUS_BYTES);
    if (!status)
        return NULL;
    Thread *thread = g_new0(Thread, 1);
    thread->inner_id = proc_status_number(status, "NSpid", id);
    return thread;
}

/* The thread as it is now, or NULL when it has gone. */
static Thread *poll_thread(CpuTimes *times, pid_t id, ThreadTimeHandler *handle, void *context)
{
    g_autofree Thread *thread = NULL;
    g_hash_table_steal_extended(times->threads, GINT_TO_POINTER(id), NULL, (void **)&thread);
    uint64_t cpu_ns;
    if (!read_thread_time(times, id, &cpu_ns))
        return NULL;
    if (thread && cpu_ns == thread->cpu_ns)
        return g_steal_pointer(&thread);
    if (!thread || cpu_ns < thread->cpu_ns) { /* or its id has passed to a new thread */
        g_free(thread);
        thread = thread_new(times->proc, id);
        if (!thread)
            return NULL;
    }

    g_autoptr(GString) comm = read_task_file(times->proc, id, "comm", sizeof(thread->name) - 1);
    bool renamed = comm && strcmp(g_strchomp(comm->str), thread->name) != 0;
    if (renamed)
        g_strlcpy(thread->name, comm->str, sizeof(thread->name));
    thread->cpu_ns = cpu_ns;
    handle(context, thread->inner_id, cpu_ns, renamed ? thread->name : "");
    return g_steal_pointer(&thread);
}

bool cpu_times_of_process(const Proc *proc, uint64_t *ret_ns)
{
    clockid_t clock;
    struct timespec exact;
    bool is_exact =
        clock_getcpuclockid(proc->pid, &clock) == 0 && clock_gettime(clock, &exact) == 0;
    /* Afterwards, to know that the pid still meant this process. */
    ProcStat stat;
    if (!proc_read_stat(proc->fd, "stat", &stat))
        return false;
    *ret_ns = is_exact ? (uint64_t)(exact.tv_sec * NS_PER_S + exact.tv_nsec) : stat.cpu_ns;
    return true;
}

bool cpu_times_poll(CpuTimes *times, ThreadTimeHandler *handle, void *context,
                    uint64_t *ret_process_ns)
{
    if (!cpu_times_of_process(times->proc, ret_process_ns))
        return false;
    GHashTable *present = thread_table_new();
    g_autoptr(GArray) ids = proc_list_ids(times->proc->fd, "task");
    for (size_t i = 0; i < ids->len; i++) {
        pid_t id = g_array_index(ids, pid_t, i);
        Thread *thread = poll_thread(times, id, handle, context);
        if (thread)
            g_hash_table_insert(present, GINT_TO_POINTER(id), thread);
    }
    g_hash_table_unref(times->threads);
    times->threads = present;
    return true;
}

void cpu_times_list(const CpuTimes *times, ThreadTimeHandler *handle, void *context)
{
    GHashTableIter next;
    g_hash_table_iter_init(&next, times->threads);
    for (const Thread *thread; g_hash_table_iter_next(&next, NULL, (void **)&thread);)
        handle(context, thread->inner_id, thread->cpu_ns, thread->name);
}

int64_t cpu_times_interval_ms(const CpuTimes *times)
{
    int64_t interval_ms = g_hash_table_size(times->threads) / THREADS_PER_INTERVAL_MS;
    return CLAMP(interval_ms, MIN_INTERVAL_MS, MAX_INTERVAL_MS);
}
