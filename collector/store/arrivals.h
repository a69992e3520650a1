/*
 * Continuous profiles that come without an artefact. Those that arrive together share one
 * transaction, and so one turn at the ledger and one flush. Safe in any thread.
 */
#pragma once

#include "collector/store/access.h"

typedef struct Arrivals Arrivals;

Arrivals *arrivals_new(Store *store);
void arrivals_free(Arrivals *arrivals);

typedef struct {
    const char *id, *rule;
    const Principal *host;
    GBytes *sent; /* whose size and hash the row records */
    Profile *profile;
} Arrival;

/**
 * Returns once it is durable and judged; harmless to repeat. ERROR_NOT_FOUND when an upload of a
 * file has begun under that id.
 */
Error *arrivals_store(Arrivals *arrivals, const Arrival *arrival);
