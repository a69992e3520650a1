#include "collector/control/dispatch.h"

#include <stdatomic.h>

#include "collector/control/backlog.h"
#include "collector/control/orders.h"
#include "collector/control/presence.h"
#include "collector/control/reports.h"
#include "collector/store/firings.h"
#include "collector/store/fleet.h"
#include "collector/store/rules.h"
#include "collector/store/runs.h"
#include "lib/base/loop.h"

enum {
    TICK_MS = 500,
    CENSUS_MS = 3000,
    /* A batch costs as much as dozens of polls, so in a large fleet they wait for company. */
    HOSTS_PER_GATHER_MS = 100,
    MAX_GATHER_MS = 100,
    MAX_DELAY_MS = 2000, /* an agent gives up on an answer after ten seconds */
};

struct Dispatch {
    Store *store;
    Channels *channels;
    Backlog *backlog;
    Loop *loop;
    atomic_bool woken;

    /* The loop's own. */
    GHashTable
        *held;     /* host id to a poll that waits for news on either side, or for its host's row */
    json_t *rules; /* in force at the last tick; NULL before the first */
    int64_t online_hosts, running;
    int64_t next_tick_ms, next_census_ms, next_batch_ms;
    Presence presence;
    bool failing;
};

static Error *answer(Dispatch *dispatch, Inquiry *const *inquiries, size_t count)
{
    if (!dispatch->rules) /* orders without them would end every agent's rules */
        TRY(store_list_standing_rules(dispatch->store, &dispatch->rules));
    Bulletin bulletin = {dispatch->store, dispatch->channels, dispatch->rules,
                         orders_pace(dispatch->online_hosts, dispatch->running)};
    return orders_answer(&bulletin, inquiries, count);
}

/* One poll that the database refuses, or one locked row, must not cost the others their links. */
static void serve(Dispatch *dispatch, Inquiry *const *inquiries, size_t count)
{
    g_autoptr(Error) error = reports_record(dispatch->store, inquiries, count);
    if (error && count > 1 && error->code != ERROR_UNAVAILABLE && error->code != ERROR_NO_SPACE) {
        serve(dispatch, inquiries, count / 2);
        serve(dispatch, inquiries + count / 2, count - count / 2);
        return;
    }
    error = error ?: answer(dispatch, inquiries, count);
    if (error && !dispatch->failing)
        log_warn("poll refused", "host_id", LOG_NUMBER(inquiries[0]->host_id), "polls",
                 LOG_NUMBER(count), "error", error->message);
    for (size_t i = 0; i < count; i++) {
        Inquiry *inquiry = inquiries[i];
        bool lost = error || (!inquiry->recorded && monotonic_ms() > inquiry->abandoned_ms);
        if (lost && !inquiry->settled) /* the agent asks again over HTTP, and there hears why */
            channels_close(dispatch->channels, inquiry);
        if (lost || inquiry->settled)
            inquiry_free(inquiry);
        else
            g_hash_table_replace(dispatch->held, &inquiry->host_id, inquiry);
    }
}

static void serve_batch(Dispatch *dispatch)
{
    Inquiry *batch[MAX_BATCH_POLLS];
    size_t count = backlog_begin_batch(dispatch->backlog, batch);
    for (size_t i = 0; i < count; i++)
        g_hash_table_remove(dispatch->held, &batch[i]->host_id);
    serve(dispatch, batch, count);
    backlog_end_batch(dispatch->backlog);
}

static gboolean put_back_unrecorded(void *host_id, void *inquiry, void *backlog)
{
    if (((Inquiry *)inquiry)->recorded)
        return false;
    backlog_put_back(backlog, inquiry);
    return true;
}

static void release(void *host_id, void *inquiry, void *context)
{
    ((Inquiry *)inquiry)->due_ms = 0;
}

static Error *refresh_rules(Dispatch *dispatch)
{
    json_t *rules = NULL;
    TRY(store_list_standing_rules(dispatch->store, &rules));
    if (!json_equal(rules, dispatch->rules))
        g_hash_table_foreach(dispatch->held, release, NULL);
    json_decref(dispatch->rules);
    dispatch->rules = rules;
    return NULL;
}

static gboolean is_settled(void *host_id, void *inquiry, void *context)
{
    return ((Inquiry *)inquiry)->settled;
}

