/* Drives the jobs that `capture --manual` begins. */
#pragma once

#include "cli/connection.h"

extern const Command manual_commands[];

bool job_is_manual(const json_t *job);
bool job_has_ring(const json_t *job);

/** Waits until a new manual job has attached, and says how to go on. */
Error *manual_attach(Invocation *invocation, HttpClient *client, json_t **job);

/** Waits until a manual job that was told to stop has stored all that it recorded. */
Error *manual_await_end(const Invocation *invocation, json_t **job);

/** Replaces *job once each of its targets is attached, or armed, or has failed. */
Error *manual_await_attached(HttpClient *client, json_t **job);
