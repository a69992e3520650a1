#include "agent/sampler/feed.h"

#include <fcntl.h>
#include <stdatomic.h>

#include "agent/target/procfs.h"
#include "lib/base/units.h"

enum { MAX_BYTES = 32 * MIB };

struct Feed {
    pid_t pid;
    atomic_size_t bytes;
    _Atomic uint64_t lost;
    atomic_int spare_channel; /* or -1 */
    GMutex lock;
    GPtrArray *arrived;    /* under the lock */
    GHashTable *strangers; /* likewise: pids, or NULL */
    GPtrArray *sorted;     /* from `next` on */
    uint32_t next;
};

Feed *feed_new(pid_t pid)
{
    Feed *feed = g_new0(Feed, 1);
    feed->pid = pid;
    feed->spare_channel = -1;
    feed->arrived = g_ptr_array_new_with_free_func(g_free);
    feed->sorted = g_ptr_array_new_with_free_func(g_free);
    return feed;
}

void feed_free(Feed *feed)
{
    if (!feed)
        return;
    g_ptr_array_unref(feed->arrived);
    g_ptr_array_unref(feed->sorted);
    g_clear_pointer(&feed->strangers, g_hash_table_unref);
    g_mutex_clear(&feed->lock);
    g_free(feed);
}

/* A process outside our pid namespace has the pid 0. */
bool feed_wants(const Feed *feed, pid_t pid)
{
    return pid < 0 || (pid > 0 && (pid == feed->pid || !feed->pid));
}

void feed_keep_to_family(Feed *feed, pid_t member)
{
    g_autoptr(GArray) present = proc_list_ids(AT_FDCWD, "/proc");
    feed->strangers = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < present->len; i++)
        g_hash_table_add(feed->strangers, GINT_TO_POINTER(g_array_index(present, pid_t, i)));
    g_hash_table_remove(feed->strangers, GINT_TO_POINTER(member));
}

/* A pid that is used again takes after its new parent. */
static bool is_strangers_sample(Feed *feed, const Record *record)
{
    void *pid = GINT_TO_POINTER(record->pid), *parent = GINT_TO_POINTER(record->parent_pid);
    g_mutex_lock(&feed->lock);
    if (record->kind == RECORD_FORK && g_hash_table_contains(feed->strangers, parent))
        g_hash_table_add(feed->strangers, pid);
    else if (record->kind == RECORD_FORK ||
             (record->kind == RECORD_EXIT && record->tid == record->pid))
        g_hash_table_remove(feed->strangers, pid);
    bool found = record->kind == RECORD_SAMPLE && g_hash_table_contains(feed->strangers, pid);
    g_mutex_unlock(&feed->lock);
    return found;
}

void feed_spare_samples(Feed *feed, uint8_t channel)
{
    feed->spare_channel = channel;
}

void feed_put(Feed *feed, Record *record)
{
    if (record->kind == RECORD_SAMPLE && record->channel == feed->spare_channel && !record->tag &&
        feed->bytes > MAX_BYTES / 2) {
        g_free(record);
        return;
    }
    if (feed->strangers && is_strangers_sample(feed, record)) {
        g_free(record);
        return;
    }
    /* The small records, which say what samples mean, go last. */
    size_t limit = record->kind == RECORD_SAMPLE ? MAX_BYTES - MAX_BYTES / 8 : MAX_BYTES;
    if (record->kind == RECORD_LOST || feed->bytes > limit) {
        feed->lost += record->kind == RECORD_LOST ? record->count : 1;
        g_free(record);
        return;
    }
    feed->bytes += record->size;
    g_mutex_lock(&feed->lock);
    g_ptr_array_add(feed->arrived, record);
    g_mutex_unlock(&feed->lock);
}

static int by_time(const void *left, const void *right, void *unused)
{
    const Record *a = *(Record *const *)left, *b = *(Record *const *)right;
    return (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

void feed_collect(Feed *feed, bool (*notice)(void *context, const Record *record), void *context)
{
    g_mutex_lock(&feed->lock);
    size_t count;
    g_autofree Record **fresh = (Record **)g_ptr_array_steal(feed->arrived, &count);
    g_mutex_unlock(&feed->lock);
    if (count == 0)
        return;

    GPtrArray *sorted = g_ptr_array_remove_range(feed->sorted, 0, feed->next);
    feed->next = 0;
    g_qsort_with_data(fresh, (int)count, sizeof(Record *), by_time, NULL);
    uint32_t unmoved = sorted->len;
    while (unmoved > 0 && by_time(&sorted->pdata[unmoved - 1], &fresh[0], NULL) > 0)
        unmoved--;
    bool overlaps = unmoved < sorted->len;
    for (size_t i = 0; i < count; i++) {
        if (notice(context, fresh[i])) {
            g_ptr_array_add(sorted, fresh[i]);
        } else {
            feed->bytes -= fresh[i]->size;
            g_free(fresh[i]);
        }
    }
    if (overlaps)
        g_qsort_with_data(sorted->pdata + unmoved, (int)(sorted->len - unmoved), sizeof(Record *),
                          by_time, NULL);
}

Record *feed_take(Feed *feed, int64_t until_ns)
{
    if (feed->next == feed->sorted->len)
        return NULL;
    Record *record = feed->sorted->pdata[feed->next];
    if (record->time_ns > until_ns)
        return NULL;
    feed->sorted->pdata[feed->next++] = NULL;
    feed->bytes -= record->size;
    return record;
}

bool feed_is_crowded(const Feed *feed)
{
    return feed->bytes > MAX_BYTES / 2;
}

uint64_t feed_take_lost(Feed *feed)
{
    return atomic_exchange(&feed->lost, 0);
}
