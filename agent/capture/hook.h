/* Runs a shell command from the host's config. The end of its output goes to our stderr. */
#pragma once

#include "lib/base/json.h"

/** Fails when the shell cannot parse it. Runs nothing. */
Error *hook_check(const char *command);

/**
 * Each of `labels` becomes a variable such as FLEETPROF_SERVICE, and never part of the command.
 * After `timeout_ms` the command is killed, with all that it started.
 */
Error *hook_run(const char *command, const json_t *labels, int64_t timeout_ms);
