/* An agent uploads a heap snapshot as the runtime's events. What is kept is the .gcdump of them. */
#pragma once

#include "collector/store/store.h"

/**
 * Opens the artefact of a heap, given its row from store_claim_ingest. If it is such a trace, it is
 * replaced first, and the row made to describe the new file. Harmless to repeat, also after a
 * crash.
 */
Error *conversion_open_gcdump(Store *store, const json_t *row, Tick tick, int *ret_fd);

/** Mends the row of a capture that is given up: an earlier attempt may have replaced its file. */
Error *conversion_describe(Store *store, const char *id, Tick tick);
