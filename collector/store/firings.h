/*
 * The times that triggers fired. A firing is taken, and yields a capture, or suppressed. A trace is
 * cut by its agent. A heap or dump becomes a run of a job, and so obeys all that pauses.h says;
 * firings that overlap share the job.
 */
#pragma once

#include "collector/store/access.h"

typedef enum { FIRING_ASKS, FIRING_TAKEN, FIRING_SUPPRESSED } FiringState;

/* What an agent says of one. It may say so again, or differently once it has given up asking. */
typedef struct {
    const char *id, *rule;
    int64_t host_id, pid, start_ticks, age_ms;
    const json_t *labels; /* the process's */
    const json_t *cause;  /* {condition, value, message, path, …} */
    FiringState state;
    const char *reason; /* why it was suppressed, or why its capture failed; or NULL */
} FiringReport;

/**
 * Decides on a firing that asks, one at a time over all collectors, and records any. *ret_verdict
 * is {taken, reason, retry_ms}. ERROR_FORBIDDEN when the host had no such rule for that process.
 */
Error *store_record_firing(Store *store, const FiringReport *report, json_t **ret_verdict);

/** Cancels heaps and dumps whose trigger has gone, or whose turn is too long in coming. */
Error *store_tend_firings(Store *store);

/** The latest of either sort, newest first, with what became of each. */
Error *store_list_firings(Store *store, const char *trigger, json_t **ret);

/**
 * Leases a firing whose webhook is due, or gives NULL: its capture has been read, or has failed, or
 * is overdue. It comes with "webhook" and "collector_url".
 */
Error *store_claim_firing_delivery(Store *store, int64_t lease_ms, json_t **ret);

/** `error` is NULL on success. Without `retry_ms` an error is final. */
Error *store_finish_firing_delivery(Store *store, const char *id, const char *error,
                                    int64_t retry_ms);
