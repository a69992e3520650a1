#include "collector/control/orders.h"

#include <string.h>
#include <xxhash.h>

#include "collector/control/rule_messages.h"
#include "collector/store/fleet.h"
#include "collector/store/ledger.h"
#include "collector/store/runs.h"
#include "lib/base/units.h"
#include "lib/wire/messages.h"

enum {
    SMALL_FLEET = 100,
    PROGRESS_POLLS_PER_S = 1000,
    MAX_PROGRESS_MS = 5000, /* a stop or an abort waits this long */
    RETURNS_PER_S = 750,
    MAX_RETURN_MS = 15000, /* well within the time after which a silent run is lost */
    UPLOADS_PER_S = 160,
    MAX_UPLOAD_MS = 60000,
};

Pb__Pace orders_pace(int64_t hosts, int64_t runs)
{
    Pb__Pace pace = PB__PACE__INIT;
    if (hosts < SMALL_FLEET)
        return pace;
    pace.progress_ms = MIN(MIN(runs, hosts) * 1000 / PROGRESS_POLLS_PER_S, MAX_PROGRESS_MS);
    pace.return_ms = MIN(hosts * 1000 / RETURNS_PER_S, MAX_RETURN_MS);
    pace.upload_ms = MIN(hosts * 1000 / UPLOADS_PER_S, MAX_UPLOAD_MS);
    return pace;
}

/* How long an agent that reaches no collector may keep the run's capture; 0 for no limit. */
static int64_t spool_lifetime_ms(const Ledger *ledger, const json_t *run)
{
    Candidate capture = {json_object_get(run, "labels"), ledger->now_us,
                         json_get_integer(run, "ttl_ms")};
    Fate fate = retention_fate(&ledger->retention, &capture, NULL);
    /* A file past its own time is still good for a profile, unless a ceiling forbids the file. */
    int64_t end_us = fate.artefact.cause == BY_CEILING ? fate.artefact.at_us : fate.profile.at_us;
    return end_us == FOREVER ? 0 : MAX((end_us - ledger->now_us) / 1000, 1);
}

/* Maps each host's id to an array of its runs. */
static Error *read_runs(Store *store, Inquiry *const *inquiries, size_t count, GHashTable *by_host)
{
    g_autoptr(json_t) hosts = json_array();
    for (size_t i = 0; i < count; i++) {
        const Inquiry *inquiry = inquiries[i];
        json_t *held = json_array();
        for (size_t run = 0; run < inquiry->poll->n_runs; run++)
            json_array_append_new(held, json_text(inquiry->poll->runs[run]->id));
        json_array_append_new(
            hosts, json_pack("{sI so}", "host_id", (json_int_t)inquiry->host_id, "held", held));
        g_hash_table_insert(by_host, GSIZE_TO_POINTER(inquiry->host_id), json_array());
    }
    g_autoptr(json_t) rows = NULL;
    g_autoptr(Ledger) ledger = NULL;
    TRY(store_list_orders(store, hosts, &rows));
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        bool may_start = json_get_flag(row, "may_start");
        if (may_start && !ledger)
            TRY(ledger_peek(store, &ledger));
        json_object_set_new(row, "keep_ms",
                            json_integer(may_start ? spool_lifetime_ms(ledger, row) : 0));
        json_array_append(
            g_hash_table_lookup(by_host, GSIZE_TO_POINTER(json_get_integer(row, "host_id"))), row);
    }
    return NULL;
}

static Error *read_hosts(Store *store, Inquiry *const *inquiries, size_t count, json_t **ret)
{
    g_autoptr(json_t) hosts = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(hosts,
                              json_pack("{sI ss}", "host_id", (json_int_t)inquiries[i]->host_id,
                                        "hash", inquiries[i]->credential_hash));
    return store_check_hosts(store, hosts, ret);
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

static Error *answer(const Bulletin *bulletin, const char *rules_text, const json_t *host_labels,
                     const json_t *runs, Inquiry *inquiry)
{
    g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func(g_free);
    Pb__Pace pace = bulletin->pace;
    Pb__Orders orders = PB__ORDERS__INIT;
    orders.pace = &pace;
    fill_orders(&orders, runs, owned);
    bool has_rules = json_array_size(bulletin->rules) > 0;
    if (has_rules)
        orders.version = XXH3_64bits_withSeed(rules_text, strlen(rules_text), orders.version);
    if (orders.version == inquiry->poll->orders_version && !poll_has_news(inquiry->poll) &&
        monotonic_ms() < inquiry->due_ms)
        return NULL;

    if (has_rules)
        orders.rule_set = rule_set_message(bulletin->rules, host_labels, owned);
    /* A poll with firings has news, so it is never held, and they are heard once. */
    TRY(firings_answer(bulletin->store, inquiry->host_id, inquiry->poll, &orders, owned));
    channels_answer(bulletin->channels, inquiry, &orders);
    inquiry->settled = true;
    return NULL;
}

static void free_runs(void *runs)
{
    json_decref(runs);
}

Error *orders_answer(const Bulletin *bulletin, Inquiry *const *inquiries, size_t count)
{
    g_autoptr(GHashTable) runs = g_hash_table_new_full(NULL, NULL, NULL, free_runs);
    g_autoptr(json_t) hosts = NULL;
    TRY(read_runs(bulletin->store, inquiries, count, runs));
    TRY(read_hosts(bulletin->store, inquiries, count, &hosts));
    g_autofree char *rules_text = json_to_text(bulletin->rules);
    for (size_t i = 0; i < count; i++) {
        Inquiry *inquiry = inquiries[i];
        const json_t *labels = json_object_get(json_array_get(hosts, i), "labels");
        if (!json_is_object(labels)) { /* the agent asks again over HTTP, and there hears why */
            channels_close(bulletin->channels, inquiry);
            inquiry->settled = true;
        } else if (inquiry->recorded) {
            TRY(answer(bulletin, rules_text, labels,
                       g_hash_table_lookup(runs, GSIZE_TO_POINTER(inquiry->host_id)), inquiry));
        }
    }
    return NULL;
}
