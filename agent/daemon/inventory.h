/*
 * Tells the collector what runs on this host: everything once, then only what changes. Safe in any
 * thread.
 */
#pragma once

#include "lib/base/error.h"
#include "proto/control.pb-c.h"

typedef struct Inventory Inventory;

Inventory *inventory_new(void);
void inventory_free(Inventory *inventory);

/** The next report has every process, as a new channel needs. */
void inventory_reset(Inventory *inventory);

/** Scans if it is time to, and says whether there is anything to report. */
bool inventory_has_news(Inventory *inventory);

typedef void ProcessesVisitor(void *context, const GPtrArray *processes);

/** Scans if it is time to, and shows every Process. The visitor must not call the inventory. */
void inventory_visit(Inventory *inventory, ProcessesVisitor *visit, void *context);

/** Puts the changes into the poll and counts them as delivered. Good until the next report. */
void inventory_report(Inventory *inventory, Pb__Poll *poll, GPtrArray *owned);
