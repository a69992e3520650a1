#include "collector/control/backlog.h"

/* An agent sends a second poll only in place of one without news, so this many is a flood. */
enum { MAX_POLLS_OF_HOST = 16 };
enum { MAX_BATCH_ITEMS = 10000 }; /* processes and runs */

struct Backlog {
    GMutex lock;
    GQueue waiting;
    GHashTable *counts;     /* host id to its number in `waiting` */
    int64_t batch_since_ms; /* or 0 */
};

#define LOCK(backlog)                                                                              \
    g_autoptr(GMutexLocker) locked_ G_GNUC_UNUSED = g_mutex_locker_new(&(backlog)->lock)

Backlog *backlog_new(void)
{
    Backlog *backlog = g_new0(Backlog, 1);
    g_mutex_init(&backlog->lock);
    backlog->counts = g_hash_table_new(NULL, NULL);
    return backlog;
}

void backlog_free(Backlog *backlog)
{
    g_queue_clear_full(&backlog->waiting, (GDestroyNotify)inquiry_free);
    g_hash_table_unref(backlog->counts);
    g_mutex_clear(&backlog->lock);
    g_free(backlog);
}

static int count_of_host(Backlog *backlog, const Inquiry *inquiry, int change)
{
    void *host = GSIZE_TO_POINTER(inquiry->host_id);
    int count = GPOINTER_TO_INT(g_hash_table_lookup(backlog->counts, host)) + change;
    if (count)
        g_hash_table_insert(backlog->counts, host, GINT_TO_POINTER(count));
    else
        g_hash_table_remove(backlog->counts, host);
    return count;
}

static Inquiry *check_in(Backlog *backlog, Inquiry *inquiry)
{
    count_of_host(backlog, inquiry, 1);
    inquiry->queued_ms = monotonic_ms();
    return inquiry;
}

bool backlog_offer(Backlog *backlog, Inquiry *inquiry)
{
    LOCK(backlog);
    if (count_of_host(backlog, inquiry, 0) >= MAX_POLLS_OF_HOST)
        return false;
    g_queue_push_tail(&backlog->waiting, check_in(backlog, inquiry));
    return true;
}

void backlog_put_back(Backlog *backlog, Inquiry *inquiry)
{
    LOCK(backlog);
    g_queue_push_head(&backlog->waiting, check_in(backlog, inquiry));
}

unsigned backlog_length(Backlog *backlog)
{
    LOCK(backlog);
    return backlog->waiting.length;
}

/* A host's second poll builds on its first, and so begins the next batch. */
size_t backlog_begin_batch(Backlog *backlog, Inquiry **batch)
{
    g_autoptr(GHashTable) hosts = g_hash_table_new(g_int64_hash, g_int64_equal);
    LOCK(backlog);
    size_t count = 0;
    for (size_t items = 0; count < MAX_BATCH_POLLS && items < MAX_BATCH_ITEMS;) {
        Inquiry *inquiry = g_queue_peek_head(&backlog->waiting);
        if (!inquiry || !g_hash_table_add(hosts, &inquiry->host_id))
            break;
        count_of_host(backlog, inquiry, -1);
        items += inquiry->poll->n_processes + inquiry->poll->n_runs;
        backlog->batch_since_ms = MIN(backlog->batch_since_ms ?: INT64_MAX, inquiry->queued_ms);
        batch[count++] = g_queue_pop_head(&backlog->waiting);
    }
    return count;
}

void backlog_end_batch(Backlog *backlog)
{
    LOCK(backlog);
    backlog->batch_since_ms = 0;
}

int64_t backlog_delay_ms(Backlog *backlog)
{
    LOCK(backlog);
    const Inquiry *first = g_queue_peek_head(&backlog->waiting);
    int64_t since_ms = backlog->batch_since_ms ?: first ? first->queued_ms : 0;
    return since_ms ? monotonic_ms() - since_ms : 0;
}
