/* Sweeps the store, and drops stale uploads, every few seconds. */
#pragma once

#include "collector/store/store.h"

typedef struct Housekeeping Housekeeping;

Housekeeping *housekeeping_start(Store *store);

/** Waits for the batch that is running. */
void housekeeping_stop(Housekeeping *housekeeping);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Housekeeping, housekeeping_stop)
