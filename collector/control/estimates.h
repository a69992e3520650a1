/* Asks agents what a heap or dump would take, through a hidden job that touches no process. */
#pragma once

#include "collector/control/dispatch.h"
#include "collector/store/jobs.h"

/**
 * Gives each of the job's targets an "estimate" {pause_ms, bytes, stored_bytes}, and the "error"
 * with which its agent would refuse. It waits a few seconds, and warns of agents that stay silent.
 */
Error *estimates_gather(Store *store, Dispatch *dispatch, const NewJob *job, json_t *warnings);