/* Looks again at the held polls of `hosts`, and at those whose time is up. */
static Error *answer_held(Dispatch *dispatch, const json_t *hosts)
{
    int64_t now_ms = monotonic_ms();
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        int64_t host_id = json_get_integer(json_array_get(hosts, i), "host_id");
        Inquiry *inquiry = g_hash_table_lookup(dispatch->held, &host_id);
        if (inquiry && now_ms < inquiry->due_ms)
            g_ptr_array_add(chosen, inquiry);
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, dispatch->held);
    for (void *inquiry; g_hash_table_iter_next(&each, NULL, &inquiry);)
        if (now_ms >= ((Inquiry *)inquiry)->due_ms)
            g_ptr_array_add(chosen, inquiry);

    Error *error = NULL;
    for (size_t at = 0; at < chosen->len && !error; at += MAX_BATCH_POLLS)
        error = answer(dispatch, (Inquiry **)chosen->pdata + at,
                       MIN(chosen->len - at, MAX_BATCH_POLLS));
    if (chosen->len > 0)
        g_hash_table_foreach_remove(dispatch->held, is_settled, NULL);
    return error;
}

static Error *tick(Dispatch *dispatch)
{
    g_hash_table_foreach_steal(dispatch->held, put_back_unrecorded, dispatch->backlog);
    TRY(refresh_rules(dispatch));
    if (presence_confirm(&dispatch->presence, monotonic_ms()))
        TRY(store_expire_runs(dispatch->store));
    TRY(store_tend_firings(dispatch->store));
    g_autoptr(json_t) hosts = NULL;
    TRY(store_advance_runs(dispatch->store, &hosts));
    if (monotonic_ms() >= dispatch->next_census_ms ||
        (int64_t)json_array_size(hosts) > dispatch->running) {
        TRY(store_count_online_hosts(dispatch->store, &dispatch->online_hosts));
        TRY(store_count_running(dispatch->store, &dispatch->running));
        dispatch->next_census_ms = monotonic_ms() + CENSUS_MS;
    }
    return answer_held(dispatch, hosts);
}

/* An outage is logged at its start and its end, not twice a second. */
static void note_health(Dispatch *dispatch, Error *error)
{
    if (error && !dispatch->failing)
        log_warn("dispatch is failing, will retry", "error", error->message);
    if (!error && dispatch->failing)
        log_info("dispatch works again");
    if (error)
        dispatch->presence = presence_begin(monotonic_ms());
    dispatch->failing = error != NULL;
    error_free(error);
}

static int64_t step(void *context)
{
    Dispatch *dispatch = context;
    if (atomic_exchange(&dispatch->woken, false) || monotonic_ms() >= dispatch->next_tick_ms) {
        note_health(dispatch, tick(dispatch));
        dispatch->next_tick_ms = monotonic_ms() + TICK_MS;
    }

    unsigned waiting = backlog_length(dispatch->backlog);
    if (waiting == 0)
        return MAX(dispatch->next_tick_ms - monotonic_ms(), 0);
    if (waiting < MAX_BATCH_POLLS && monotonic_ms() < dispatch->next_batch_ms)
        return MAX(dispatch->next_batch_ms - monotonic_ms(), 0);
    dispatch->next_batch_ms =
        monotonic_ms() + MIN(dispatch->online_hosts / HOSTS_PER_GATHER_MS, MAX_GATHER_MS);
    serve_batch(dispatch);
    return 0;
}

static void enqueue(Inquiry *inquiry, void *context)
{
    Dispatch *dispatch = context;
    if (!backlog_offer(dispatch->backlog, inquiry)) {
        channels_close(dispatch->channels, inquiry);
        inquiry_free(inquiry);
    }
    loop_wake(dispatch->loop);
}

Error *dispatch_start(Store *store, Address *address, Dispatch **ret)
{
    g_autoptr(Dispatch) dispatch = g_new0(Dispatch, 1);
    dispatch->store = store;
    dispatch->backlog = backlog_new();
    dispatch->held =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)inquiry_free);
    dispatch->presence = presence_begin(monotonic_ms());
    /* No inquiry can come before a channel is opened, which takes the finished Dispatch. */
    TRY(channels_listen(address, enqueue, dispatch, &dispatch->channels));
    dispatch->loop = loop_start("dispatch", step, dispatch);
    *ret = g_steal_pointer(&dispatch);
    return NULL;
}

void dispatch_stop(Dispatch *dispatch)
{
    if (!dispatch)
        return;
    channels_stop_receiving(dispatch->channels);
    loop_stop(dispatch->loop);
    channels_free(dispatch->channels);
    backlog_free(dispatch->backlog);
    g_hash_table_unref(dispatch->held);
    json_decref(dispatch->rules);
    g_free(dispatch);
}

Channels *dispatch_channels(Dispatch *dispatch)
{
    return dispatch->channels;
}

Error *dispatch_check_room(Dispatch *dispatch)
{
    if (backlog_delay_ms(dispatch->backlog) < MAX_DELAY_MS)
        return NULL;
    return error_hint(error_new(ERROR_UNAVAILABLE, "the collector is behind with its agents"),
                      "try again shortly; if it stays so, add a collector");
}

void dispatch_wake(Dispatch *dispatch)
{
    atomic_store(&dispatch->woken, true);
    loop_wake(dispatch->loop);
}
