/* The regressions that watches found, and the queue of those still to be posted to a webhook. */
#pragma once

#include "collector/store/store.h"

/**
 * `finding` has the columns from schedule to warnings, and label_sets. It is recorded unless the
 * open findings of the same comparison name all its methods already. *ret_id is the finding that
 * stands for it.
 */
Error *store_record_finding(Db *transaction, const json_t *finding, int64_t *ret_id);

/** Counts a pass of the comparison; enough in a row clear its findings. */
Error *store_record_pass(Db *transaction, const char *schedule, const char *comparison);

/** Newest first. `schedule` and `since` may be NULL. */
Error *store_list_findings(Store *store, const char *schedule, const char *since, const Page *page,
                           json_t **ret);

/**
 * Counts an attempt, and hides the finding from other collectors for `lease_ms`. *ret is the
 * finding with "attempts" and the schedule's present "webhook", which may be null; or NULL when
 * none is due.
 */
Error *store_claim_delivery(Store *store, int64_t lease_ms, json_t **ret);

/** `error` is NULL for a success. After a failure, `retry_ms` is 0 to give up. */
Error *store_finish_delivery(Store *store, const char *id, const char *error, int64_t retry_ms);

/* Its statement, for any table of things to post. It takes the id, error, time and `retry_ms`. */
#define FINISH_DELIVERY(table)                                                                     \
    "UPDATE " table "\n"                                                                           \
    "   SET delivery_error = $2,\n"                                                                \
    "       attempt_at = $3::timestamptz + $4::integer * interval '1 ms',\n"                       \
    "       delivery = CASE WHEN $2::text IS NULL THEN 'delivered'\n"                              \
    "                       WHEN $4 > 0 THEN 'pending' ELSE 'failed' END\n"                        \
    " WHERE id = $1 AND delivery = 'pending'"
