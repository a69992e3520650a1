/*
 * Watches one process for conditions, in a thread and an EventPipe session of its own, so it serves
 * any recorder. Conditions on CPU, memory and exit open no session. Its functions are for one
 * thread, and only lookout_settle and lookout_free wait.
 */
#pragma once

#include "agent/capture/conditions/firing.h"
#include "agent/target/target.h"
#include "lib/spec/provider.h"

typedef struct Lookout Lookout;

/**
 * Begins to set up; see lookout_is_ready. Borrows `conditions` until it is freed, and not `target`.
 * Log files come from policy_get. Fails when a condition cannot be judged for this process, or
 * would change what another capture gets (ERROR_CONFLICT).
 */
Error *lookout_start(const Target *target, const Conditions *conditions, int64_t sustained_ms,
                     Lookout **ret);

/** ERROR_CONFLICT if a session with these providers could not run beside it. NULL is none. */
Error *lookout_admits(const Lookout *lookout, const ProviderList *providers);

/** Whether it sees all that happens from now on. Until then, hold no Turn of the process. */
bool lookout_is_ready(Lookout *lookout);

/** Why it has stopped watching a live process, or NULL. Ask as often as for firings. */
Error *lookout_check(Lookout *lookout);

/**
 * Gives the oldest firing that has not been taken. It keeps the first few and the newest, so take
 * and drop those that come at a bad time. A threshold that stays crossed fires again after each
 * `sustained_ms`. An exit is always kept, and comes last.
 */
bool lookout_take(Lookout *lookout, Firing *ret);

/**
 * The next thing that the user should be told, such as that a condition cannot be judged at
 * present; or NULL. Each comes once. Release it with g_free.
 */
char *lookout_take_warning(Lookout *lookout);

/** For a process that is dying: waits until its last firing can be taken, for some seconds at most.
 */
void lookout_settle(Lookout *lookout);

/** Takes about 100 ms, and 2 s at most unless session_abandon has to wait. Accepts NULL. */
void lookout_free(Lookout *lookout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lookout, lookout_free)
