/* What `capture` says of a job that waits for a condition. */
#pragma once

#include "lib/base/json.h"

bool job_is_armed(const json_t *job);

/** Says what the job waits for, on how many processes, and for how long. */
void armed_announce(const json_t *job);

/** The source of its report: the one capture that a condition fired, if so, or else the job. */
char *armed_source(const json_t *job);

/** Lists what fired each capture, unless the report says that itself. */
void armed_print_firings(const json_t *job);

/** A target whose condition never fired is no failure, unless that is so for all. */
Error *armed_conclude(const json_t *job);
