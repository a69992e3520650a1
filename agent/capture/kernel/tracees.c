#include "agent/capture/kernel/tracees.h"

#include "agent/target/process.h"
#include "lib/base/units.h"

/* Samples follow a process's exit record while the kernel takes it apart. */
#define LINGER_NS NS_PER_S

typedef struct {
    Tracee *tracee; /* made when its first sample, fork or exec is due */
    pid_t pid;
    bool wanted, stays;
    int64_t forked_ns, exited_ns; /* or 0 */
} Entry;

struct Tracees {
    const Image *kernel;
    const Selector *only;
    Family *family;
    WatchSpan span;
    UniversalWriter *file;
    GHashTable *entries; /* by pid */
};

#define FOR_EACH_ENTRY(entry, tracees)                                                             \
    GHashTableIter entries_;                                                                       \
    g_hash_table_iter_init(&entries_, (tracees)->entries);                                         \
    for (Entry * entry; g_hash_table_iter_next(&entries_, NULL, (void **)&entry);) /* NOLINT */

static void entry_free(void *data)
{
    tracee_free(((Entry *)data)->tracee);
    g_free(data);
}

Tracees *tracees_new(const Image *kernel, const Selector *only, Family *family, WatchSpan span)
{
    Tracees tracees = {kernel, only, family, span,
                       .entries = g_hash_table_new_full(NULL, NULL, NULL, entry_free)};
    return g_memdup2(&tracees, sizeof(tracees));
}

void tracees_free(Tracees *tracees)
{
    if (!tracees)
        return;
    g_hash_table_unref(tracees->entries);
    g_free(tracees);
}

static Entry *find(const Tracees *tracees, pid_t pid)
{
    return g_hash_table_lookup(tracees->entries, GINT_TO_POINTER(pid));
}

static Entry *insert(Tracees *tracees, pid_t pid, Entry entry)
{
    entry.pid = pid;
    Entry *copy = g_memdup2(&entry, sizeof(entry));
    g_hash_table_insert(tracees->entries, GINT_TO_POINTER(pid), copy);
    return copy;
}

Tracee *tracees_add(Tracees *tracees, pid_t pid, WatchSpan span)
{
    Tracee *tracee = tracee_new(pid, tracees->kernel, span);
    return insert(tracees, pid, (Entry){tracee, .wanted = true, .stays = true})->tracee;
}

void tracees_begin(Tracees *tracees, UniversalWriter *file, int64_t time_ns)
{
    tracees->file = file;
    FOR_EACH_ENTRY (entry, tracees) {
        if (entry->tracee)
            tracee_begin(entry->tracee, file, time_ns);
    }
}

static bool is_wanted(const Tracees *tracees, pid_t pid)
{
    if (tracees->family)
        return family_contains(tracees->family, pid);
    if (!tracees->only)
        return true;
    g_autoptr(Process) process = NULL;
    g_autoptr(Error) gone = process_inspect(pid, &process);
    return !gone && selector_matches(tracees->only, process->labels);
}

static bool has_moved_out(const Tracees *tracees, const Entry *entry, int64_t time_ns)
{
    int64_t moved_ns = tracees->family ? family_moved_out_ns(tracees->family, entry->pid) : 0;
    return moved_ns > entry->forked_ns && moved_ns <= time_ns;
}

/* A short-lived member of the family may have gone before /proc can be asked. */
static void notice_birth(Tracees *tracees, const Record *record)
{
    const Entry *parent = find(tracees, record->parent_pid);
    Entry *entry = find(tracees, record->pid) ?: insert(tracees, record->pid, (Entry){0});
    entry->wanted = parent && parent->wanted;
    entry->forked_ns = record->time_ns;
    entry->exited_ns = entry->exited_ns > record->time_ns ? entry->exited_ns : 0;
}

bool tracees_notice(Tracees *tracees, const Record *record)
{
    if (tracees->family && record->kind == RECORD_FORK && record->parent_pid != record->pid)
        notice_birth(tracees, record);
    Entry *entry = find(tracees, record->pid);
    if (!entry)
        entry = insert(tracees, record->pid, (Entry){.wanted = is_wanted(tracees, record->pid)});
    else if (!entry->wanted && (record->kind == RECORD_EXEC || record->kind == RECORD_NAME))
        entry->wanted = is_wanted(tracees, record->pid); /* its labels have changed */
    if (record->kind == RECORD_EXIT && record->tid == record->pid)
        entry->exited_ns = record->time_ns;
    if (entry->tracee && record->kind != RECORD_EXIT)
        tracee_meet_thread(entry->tracee, record->tid);
    return entry->wanted &&
           !(record->kind == RECORD_SAMPLE && has_moved_out(tracees, entry, record->time_ns));
}

Tracee *tracees_follow(Tracees *tracees, const Record *record)
{
    Entry *entry = find(tracees, record->pid);
    if (!entry || (!entry->tracee && record->kind == RECORD_EXIT))
        return NULL;
    if (!entry->tracee) {
        /* The runtime of one that has moved out may still be held at its start. */
        WatchSpan span = tracees->span;
        span.from_start = has_moved_out(tracees, entry, INT64_MAX);
        entry->tracee = tracee_new(record->pid, tracees->kernel, span);
        const Entry *parent = record->kind == RECORD_FORK && record->parent_pid != record->pid
                                  ? find(tracees, record->parent_pid)
                                  : NULL;
        if (parent && parent->tracee)
            tracee_inherit(entry->tracee, parent->tracee);
        tracee_begin(entry->tracee, tracees->file, record->time_ns);
    }
    tracee_follow(entry->tracee, record);
    return entry->tracee;
}

void tracees_tend(Tracees *tracees, int64_t time_ns, double tolerance, bool last_chance)
{
    FOR_EACH_ENTRY (entry, tracees) {
        bool gone = !entry->stays && entry->exited_ns && entry->exited_ns < time_ns - LINGER_NS;
        if (entry->tracee && gone)
            tracee_finish(entry->tracee, time_ns);
        else if (entry->tracee && !has_moved_out(tracees, entry, INT64_MAX))
            tracee_tend(entry->tracee, tolerance, last_chance);
        if (gone)
            g_hash_table_iter_remove(&entries_);
    }
}

bool tracees_any(const Tracees *tracees, bool (*test)(const Tracee *tracee))
{
    FOR_EACH_ENTRY (entry, tracees) {
        if (entry->tracee && test(entry->tracee))
            return true;
    }
    return false;
}

void tracees_call(Tracees *tracees, void (*call)(Tracee *tracee, int64_t time_ns), int64_t time_ns)
{
    FOR_EACH_ENTRY (entry, tracees) {
        if (entry->tracee)
            call(entry->tracee, time_ns);
    }
}

void tracees_finish(Tracees *tracees, int64_t time_ns)
{
    tracees_call(tracees, tracee_finish, time_ns);
    tracees->file = NULL;
}
