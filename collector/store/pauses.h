/*
 * The order of runs that stop their target: heaps and dumps. They wait as `queued`, and a run holds
 * up the rest of its job until its capture has been read, because only then is it known to be good.
 * Other jobs wait only until its process runs again, so that a stuck upload cannot block them.
 *
 * A run with conditions is not queued. It asks for a turn each time that one has fired.
 */
#pragma once

#include "collector/store/store.h"

/** SQL: whether a run with conditions has been given its turn, and is not done with it. */
#define HAS_ASKED_TURN "turn_asked <> 0 AND turn_asked = turn_given"

/**
 * Cancels what is left of a job once a run that it began has failed. Then starts what may start:
 * over all jobs, one run for a service and one for a host; or with `parallel`, that many for a
 * service and for the job.
 */
Error *store_advance_pauses(Store *store);

/** The runs of a dry run's job, as {host, pid, active, error, estimate}. */
Error *store_list_estimates(Store *store, int64_t job_id, json_t **ret);

Error *store_remove_dry_run(Store *store, int64_t job_id);
