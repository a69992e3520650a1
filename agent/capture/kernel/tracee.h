/*
 * One process under the kernel engine: its code, its threads, and the way of its stacks into the
 * file. It finds out by itself when a .NET runtime has started in the process. Not thread-safe.
 */
#pragma once

#include "agent/capture/kernel/code_watch.h"
#include "agent/sampler/unwind.h"
#include "lib/dotnet/universal.h"

typedef struct Tracee Tracee;

/** `kernel` is borrowed, and may be NULL. */
Tracee *tracee_new(pid_t pid, const Image *kernel, WatchSpan span);
void tracee_free(Tracee *tracee);

/** Reads the mappings anew, after a time in which no records told of them. */
void tracee_reload(Tracee *tracee);

/** Parses all its files now, so that no sample holds up the capture for it later. */
void tracee_load_images(Tracee *tracee);

/** For a process that `parent` forked. */
void tracee_inherit(Tracee *tracee, const Tracee *parent);

void tracee_begin(Tracee *tracee, UniversalWriter *file, int64_t time_ns);

/** Adds the command line of a .NET process, as its runtime does in a stream of its own. */
void tracee_add_command_line(Tracee *tracee, int64_t time_ns);

/** Looks the thread up while it is still there. */
void tracee_meet_thread(Tracee *tracee, pid_t tid);

/** Takes, in order of time, the records of mappings, names and exits. */
void tracee_follow(Tracee *tracee, const Record *record);

void tracee_unwind(Tracee *tracee, const Record *sample, Unwound *ret);

/** The file's index for a thread, which the host numbers `tid`. */
uint32_t tracee_thread(Tracee *tracee, pid_t tid);

/** Adds the event, and the names that its stack needs. */
void tracee_add(Tracee *tracee, const UniversalEvent *event, Cursor payload);

/** Call it often. It asks for a rundown when more than `tolerance` of the frames need one. */
void tracee_tend(Tracee *tracee, double tolerance, bool last_chance);

bool tracee_is_managed(const Tracee *tracee);

/** Whether names are on their way. */
bool tracee_is_busy(const Tracee *tracee);

/** Ends its part of the file, with a warning for whatever has no name. */
void tracee_finish(Tracee *tracee, int64_t time_ns);

/* For a ring, in place of tracee_finish; see the namer's functions of these names. */
void tracee_age(Tracee *tracee, int64_t oldest_ns);
void tracee_restate(Tracee *tracee, int64_t time_ns);
void tracee_settle(Tracee *tracee, int64_t time_ns);
void tracee_renew(Tracee *tracee, int64_t time_ns);

int64_t tracee_cost_ns(const Tracee *tracee);
