#include "collector/control/reports.h"

#include <string.h>

#include "collector/control/rule_messages.h"
#include "collector/store/activity.h"
#include "collector/store/fleet.h"
#include "collector/store/rules.h"
#include "collector/store/runs.h"
#include "lib/wire/messages.h"

enum { MAX_CHECKS = 32, MAX_REASON_CHARS = 2000 };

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

/* Takes `row`. */
static void add_row(json_t *rows, const Inquiry *inquiry, json_t *row)
{
    json_object_set_new(row, "host_id", json_integer(inquiry->host_id));
    json_array_append_new(rows, row);
}

static void add_statuses(json_t *statuses, const Inquiry *inquiry)
{
    for (size_t i = 0; i < inquiry->poll->n_runs; i++) {
        const Pb__RunStatus *run = inquiry->poll->runs[i];
        add_row(statuses, inquiry,
                json_pack("{so so so sI sI so si si si}", "id", json_text(run->id), "state",
                          json_text(run->state), "error", reason_of(run->error), "elapsed_ms",
                          (json_int_t)run->elapsed_ms, "bytes", (json_int_t)run->bytes, "estimate",
                          estimate_of(run->estimate), "obeyed", (int)run->obeyed, "files",
                          (int)run->files, "turn_asked", (int)run->turn_asked));
    }
}

static void add_processes(json_t *changed, json_t *ended, const Inquiry *inquiry)
{
    const Pb__Poll *poll = inquiry->poll;
    for (size_t i = 0; i < poll->n_processes; i++) {
        const Pb__Process *process = poll->processes[i];
        add_row(changed, inquiry,
                json_pack("{si sI sb so so}", "pid", (int)process->pid, "start_ticks",
                          (json_int_t)process->start_ticks, "dotnet", process->dotnet, "labels",
                          pairs_to_labels(process->labels, process->n_labels), "problem",
                          reason_of(process->problem)));
    }
    g_autoptr(json_t) pids = json_array();
    for (size_t i = 0; i < poll->n_ended_pids; i++)
        json_array_append_new(pids, json_integer(poll->ended_pids[i]));
    if (poll->all_processes || poll->n_ended_pids)
        add_row(ended, inquiry, json_pack("{sO*}", "pids", poll->all_processes ? NULL : pids));
}

/* An agent too old to send checks must not keep those of the one that it replaced. */
static void add_checks(json_t *hosts, const Inquiry *inquiry)
{
    const Pb__Poll *poll = inquiry->poll;
    if (!poll->n_checks && !poll->all_processes)
        return;
    json_t *checks = json_array();
    for (size_t i = 0; i < MIN(poll->n_checks, MAX_CHECKS); i++) {
        const Pb__Check *check = poll->checks[i];
        json_array_append_new(checks,
                              json_pack("{so so so so}", "check", reason_of(check->name), "state",
                                        reason_of(check->state), "detail", reason_of(check->detail),
                                        "fix", *check->fix ? reason_of(check->fix) : json_null()));
    }
    add_row(hosts, inquiry, json_pack("{so}", "checks", checks));
}

/* Adds to `trusted` the ids of the hosts whose credentials hold, and whose rows are now ours. */
static Error *touch_hosts(Db *db, Inquiry *const *inquiries, size_t count, GHashTable *trusted)
{
    g_autoptr(json_t) hosts = json_array();
    for (size_t i = 0; i < count; i++)
        add_row(hosts, inquiries[i],
                json_pack("{ss sb}", "hash", inquiries[i]->credential_hash, "leaving",
                          inquiries[i]->poll->leaving));
    g_autoptr(json_t) touched = NULL;
    TRY(store_touch_hosts(db, hosts, &touched));
    for (size_t i = 0; i < json_array_size(touched); i++)
        g_hash_table_add(trusted,
                         GSIZE_TO_POINTER(json_get_integer(json_array_get(touched, i), "id")));
    return NULL;
}

/* Its agent may since have told another collector something newer, which this would undo. */
static bool is_outdated(const Inquiry *inquiry)
{
    return monotonic_ms() > inquiry->abandoned_ms && !inquiry->poll->leaving;
}

Error *reports_record(Store *store, Inquiry *const *inquiries, size_t count)
{
    g_autoptr(Db) transaction = NULL;
    g_autoptr(GHashTable) trusted = g_hash_table_new(NULL, NULL);
    TRY(store_begin_reports(store, count > 1, &transaction));
    TRY(touch_hosts(transaction, inquiries, count, trusted));

    g_autoptr(json_t) changed = json_array();
    g_autoptr(json_t) ended = json_array();
    g_autoptr(json_t) checks = json_array();
    g_autoptr(json_t) usages = json_array();
    g_autoptr(json_t) statuses = json_array();
    g_autoptr(json_t) targets = json_array();
    for (size_t i = 0; i < count; i++) {
        const Inquiry *inquiry = inquiries[i];
        if (is_outdated(inquiry))
            g_hash_table_remove(trusted, GSIZE_TO_POINTER(inquiry->host_id));
        if (!g_hash_table_contains(trusted, GSIZE_TO_POINTER(inquiry->host_id)))
            continue;
        add_processes(changed, ended, inquiry);
        add_checks(checks, inquiry);
        add_statuses(statuses, inquiry);
        if (inquiry->poll->usage)
            add_row(usages, inquiry, usage_to_json(inquiry->poll->usage));
        if (inquiry->poll->rule_report)
            add_row(targets, inquiry,
                    json_pack("{so}", "targets", rule_report_targets(inquiry->poll->rule_report)));
    }
    TRY(store_update_processes(transaction, changed, ended));
    TRY(store_set_checks(transaction, checks));
    TRY(store_set_usage(transaction, usages));
    TRY(store_update_runs(transaction, statuses));
    TRY(store_report_rule_targets(transaction, targets));
    TRY(db_commit(transaction));
    for (size_t i = 0; i < count; i++)
        inquiries[i]->recorded =
            g_hash_table_contains(trusted, GSIZE_TO_POINTER(inquiries[i]->host_id));
    return NULL;
}
