#include "collector/control/dispatch.h"

#include <stdatomic.h>
#include <string.h>
#include <xxhash.h>

#include "collector/control/rule_messages.h"
#include "collector/store/activity.h"
#include "collector/store/firings.h"
#include "collector/store/fleet.h"
#include "collector/store/jobs.h"
#include "collector/store/retention.h"
#include "collector/store/rules.h"
#include "lib/base/loop.h"
#include "lib/wire/messages.h"

/* After an outage of its own, the collector gives agents this long before it gives up on runs. */
enum {
    TICK_MS = 500,
    RETURN_GRACE_MS = 30000,
    MAX_QUEUED_INQUIRIES = 50000,
    MAX_CHECKS = 32,
    MAX_REASON_CHARS = 2000
};

struct Dispatch {
    Store *store;
    Channels *channels;
    GAsyncQueue *inquiries;
    Loop *loop;
    atomic_bool woken;

    /* The loop's own. */
    GHashTable *held; /* host id to Held */
    json_t *rules;    /* in force at the last tick; NULL before the first */
    int64_t next_tick_ms, healthy_since_ms;
    bool failing;
};

/* A poll with no news on either side, whose answer waits. */
typedef struct {
    Inquiry *inquiry;
    int64_t until_ms;
} Held;

static void held_free(void *data)
{
    inquiry_free(((Held *)data)->inquiry);
    g_free(data);
}

static json_t *reason_of(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, (gssize)strnlen(text, MAX_REASON_CHARS));
    return json_string(valid);
}

static json_t *estimate_of(const Pb__Estimate *estimate)
{
    if (!estimate)
        return json_null();
    return json_pack("{sI sI sI}", "pause_ms", (json_int_t)estimate->pause_ms, "bytes",
                     (json_int_t)estimate->bytes, "stored_bytes",
                     (json_int_t)estimate->stored_bytes);
}

static json_t *statuses_of(const Pb__Poll *poll)
{
    json_t *statuses = json_array();
    for (size_t i = 0; i < poll->n_runs; i++) {
        const Pb__RunStatus *run = poll->runs[i];
        json_array_append_new(
            statuses, json_pack("{so so so sI sI so si si si}", "id", json_text(run->id), "state",
                                json_text(run->state), "error", reason_of(run->error), "elapsed_ms",
                                (json_int_t)run->elapsed_ms, "bytes", (json_int_t)run->bytes,
                                "estimate", estimate_of(run->estimate), "obeyed", (int)run->obeyed,
                                "files", (int)run->files, "turn_asked", (int)run->turn_asked));
    }
    return statuses;
}

static Error *record_processes(Db *db, const Inquiry *inquiry)
{
    const Pb__Poll *poll = inquiry->poll;
    g_autoptr(json_t) changed = json_array();
    for (size_t i = 0; i < poll->n_processes; i++) {
        const Pb__Process *process = poll->processes[i];
        json_array_append_new(
            changed, json_pack("{si sI sb so so}", "pid", (int)process->pid, "start_ticks",
                               (json_int_t)process->start_ticks, "dotnet", process->dotnet,
                               "labels", pairs_to_labels(process->labels, process->n_labels),
                               "problem", reason_of(process->problem)));
    }
    g_autoptr(json_t) ended = json_array();
    for (size_t i = 0; i < poll->n_ended_pids; i++)
        json_array_append_new(ended, json_integer(poll->ended_pids[i]));
    return store_update_processes(db, inquiry->host_id, poll->all_processes, changed, ended);
}

/* An agent too old to send checks must not keep those of the one that it replaced. */
static Error *record_checks(Db *db, const Inquiry *inquiry)
{
    const Pb__Poll *poll = inquiry->poll;
    if (!poll->n_checks && !poll->all_processes)
        return NULL;
    g_autoptr(json_t) checks = json_array();
    for (size_t i = 0; i < MIN(poll->n_checks, MAX_CHECKS); i++) {
        const Pb__Check *check = poll->checks[i];
        json_array_append_new(checks,
                              json_pack("{so so so so}", "check", reason_of(check->name), "state",
                                        reason_of(check->state), "detail", reason_of(check->detail),
                                        "fix", *check->fix ? reason_of(check->fix) : json_null()));
    }
    return store_set_checks(db, inquiry->host_id, checks);
}

