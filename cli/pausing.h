/* What `capture`, `record` and `schedule set` do besides for kinds that stop their targets. */
#pragma once

#include "cli/connection.h"

/** --yes. */
extern const OptionSpec pausing_options[];

/**
 * When the job that job_describe gave would pause several processes, shows the estimates and asks,
 * or needs --yes. `outlook` ends the sentence "This would pause 3 processes".
 */
Error *pausing_confirm(const Invocation *invocation, const json_t *job, const char *outlook);

/** The same for a trigger, which may pause any later match too, and so always asks. */
Error *pausing_confirm_standing(const Invocation *invocation, const json_t *job);

/** Prints a dry run's job, with its estimates. */
void pausing_print_plan(const Invocation *invocation, const json_t *plan);

/** Says how to open the dumps of a finished job. */
void pausing_explain_dumps(const json_t *job);
