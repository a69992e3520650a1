/* The queue of captures that are still to be read, and what ingest writes into their rows. */
#pragma once

#include "collector/store/store.h"

/** How long a claim holds; whoever works on it renews it. */
enum { INGEST_LEASE_MS = 10000 };

/** *ret is {id, attempts, details, started_at, run_id, sha256}, or NULL when nothing waits. */
Error *store_claim_ingest(Store *store, json_t **ret);
Error *store_renew_ingest(Store *store, const char *id);

/** Counts a failure that may pass, in "failures" of the details. The lease runs on. */
Error *store_count_ingest_failure(Store *store, const char *id);

/** Gives a claim back without counting it as an attempt. */
Error *store_release_ingest(Store *store, const char *id);

#define CAPTURE_DESCRIPTION                                                                        \
    "state text, error text, kind text, labels jsonb, started_at timestamptz, duration_ms "        \
    "bigint,\n"                                                                                    \
    "format text, settings jsonb, quality jsonb, trigger jsonb, data bytea, day integer"

/** Enters the profile's frames. *ret has what its rows will hold, as CAPTURE_DESCRIPTION lists. */
Error *capture_describe(Store *store, const Profile *profile, json_t **ret);

/** Stores the profile, takes the row's kind, labels, times and quality from it, and judges it. */
Error *store_finish_ingest(Store *store, const char *id, const Profile *profile);

/** The capture stays, with the reason, and can still be downloaded. */
Error *store_fail_ingest(Store *store, const char *id, const char *reason);

/** Gives the kind `dump` to a capture that is being ingested. */
Error *store_mark_dump(Store *store, const char *id);

/** Queues the artefact `id` as a heap of the same run as a dump that is being ingested. */
Error *store_add_dump_graph(Store *store, const char *dump_id, const char *id, uint64_t bytes,
                            const char *sha256);

/** Notes in its details, as next_bytes and next_sha256, what is about to replace an artefact. */
Error *store_announce_artefact(Store *store, const char *id, uint64_t bytes, const char *sha256);

/** Describes a replaced artefact: as announced, or else as given. `extension` has its dot. */
Error *store_set_artefact(Store *store, const char *id, uint64_t bytes, const char *sha256,
                          const char *extension);
