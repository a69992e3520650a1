#include "agent/daemon/outbox.h"

#include <string.h>

#include "lib/base/log.h"
#include "lib/base/loop.h"
#include "lib/base/units.h"

enum {
    REFUSED_REST_MS = 5 * 60 * 1000,
    /* A look at an entry's age is a system call, and a long outage leaves thousands. */
    AGE_CHECK_MS_PER_ENTRY = 10,
    MAX_AGE_CHECK_MS = 30000,
};

struct Outbox {
    Spool *spool;
    OutboxListener listener;

    GMutex lock;
    GQueue precious, continuous;
    unsigned lent, crowded_out;
    int64_t next_age_check_ms, lag_ms;
};

Outbox *outbox_new(Spool *spool, OutboxListener listener)
{
    Outbox *outbox = g_new0(Outbox, 1);
    outbox->spool = spool;
    outbox->listener = listener;
    g_mutex_init(&outbox->lock);
    return outbox;
}

void outbox_free(Outbox *outbox)
{
    if (!outbox)
        return;
    g_queue_clear_full(&outbox->precious, (GDestroyNotify)spool_entry_free);
    g_queue_clear_full(&outbox->continuous, (GDestroyNotify)spool_entry_free);
    g_mutex_clear(&outbox->lock);
    g_free(outbox);
}

static GQueue *queue_of(Outbox *outbox, const SpoolEntry *entry)
{
    return entry->continuous ? &outbox->continuous : &outbox->precious;
}

void outbox_add(Outbox *outbox, SpoolEntry *entry)
{
    entry->rests_until_ms = monotonic_ms();
    g_mutex_lock(&outbox->lock);
    g_queue_push_tail(queue_of(outbox, entry), entry);
    g_mutex_unlock(&outbox->lock);
    outbox->listener.filled(outbox->listener.context);
}

unsigned outbox_withdraw(Outbox *outbox, const char *run)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&outbox->lock);
    unsigned count = 0;
    for (GList *at = outbox->precious.head, *next; at; at = next) {
        next = at->next;
        SpoolEntry *entry = at->data;
        if (strcmp(entry->run, run) != 0)
            continue;
        g_queue_delete_link(&outbox->precious, at);
        spool_discard(entry);
        count++;
    }
    return count;
}

bool outbox_is_empty(Outbox *outbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&outbox->lock);
    return outbox->precious.length + outbox->continuous.length + outbox->lent == 0;
}

static SpoolEntry *take_rested(GQueue *queue, int64_t lag_ms)
{
    for (GList *at = queue->head; at; at = at->next) {
        SpoolEntry *entry = at->data;
        if (monotonic_ms() >= entry->rests_until_ms + lag_ms) {
            g_queue_delete_link(queue, at);
            return entry;
        }
    }
    return NULL;
}

void outbox_set_lag(Outbox *outbox, int64_t lag_ms)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&outbox->lock);
    outbox->lag_ms = lag_ms;
}

SpoolEntry *outbox_borrow(Outbox *outbox)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&outbox->lock);
    SpoolEntry *entry =
        take_rested(&outbox->precious, 0) ?: take_rested(&outbox->continuous, outbox->lag_ms);
    outbox->lent += entry != NULL;
    return entry;
}

void outbox_return(Outbox *outbox, SpoolEntry *entry, UploadResult result, const Error *why)
{
    g_autofree char *run = entry->labels ? NULL : g_strdup(entry->run);
    if (!run && result == UPLOAD_HOPELESS)
        log_warn(entry->continuous ? "dropped a continuous profile" : "dropped a trigger's capture",
                 "capture", entry->id, "error", why->message);
    entry->rests_until_ms = result == UPLOAD_REFUSED ? monotonic_ms() + REFUSED_REST_MS : 0;
    if (upload_is_final(result))
        g_clear_pointer(&entry, spool_discard);

    g_mutex_lock(&outbox->lock);
    outbox->lent--;
    if (entry)
        g_queue_push_tail(queue_of(outbox, entry), entry);
    g_mutex_unlock(&outbox->lock);
    if (run)
        outbox->listener.tried(outbox->listener.context, run, result, why);
}

/* Lends the entries to `old`, and adds the reason for each to `reasons`. */
static void take_old(Outbox *outbox, GQueue *queue, GPtrArray *old, GPtrArray *reasons)
{
    for (GList *at = queue->head, *next; at; at = next) {
        next = at->next;
        Error *too_old = spool_check_age(at->data);
        if (!too_old)
            continue;
        g_ptr_array_add(old, at->data);
        g_ptr_array_add(reasons, too_old);
        g_queue_delete_link(queue, at);
        outbox->lent++;
    }
}

static void make_room(Outbox *outbox)
{
    while (outbox->continuous.length > 0 && spool_is_half_full(outbox->spool)) {
        spool_discard(g_queue_pop_head(&outbox->continuous));
        if (backoff_is_worth_logging(++outbox->crowded_out))
            log_warn("the spool is half full, dropped the oldest continuous profile", "so_far",
                     LOG_NUMBER(outbox->crowded_out));
    }
}

void outbox_expire(Outbox *outbox)
{
    g_autoptr(GPtrArray) old = g_ptr_array_new();
    g_autoptr(GPtrArray) reasons = g_ptr_array_new_with_free_func((GDestroyNotify)error_free);
    g_mutex_lock(&outbox->lock);
    make_room(outbox);
    if (monotonic_ms() >= outbox->next_age_check_ms) {
        take_old(outbox, &outbox->precious, old, reasons);
        take_old(outbox, &outbox->continuous, old, reasons);
        int64_t count = (int64_t)outbox->precious.length + outbox->continuous.length;
        outbox->next_age_check_ms =
            monotonic_ms() + MIN(count * AGE_CHECK_MS_PER_ENTRY, MAX_AGE_CHECK_MS);
    }
    g_mutex_unlock(&outbox->lock);
    for (unsigned i = 0; i < old->len; i++)
        outbox_return(outbox, old->pdata[i], UPLOAD_HOPELESS, reasons->pdata[i]);
}

static Error *open_entry(void *context, TraceSink *ret)
{
    OutboxSink *sink = context;
    TRY(spool_begin(sink->outbox->spool, &sink->note, &sink->entry));
    *ret = (TraceSink){sink->entry->fd, spool_reserve, sink->entry, spool_room};
    return NULL;
}

static void discard_entry(void *context)
{
    OutboxSink *sink = context;
    g_clear_pointer(&sink->entry, spool_discard);
}

static Error *commit_entry(void *context, const CaptureOutcome *outcome)
{
    OutboxSink *sink = context;
    Error *error = spool_finish(sink->entry);
    if (error) {
        discard_entry(sink);
        return error;
    }
    sink->committed(sink->context, outcome);
    outbox_add(sink->outbox, g_steal_pointer(&sink->entry));
    return NULL;
}

CaptureSink outbox_sink(OutboxSink *sink)
{
    return (CaptureSink){open_entry, commit_entry, discard_entry, sink};
}