static Error *record(Store *store, const Inquiry *inquiry, const json_t *statuses)
{
    g_autoptr(Db) transaction = NULL;
    TRY(db_begin(store->db, &transaction));
    TRY(store_touch_host(transaction, inquiry->host_id, inquiry->credential_hash,
                         inquiry->poll->leaving));
    TRY(record_processes(transaction, inquiry));
    TRY(record_checks(transaction, inquiry));
    if (inquiry->poll->usage)
        TRY(store_set_usage(transaction, inquiry->host_id, inquiry->poll->usage));
    TRY(store_update_runs(transaction, inquiry->host_id, statuses));
    if (inquiry->poll->rule_report) {
        g_autoptr(json_t) targets = rule_report_targets(inquiry->poll->rule_report);
        TRY(store_report_rule_targets(transaction, inquiry->host_id, targets));
    }
    return db_commit(transaction);
}

static void fill_orders(Pb__Orders *orders, const json_t *rows, GPtrArray *owned)
{
    g_autoptr(GPtrArray) runs = g_ptr_array_new();
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        Pb__RunOrder *run = message_new(&pb__run_order__descriptor, owned);
        run->id = (char *)json_get_text(row, "id");
        run->wanted = (char *)json_get_text(row, "wanted");
        run->may_start = json_get_flag(row, "may_start");
        run->keep_ms = json_get_integer(row, "keep_ms");
        run->pid = json_get_integer(row, "pid");
        run->start_ticks = json_get_integer(row, "start_ticks");
        run->starts = json_get_integer(row, "starts");
        run->snapshots = json_get_integer(row, "snapshots");
        run->start_was_last = json_get_flag(row, "start_was_last");
        run->turn_given = json_get_integer(row, "turn_given");
        run->cause = (char *)json_get_text_or(row, "cause", "");
        run->kind = (char *)json_get_text(row, "kind");
        run->options = pairs_from_json(json_object_get(row, "settings"), owned, &run->n_options);
        run->labels = pairs_from_json(json_object_get(row, "labels"), owned, &run->n_labels);
        g_ptr_array_add(runs, run);
    }
    orders->runs = repeated_field(runs, owned, &orders->n_runs);

    g_autofree char *text = json_to_text(rows);
    orders->version = XXH3_64bits(text, strlen(text));
    orders->protocol = PROTOCOL_VERSION;
}

/* The message borrows from *ret_host_labels. */
static Error *add_rules(Dispatch *dispatch, int64_t host_id, Pb__Orders *orders, GPtrArray *owned,
                        json_t **ret_host_labels)
{
    if (!dispatch->rules) /* orders without them would end every agent's rules */
        TRY(store_list_standing_rules(dispatch->store, &dispatch->rules));
    if (json_array_size(dispatch->rules) == 0)
        return NULL;
    TRY(store_host_labels(dispatch->store, host_id, ret_host_labels));
    orders->rule_set = rule_set_message(dispatch->rules, *ret_host_labels, owned);
    g_autofree char *text = json_to_text(dispatch->rules);
    orders->version = XXH3_64bits_withSeed(text, strlen(text), orders->version);
    return NULL;
}

static Error *answer(Dispatch *dispatch, const Inquiry *inquiry, bool always, bool *ret_answered)
{
    g_autoptr(json_t) statuses = statuses_of(inquiry->poll);
    g_autoptr(json_t) rows = NULL;
    TRY(store_list_orders(dispatch->store, inquiry->host_id, statuses, &rows));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        int64_t keep_ms = 0;
        if (json_get_flag(row, "may_start"))
            TRY(store_spool_lifetime(dispatch->store, json_get_text(row, "id"), &keep_ms));
        json_object_set_new(row, "keep_ms", json_integer(keep_ms));
    }
    g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func(g_free);
    Pb__Orders orders = PB__ORDERS__INIT;
    fill_orders(&orders, rows, owned);
    g_autoptr(json_t) host_labels = NULL;
    TRY(add_rules(dispatch, inquiry->host_id, &orders, owned, &host_labels));
    /* A poll with firings has news, so it is never held, and they are heard once. */
    TRY(firings_answer(dispatch->store, inquiry->host_id, inquiry->poll, &orders, owned));
    *ret_answered = always || orders.version != inquiry->poll->orders_version;
    if (*ret_answered)
        channels_answer(dispatch->channels, inquiry, &orders);
    return NULL;
}

