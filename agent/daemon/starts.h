/*
 * The runs that this host has started. They are on disk, because a collector that has not heard of
 * a start orders the run again, also from the next agent. Safe in any thread.
 */
#pragma once

#include <stdbool.h>

#include "lib/base/error.h"

typedef struct Starts Starts;

/** Reads what an earlier agent left in `directory`. */
Starts *starts_open(const char *directory);
void starts_free(Starts *starts);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Starts, starts_free)

/** Durable once it returns. Fails if the run has started before, or if it cannot save. */
Error *starts_claim(Starts *starts, const char *run);
