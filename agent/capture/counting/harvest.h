/* Turns what the tracer left in the shared memory into the samples of a profile. */
#pragma once

#include "agent/capture/counting/roster.h"

/** Of rewritten methods, as the roster's kind reads them. */
Error *harvest_counters(const Roster *roster, Profile *profile);

/** Of a launched command's call tree, with the metrics calls and time. */
Error *harvest_tree(const Roster *roster, double ns_per_tick, Profile *profile);