static Error *serve(Dispatch *dispatch, Inquiry **inquiry)
{
    const Pb__Poll *poll = (*inquiry)->poll;
    g_hash_table_remove(dispatch->held, &(*inquiry)->host_id);
    g_autoptr(json_t) statuses = statuses_of(poll);
    TRY(record(dispatch->store, *inquiry, statuses));

    bool answered = false;
    TRY(answer(dispatch, *inquiry, poll_has_news(poll), &answered));
    if (!answered) {
        Held held = {g_steal_pointer(inquiry), monotonic_ms() + POLL_HOLD_MS};
        g_hash_table_replace(dispatch->held, &held.inquiry->host_id,
                             g_memdup2(&held, sizeof(held)));
    }
    return NULL;
}

/* Revoking a host, or enrolling it anew, must also cut off a poll that is being held. */
static Error *answer_held(Dispatch *dispatch, const Held *held, bool always, bool *ret_answered)
{
    const Inquiry *inquiry = held->inquiry;
    g_autoptr(Error) error =
        store_check_host(dispatch->store, inquiry->host_id, inquiry->credential_hash);
    if (!error)
        return answer(dispatch, inquiry, always, ret_answered);
    channels_close(dispatch->channels, inquiry);
    *ret_answered = true;
    return NULL;
}

static void release(void *host_id, void *held, void *context)
{
    ((Held *)held)->until_ms = 0;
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

static Error *tick(Dispatch *dispatch)
{
    TRY(refresh_rules(dispatch));
    if (monotonic_ms() - dispatch->healthy_since_ms > RETURN_GRACE_MS)
        TRY(store_expire_runs(dispatch->store));
    TRY(store_tend_firings(dispatch->store));
    g_autoptr(json_t) hosts = NULL;
    TRY(store_advance_runs(dispatch->store, &hosts));
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        int64_t host_id = json_get_integer(json_array_get(hosts, i), "host_id");
        const Held *held = g_hash_table_lookup(dispatch->held, &host_id);
        bool answered = false;
        if (held)
            TRY(answer_held(dispatch, held, false, &answered));
        if (answered)
            g_hash_table_remove(dispatch->held, &host_id);
    }

    GHashTableIter each;
    g_hash_table_iter_init(&each, dispatch->held);
    for (void *held; g_hash_table_iter_next(&each, NULL, &held);) {
        bool answered = false;
        if (monotonic_ms() >= ((Held *)held)->until_ms)
            TRY(answer_held(dispatch, held, true, &answered));
        if (answered)
            g_hash_table_iter_remove(&each);
    }
    return NULL;
}

/* An outage is logged at its start and its end, not twice a second. */
static void note_health(Dispatch *dispatch, Error *error)
{
    if (error && !dispatch->failing)
        log_warn("dispatch is failing, will retry", "error", error->message);
    if (!error && dispatch->failing)
        log_info("dispatch works again");
    if (error)
        dispatch->healthy_since_ms = monotonic_ms();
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

    g_autoptr(Inquiry) inquiry = g_async_queue_try_pop(dispatch->inquiries);
    if (!inquiry)
        return MAX(dispatch->next_tick_ms - monotonic_ms(), 0);
    g_autoptr(Error) error = serve(dispatch, &inquiry);
    if (error) /* the agent asks again over HTTP, and there hears why */
        channels_close(dispatch->channels, inquiry);
    if (error && !dispatch->failing)
        log_warn("poll refused", "host_id", LOG_NUMBER(inquiry->host_id), "error", error->message);
    return 0;
}

static void enqueue(Inquiry *inquiry, void *context)
{
    Dispatch *dispatch = context;
    if (g_async_queue_length(dispatch->inquiries) < MAX_QUEUED_INQUIRIES)
        g_async_queue_push(dispatch->inquiries, inquiry);
    else
        inquiry_free(inquiry);
    loop_wake(dispatch->loop);
}

Error *dispatch_start(Store *store, Address *address, Dispatch **ret)
{
    g_autoptr(Dispatch) dispatch = g_new0(Dispatch, 1);
    dispatch->store = store;
    dispatch->inquiries = g_async_queue_new_full((GDestroyNotify)inquiry_free);
    dispatch->held = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, held_free);
    dispatch->healthy_since_ms = monotonic_ms();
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
    g_async_queue_unref(dispatch->inquiries);
    g_hash_table_unref(dispatch->held);
    json_decref(dispatch->rules);
    g_free(dispatch);
}

Channels *dispatch_channels(Dispatch *dispatch)
{
    return dispatch->channels;
}

void dispatch_wake(Dispatch *dispatch)
{
    atomic_store(&dispatch->woken, true);
    loop_wake(dispatch->loop);
}
