#include "collector/control/estimates.h"

#include <inttypes.h>

#include "collector/store/pauses.h"
#include "lib/base/units.h"

enum { PATIENCE_MS = 10000, POLL_US = 50000 };

static size_t count_silent(const json_t *rows)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        count += json_get_flag(json_array_get(rows, i), "active");
    return count;
}

static Error *await_answers(Store *store, int64_t job_id, json_t **ret)
{
    for (int64_t until_ms = monotonic_ms() + PATIENCE_MS;; g_usleep(POLL_US)) {
        g_autoptr(json_t) rows = NULL;
        TRY(store_list_estimates(store, job_id, &rows));
        if (count_silent(rows) == 0 || monotonic_ms() > until_ms) {
            *ret = g_steal_pointer(&rows);
            return NULL;
        }
    }
}

static char *key_of(const json_t *target)
{
    return g_strdup_printf("%" PRId64 " %s", json_get_integer(target, "pid"),
                           json_get_text(target, "host"));
}

static void hand_out(const json_t *rows, const json_t *targets)
{
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    size_t index;
    json_t *each;
    json_array_foreach (rows, index, each)
        g_hash_table_insert(by_key, key_of(each), each);
    json_array_foreach (targets, index, each) {
        g_autofree char *key = key_of(each);
        const json_t *row = g_hash_table_lookup(by_key, key);
        json_object_set(each, "error", json_object_get(row, "error"));
        json_object_set(each, "estimate", json_object_get(row, "estimate"));
    }
}

Error *estimates_gather(Store *store, Dispatch *dispatch, const NewJob *job, json_t *warnings)
{
    /* As an option, so that an agent which does not know it refuses, and pauses nothing. */
    g_autoptr(json_t) settings = json_copy((json_t *)job->settings);
    json_object_set_new(settings, "dry-run", json_string("true"));
    NewJob question = {
        job->kind,      job->selector, settings, .targets = job->targets, .creator = job->creator,
        .dry_run = true};
    int64_t id = 0;
    TRY(store_create_job(store->db, &question, &id));
    dispatch_wake(dispatch);

    g_autoptr(json_t) rows = NULL;
    Error *error = await_answers(store, id, &rows);
    log_failure("could not remove a dry run", store_remove_dry_run(store, id));
    TRY(error);
    hand_out(rows, job->targets);
    if (count_silent(rows) > 0)
        json_append_once(warnings, "there is no estimate for %zu of them: no answer within %ds",
                         count_silent(rows), PATIENCE_MS / 1000);
    return NULL;
}
