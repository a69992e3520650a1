/* An agent uploads a heap snapshot as the runtime's events. What is kept is the .gcdump of them. */
#pragma once

#include "collector/ingest/worker.h"
#include "collector/store/store.h"

/**
 * Replaces the capture's artefact if it is such a trace, and makes its row describe the file.
 * Harmless to repeat, also after a crash. On failure the trace stays.
 */
Error *conversion_make_gcdump(Store *store, const char *id, WorkerTick tick, void *context);

/** Only the latter, for a capture that is given up: an earlier attempt may have replaced its file.
 */
Error *conversion_describe(Store *store, const char *id, WorkerTick tick, void *context);
