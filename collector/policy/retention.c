#include "collector/policy/retention.h"

#include "collector/store/access.h"
#include "collector/store/erasure.h"
#include "collector/store/symbols.h"

static Error *reclaim(Store *store, Sweep *sweep, json_t *done, bool *more)
{
    /* Jobs and files must be looked at one by one, so a pass takes only its turn of them. */
    bool more_jobs = false;
    if (sweep->shard == 0)
        TRY(store_reclaim_jobs(store, done, &more_jobs));
    *more |= more_jobs;
    for (unsigned i = 0; !more_jobs && i < (sweep->thorough ? ARTEFACT_SHARDS : 1); i++) {
        unsigned shard = sweep->shard;
        sweep->shard = (shard + 1) % ARTEFACT_SHARDS;
        TRY(store_reclaim_orphans(store, shard, done));
    }
    sweep->thorough &= more_jobs;
    return store_reclaim_frames(store, done, more);
}

Error *retention_sweep(Store *store, Sweep *sweep, const char *actor, json_t *done, bool *more)
{
    TRY(store_erase_expired(store, actor, done, more));
    g_autoptr(Error) stuck = store_remove_doomed(store, more);

    g_autoptr(json_t) reclaimed = json_object();
    g_autoptr(Error) error =
        reclaim(store, sweep, reclaimed, more) ?: store_sweep_symbols(store, actor, more);
    if (counts_add(done, reclaimed))
        TRY(store_audit(store, &(AuditEntry){actor, NULL, "retention.sweep", "unused", reclaimed}));
    return stuck ? g_steal_pointer(&stuck) : g_steal_pointer(&error);
}

Error *retention_run(Store *store, const char *actor, json_t **ret)
{
    g_autoptr(json_t) done = json_object();
    Sweep sweep = {.thorough = true};
    for (bool more = true; more;) {
        more = false;
        TRY(retention_sweep(store, &sweep, actor, done, &more));
    }
    *ret = g_steal_pointer(&done);
    return NULL;
}
