/*
 * Jobs, and their runs: one for each target. A run goes
 *
 *     queued → pending → starting → recording → finishing → uploading → uploaded
 *
 * or ends as failed, cancelled (stopped before it began), aborted, expired (no agent took it) or
 * lost (its agent fell silent). The last two are only guesses, which the agent's word overrules.
 * A manual run is waiting before and between its recordings, and yields a capture for each. So
 * is one with conditions, which ends as unfired if it never had a reason to record.
 */
#pragma once

#include "collector/store/access.h"

/** SQL: whether the job's runs stay attached, and yield any number of captures. */
#define JOB_STANDS_BY "settings ?| '{manual,ring,stop-on,start-on}'"

typedef struct {
    const char *kind, *selector;
    const json_t *settings;
    int64_t parallel; /* 0 for all at once; but see pauses.h */
    /* {host, pid, start_ticks, labels}, "error" if one cannot run, "delay_ms" to hold it back */
    const json_t *targets;
    const Principal *creator; /* with the id 0 when it is no token */
    int64_t ttl_ms;           /* of its captures; 0 leaves them to the rules */
    bool dry_run; /* its runs only report an estimate, and end as planned; it is not listed */
} NewJob;

Error *job_id_parse(const char *text, int64_t *ret_id);

Error *store_create_job(Db *db, const NewJob *job, int64_t *ret_id);

/**
 * The job, with an entry in "captures" for each target. A manual job has one for each capture too,
 * and counts its "targets_behind" its commands and its "captures_under_way".
 */
Error *store_get_job(Store *store, int64_t id, json_t **ret);

/** Newest first. */
Error *store_list_jobs(Store *store, const Page *page, json_t **ret);

typedef struct {
    int64_t job_id;   /* 0 for every job */
    int64_t token_id; /* 0 for anyone's */
    bool abort;
} JobEnding;

/** *ret_ids lists the jobs that were still running. */
Error *store_end_jobs(Store *store, const JobEnding *ending, json_t **ret_ids);

/** Gives a manual job a start, or else a snapshot. A `token_id` of 0 may drive anyone's. */
Error *store_command_job(Store *store, int64_t id, int64_t token_id, bool start);
