/*
 * The descendants of a process. One kernel-engine capture samples them all, except those that have
 * moved to a capture of their own. Thread-safe.
 */
#pragma once

#include <sys/types.h>

#include "lib/base/error.h"

typedef struct Family Family;

/** The ancestor is no member. As a subreaper, it keeps orphans in the family. */
Family *family_new(pid_t ancestor);
void family_free(Family *family);

/** Asks /proc, so it is false once the process has gone. */
bool family_contains(const Family *family, pid_t pid);

/** From now on, the process has a capture of its own. */
void family_move_out(Family *family, pid_t pid);

/** When a process with this pid last moved out, on the monotonic clock; or 0. */
int64_t family_moved_out_ns(Family *family, pid_t pid);
