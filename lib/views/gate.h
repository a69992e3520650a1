/*
 * Gathers the evidence for a diff while its sources are read, and says whether it is enough.
 *
 * The unit of evidence is the host where a side has several, else the process run. Captures of one
 * process share its compiled code and its luck, so they are never independent.
 */
#pragma once

#include "lib/views/criteria.h"

#define GATE_PASSED "passed"
#define GATE_REGRESSED "regressed"
#define GATE_INCONCLUSIVE "inconclusive"

/* Three against three, or one against five: four degrees of freedom. */
enum { MIN_UNITS = 6 };

/* Zeroed memory is an empty one. */
typedef struct {
    Evidence evidence;
    Sides sides; /* after gate_arrange */

    /* Private. */
    json_t *runs[2], *hosts[2]; /* by side: a name to its run, and a host to its first */
    GArray *placements;         /* by run, with hosts as units */
} Gate;

/** Tells one process from another; NULL for a capture that is a run of its own, as any file is. */
char *gate_process_of(const Origin *origin);

/** A TreeWatcher whose context is the gate. */
Error *gate_watch(CallTree *tree, void *context);

/** Fills `sides`, and describes each in the report's "base" and "test". */
void gate_arrange(Gate *gate, json_t *report);

/** Why no verdict can be given, or NULL. */
char *gate_lacks_for_verdicts(const Gate *gate, Criteria criteria);

/** Why finding no regression would prove nothing, or NULL. */
char *gate_lacks_for_passing(const Gate *gate, Criteria criteria);

/** Sets "outcome", "regressions", and the "reason" why there is no pass, which may be NULL. */
void gate_conclude(json_t *report, uint32_t regressions, const char *reason);

void gate_clear(Gate *gate);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Gate, gate_clear)
