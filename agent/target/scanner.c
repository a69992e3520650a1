#include "agent/target/process.h"

#include <fcntl.h>
#include <string.h>

#include "agent/target/procfs.h"
#include "lib/base/units.h"

/* A process changes most while it is young, so looks at it thin out up to this interval. */
enum { MAX_RECHECK_MS = 15000, RECHECKS_PER_AGE = 4 };

/* A native process that has been there for a while is not even read in each scan. */
enum { SETTLED_MS = 5000, SETTLED_READ_MS = 4000 };

/* A runtime's thread is there a moment before it has the name that gives it away. */
enum { NAMING_MS = 2000 };

typedef struct {
    Process *process;
    ProcStat stat; /* from just before the inspection */
    int64_t first_seen_ms, recheck_ms, read_ms;
    int64_t threads_changed_ms;
    bool threads_are_young; /* they were at the inspection */
} Known;

struct Scanner {
    GHashTable *known; /* by pid */
    GPtrArray *processes;
    /* Most pids of a large host are these, and reading each would be most of a scan's cost. */
    GHashTable *kernel_threads;
    int64_t recheck_kernel_ms; /* in case a pid has passed to a process between two scans */
};

static void known_free(Known *known)
{
    process_free(known->process);
    g_free(known);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Known, known_free)

static GHashTable *known_table_new(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)known_free);
}

Scanner *scanner_new(void)
{
    Scanner *scanner = g_new0(Scanner, 1);
    scanner->known = known_table_new();
    scanner->processes = g_ptr_array_new();
    scanner->kernel_threads = g_hash_table_new(NULL, NULL);
    return scanner;
}

void scanner_free(Scanner *scanner)
{
    if (!scanner)
        return;
    g_hash_table_unref(scanner->known);
    g_ptr_array_unref(scanner->processes);
    g_hash_table_unref(scanner->kernel_threads);
    g_free(scanner);
}

static bool same_program(const ProcStat *a, const ProcStat *b)
{
    return a->start_ticks == b->start_ticks && a->image == b->image &&
           strcmp(a->name, b->name) == 0;
}

/* A socket can come or go at any time, and a runtime that is loaded later starts threads. */
static bool may_have_changed(const Known *known, const ProcStat *stat, int64_t now_ms)
{
    return now_ms >= known->recheck_ms && (known->process->dotnet || known->threads_are_young ||
                                           known->stat.threads != stat->threads);
}

/* What is known of the process now, or NULL when it has gone. */
static Known *refresh(Scanner *scanner, pid_t pid, const ProcStat *stat, int64_t now_ms)
{
    g_autoptr(Known) known = NULL;
    g_hash_table_steal_extended(scanner->known, GINT_TO_POINTER(pid), NULL, (void **)&known);
    bool same = known && same_program(&known->stat, stat);
    if (same && !may_have_changed(known, stat, now_ms))
        return g_steal_pointer(&known);

    g_autoptr(Known) fresh = g_new0(Known, 1);
    g_autoptr(Error) gone = process_inspect(pid, &fresh->process);
    fresh->stat = *stat;
    fresh->first_seen_ms = same ? known->first_seen_ms : now_ms;
    bool same_threads = same && known->stat.threads == stat->threads;
    fresh->threads_changed_ms = same_threads ? known->threads_changed_ms : now_ms;
    fresh->threads_are_young = stat->threads > 1 && now_ms < fresh->threads_changed_ms + NAMING_MS;
    fresh->recheck_ms =
        now_ms + MIN((now_ms - fresh->first_seen_ms) / RECHECKS_PER_AGE, MAX_RECHECK_MS);
    return gone ? NULL : g_steal_pointer(&fresh);
}

static Known *take_settled(Scanner *scanner, pid_t pid, int64_t now_ms)
{
    Known *known = g_hash_table_lookup(scanner->known, GINT_TO_POINTER(pid));
    if (!known || known->process->dotnet || now_ms < known->first_seen_ms + SETTLED_MS ||
        now_ms >= known->read_ms + SETTLED_READ_MS)
        return NULL;
    g_hash_table_steal(scanner->known, GINT_TO_POINTER(pid));
    return known;
}

/* NULL for a kernel thread too, which it notes. */
static Known *read_process(Scanner *scanner, pid_t pid, bool was_kernel, int64_t now_ms)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/stat", pid);
    ProcStat stat = {.is_kernel = was_kernel};
    if (!was_kernel && !proc_read_stat(AT_FDCWD, path, &stat))
        return NULL;
    if (stat.is_kernel)
        g_hash_table_add(scanner->kernel_threads, GINT_TO_POINTER(pid));
    if (stat.is_kernel || proc_stat_is_dead(&stat))
        return NULL;
    Known *known = refresh(scanner, pid, &stat, now_ms);
    if (known)
        known->read_ms = now_ms;
    return known;
}

const GPtrArray *scanner_scan(Scanner *scanner)
{
    int64_t now_ms = monotonic_ms();
    GHashTable *present = known_table_new();
    g_ptr_array_set_size(scanner->processes, 0);
    g_autoptr(GHashTable) were_kernel = scanner->kernel_threads;
    scanner->kernel_threads = g_hash_table_new(NULL, NULL);
    if (now_ms >= scanner->recheck_kernel_ms) {
        g_hash_table_remove_all(were_kernel);
        scanner->recheck_kernel_ms = now_ms + MAX_RECHECK_MS;
    }

    g_autoptr(GArray) pids = proc_list_ids(AT_FDCWD, "/proc");
    for (size_t i = 0; i < pids->len; i++) {
        pid_t pid = g_array_index(pids, pid_t, i);
        bool was_kernel = g_hash_table_contains(were_kernel, GINT_TO_POINTER(pid));
        Known *known =
            take_settled(scanner, pid, now_ms) ?: read_process(scanner, pid, was_kernel, now_ms);
        if (!known)
            continue;
        g_hash_table_insert(present, GINT_TO_POINTER(pid), known);
        g_ptr_array_add(scanner->processes, known->process);
    }
    g_hash_table_unref(scanner->known);
    scanner->known = present;
    return scanner->processes;
}
