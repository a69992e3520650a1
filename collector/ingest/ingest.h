/* Turns uploaded artefacts into compact profiles, working through the queue in PostgreSQL. */
#pragma once

#include "collector/store/arrivals.h"

/** The one warning that a stored profile can have and its artefact cannot. */
#define ENDED_IN_THE_FUTURE                                                                        \
    "by its own times the capture ended in the future, so it counts as ending when it arrived; "   \
    "check its host's clock"

typedef struct Ingest Ingest;

Ingest *ingest_start(Store *store);

/** Stores a profile that needs no reading, past the queue. `details` are as for an upload. */
Error *ingest_continuous(Ingest *ingest, const Arrival *arrival, json_t *details);

/** Says that there is work, which would otherwise be found within a second. */
void ingest_wake(Ingest *ingest);

/** Hands unfinished work back to the queue. */
void ingest_stop(Ingest *ingest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ingest, ingest_stop)
