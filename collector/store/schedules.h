/*
 * Schedules and the log of their runs. Whoever advances a schedule holds its row locked in a
 * transaction, so each time is served once, however many collectors there are and wherever one
 * dies.
 */
#pragma once

#include "collector/store/store.h"

enum { KEPT_SCHEDULE_RUNS = 100 };

/**
 * `schedule` has the columns from name to set_at, and due_at. One that exists keeps its runs and
 * its pause, and its next time too unless the timing changes.
 */
Error *store_set_schedule(Store *store, const json_t *schedule);

/* These give the webhook whole. */
Error *store_list_schedules(Store *store, const Page *page, json_t **ret);

/** With "runs", newest first, and the watch's latest "verdicts". */
Error *store_get_schedule(Store *store, const char *name, json_t **ret);

/* *ret_job_id is the job that the schedule has under way, or 0. An earlier pause keeps its reason.
 */
Error *store_pause_schedule(Db *db, const char *name, const char *reason, int64_t *ret_job_id);
Error *store_remove_schedule(Store *store, const char *name, int64_t *ret_job_id);

/** Changes nothing unless the schedule is paused. */
Error *store_resume_schedule(Store *store, const char *name, int64_t due_us);

/** The {name} of each schedule that is due, or whose job has ended. */
Error *store_list_ripe_schedules(Store *store, int64_t now_us, json_t **ret);

/** The row, with "running_job" where there is one; NULL when it is gone or another holds it. */
Error *store_lock_schedule(Db *transaction, const char *name, json_t **ret);

typedef struct {
    int64_t due_us, started_us;
    const char *state;
    int64_t job_id; /* or 0 */
    size_t matched, targets, done, failed;
    const json_t *offline;    /* host names */
    const char *note, *error; /* or NULL */
} ScheduleRun;

/** Also drops the runs that are too old to keep. */
Error *store_add_schedule_run(Db *transaction, int64_t schedule_id, const ScheduleRun *run);

/** Gives the running run the state, done, failed and error of `run`. */
Error *store_end_schedule_run(Db *transaction, int64_t schedule_id, const ScheduleRun *run);

/** How many of the schedule's readable captures began since then. */
Error *store_count_schedule_captures(Db *db, const char *name, int64_t since_us, size_t *ret);

/** Counts a time that came due against the running run. */
Error *store_skip_schedule_run(Db *transaction, int64_t schedule_id);

typedef struct {
    int64_t due_us, failures, rotation;
} ScheduleProgress;

Error *store_advance_schedule(Db *transaction, int64_t schedule_id,
                              const ScheduleProgress *progress);
