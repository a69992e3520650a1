/*
 * Carries out one standing rule on one process, in a thread of its own, and tries again after any
 * failure until it is stopped.
 */
#pragma once

#include "agent/daemon/outbox.h"
#include "agent/target/process.h"
#include "proto/control.pb-c.h"

typedef struct Follower Follower;

/** Copies what it needs. `labels` are the process's and the host's. */
Follower *follower_start(const Pb__Rule *rule, const Process *process, const json_t *labels,
                         Outbox *outbox);

/** One that has ended already, and only reports `why`. */
Follower *follower_refuse(const Pb__Rule *rule, const Process *process, const json_t *labels,
                          const char *why);

/** Has it finish its file and end. Does not block. */
void follower_stop(Follower *follower);
bool follower_has_ended(const Follower *follower);

/** Stops it, and waits for that. */
void follower_free(Follower *follower);

/** Whether its status has changed since this was last asked. */
bool follower_take_news(Follower *follower);

/** In memory that `owned` frees. */
Pb__RuleTarget *follower_report(Follower *follower, GPtrArray *owned);
