/*
 * Carries out one standing rule on one process, in a thread of its own, and tries again after any
 * failure until it is stopped, or a trigger has used its count.
 */
#pragma once

#include "agent/daemon/sentry.h"

typedef struct Follower Follower;

/** Copies what it needs. `labels` are the process's and the host's. */
Follower *follower_start(const Pb__Rule *rule, const Process *process, const json_t *labels,
                         Outbox *outbox);

/** The same for a trigger. */
Follower *follower_arm(const Pb__Trigger *trigger, const Process *process, const json_t *labels,
                       SentryPost post);

/** One that has ended already, and only reports `why`. */
Follower *follower_refuse(const Pb__Rule *rule, const Process *process, const json_t *labels,
                          const char *why);

bool follower_was_refused(const Follower *follower);
bool follower_is_armed(const Follower *follower);

/** Leaves a trigger whose process is dying to end by itself, and says whether this is one. */
bool follower_retire(Follower *follower);

/** Has it finish its file and end. Does not block. */
void follower_stop(Follower *follower);
bool follower_has_ended(const Follower *follower);

/** Stops it, and waits for that. */
void follower_free(Follower *follower);

/** Whether its status has changed since this was last asked. */
bool follower_take_news(Follower *follower);

/** In memory that `owned` frees. */
Pb__RuleTarget *follower_report(Follower *follower, GPtrArray *owned);
