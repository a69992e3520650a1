/* The queue of runs whose schedule's watch has not judged them yet, and what a watch reads. */
#pragma once

#include "collector/store/store.h"

enum {
    RECENT_RUNS = 10,            /* with captures: what a watch takes for the present */
    MAX_WATCHED_CAPTURES = 1000, /* on one side of a comparison */
    MAX_VERSION_CAPTURES = 20000 /* how far back versions are looked for */
};

/**
 * Locks the newest run of some schedule that awaits its watch; older ones are passed over. *ret is
 * {id, schedule, kind, watch, criteria, recent_jobs}, or NULL.
 */
Error *store_claim_watch(Db *transaction, json_t **ret);

Error *store_finish_watch(Db *transaction, const json_t *claim, const json_t *verdicts);

/** {since, until} around the captures of the recent runs; both null if none is left. */
Error *store_find_recent_range(Store *store, const json_t *claim, json_t **ret);

/**
 * {service, version, first_seen, since, until, recent} for each pair of labels among the schedule's
 * captures, by service. "recent" tells whether a recent run saw it.
 */
Error *store_list_versions(Store *store, const json_t *claim, json_t **ret);
