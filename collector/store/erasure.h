/*
 * The steps of a sweep. Each does one batch, adds what it did to the counts in `done`, and sets
 * *more when it should run again. Rows go before their files, and a queue remembers those, so a
 * sweep may be cut short anywhere or run in several collectors at once.
 */
#pragma once

#include "collector/store/store.h"

/** Takes expired captures, artefacts and copies out of the database, and audits that as `actor`. */
Error *store_erase_expired(Store *store, const char *actor, json_t *done, bool *more);

/** Removes the files that store_erase_expired left behind. */
Error *store_remove_doomed(Store *store, bool *more);

/** Removes frames that no profile can refer to. */
Error *store_reclaim_frames(Store *store, json_t *done, bool *more);

/** Removes old jobs that are over and have no capture left. */
Error *store_reclaim_jobs(Store *store, json_t *done, bool *more);

/** Removes old files that no row refers to from one of the ARTEFACT_SHARDS. */
Error *store_reclaim_orphans(Store *store, unsigned shard, json_t *done);

/** What store_erase_expired would count now. */
Error *store_count_expired(Store *store, json_t **ret);

/** Adds each of `counts` to `done`, and returns whether any is above 0. */
bool counts_add(json_t *done, const json_t *counts);
