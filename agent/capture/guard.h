/*
 * Undoes what a pause sets up, whatever becomes of the agent. What is owed is first written to a
 * note. A second process, `fleetprof-agent guard`, then runs the drain hook, waits until the agent
 * is done or dead, removes the dump and runs the resume hook. If it is killed too, the next agent
 * finds the note. The note's lock also keeps two pauses of one process apart.
 */
#pragma once

#include "agent/target/target.h"

/* The longest that a runtime is waited for while it is paused. */
enum { MAX_PAUSE_MS = 10 * 60 * 1000 };

typedef struct Guard Guard;

/** Waits until no other pause of the process is under way. */
Error *guard_new(const Target *target, Waiter waiter, Guard **ret);

/** Returns once the process is drained. `dump_directory` is to be removed afterwards, or NULL. */
Error *guard_drain(Guard *guard, const char *kind, const char *dump_directory, Waiter waiter);

/** Returns once the process is resumed, and tells whether the hook failed. */
Error *guard_resume(Guard *guard);

/** Resumes, if that is still owed. */
void guard_free(Guard *guard);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Guard, guard_free)

/** Does what the notes of an earlier agent say is owed. */
void guard_recover(void);

/** The second process. */
int guard_main(void);
