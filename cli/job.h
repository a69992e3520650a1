/* What `capture` and the `job` commands share. */
#pragma once

#include "cli/connection.h"

extern const Table job_targets_table;

size_t job_count_in_state(const json_t *job, const char *state);

/**
 * Shows progress until the job is over, and replaces *job with its last state. The first Ctrl-C
 * stops the job, keeping its data; the second only stops the waiting.
 */
Error *job_follow(HttpClient *client, json_t **job);

/** The request for the arguments KIND SELECTOR, with the capture's options, labels and limits. */
Error *job_describe(const Options *options, size_t kind_argument, json_t **ret);
