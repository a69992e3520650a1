/* The processes of one capture: its target, its family, or all that a host-wide capture meets. */
#pragma once

#include "agent/capture/kernel/tracee.h"
#include "agent/target/family.h"
#include "lib/base/selector.h"

typedef struct Tracees Tracees;

/**
 * Either of `only` and `family`, which are borrowed, narrows down which processes are wanted.
 * `span` is for those that turn up by themselves.
 */
Tracees *tracees_new(const Image *kernel, const Selector *only, Family *family, WatchSpan span);
void tracees_free(Tracees *tracees);

/** Adds a process that stays until the end. */
Tracee *tracees_add(Tracees *tracees, pid_t pid, WatchSpan span);

void tracees_begin(Tracees *tracees, UniversalWriter *file, int64_t time_ns);

/** Looks at a record as it arrives, and tells whether it is of a process that is wanted. */
bool tracees_notice(Tracees *tracees, const Record *record);

/** Takes a record in order of time. Gives its process, or NULL. */
Tracee *tracees_follow(Tracees *tracees, const Record *record);

/** Lets go of the processes that exited well before `time_ns`; see also tracee_tend. */
void tracees_tend(Tracees *tracees, int64_t time_ns, double tolerance, bool last_chance);

bool tracees_any(const Tracees *tracees, bool (*test)(const Tracee *tracee));

void tracees_call(Tracees *tracees, void (*call)(Tracee *tracee, int64_t time_ns), int64_t time_ns);

void tracees_finish(Tracees *tracees, int64_t time_ns);
