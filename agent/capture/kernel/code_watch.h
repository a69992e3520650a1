/*
 * Keeps the methods of one .NET process known: from a rundown at first, and from then on from the
 * runtime's load and unload events. It has a thread of its own, and all captures of the process
 * share it. Safe in any thread.
 */
#pragma once

#include "agent/sampler/methods.h"
#include "agent/target/target.h"

typedef struct CodeWatch CodeWatch;

typedef struct {
    bool from_start;  /* the runtime has compiled nothing yet, so no first rundown is needed */
    bool to_exit;     /* a runtime that exits or crashes lists its methods a last time */
    bool names_only;  /* the capture's files are not kept, and so need no IL maps */
    bool is_standing; /* it may last for days, so only rundowns bring it IL maps */
} WatchSpan;

/** Takes `target`. */
Error *code_watch_acquire(Target *target, WatchSpan span, CodeWatch **ret);
void code_watch_release(CodeWatch *watch);

/** Lives as long as the watch is held. */
Methods *code_watch_methods(const CodeWatch *watch);

/** Asks for a rundown. No event tells of precompiled methods that were first used since the last.
 */
void code_watch_refresh(CodeWatch *watch);

/** Whether the IL maps of new methods come only with the next rundown. */
bool code_watch_defers_maps(const CodeWatch *watch);

/** Whether a rundown is asked for or under way. */
bool code_watch_is_busy(const CodeWatch *watch);

/** Why methods may be missing, or NULL. */
char *code_watch_problem(CodeWatch *watch);

/** The CPU time that it has cost the agent, and by estimate the target. */
int64_t code_watch_cost_ns(const CodeWatch *watch);
