/*
 * The CPU and memory use of this host and its processes. Readings travel with polls that are sent
 * anyway. Not thread-safe.
 */
#pragma once

#include "agent/daemon/inventory.h"

typedef struct Usage Usage;

Usage *usage_new(void);
void usage_free(Usage *usage);

/** Puts a new reading into the poll, unless the last one is recent. */
void usage_report(Usage *usage, Inventory *inventory, Pb__Poll *poll, GPtrArray *owned);

/** CPU use takes two readings, and the agent's second is worth a poll of its own. */
bool usage_has_news(const Usage *usage);
