/* Standing rules, and agents' reports of them, between the store and the control channel. */
#pragma once

#include "collector/store/store.h"
#include "proto/control.pb-c.h"

/** Borrows the strings of both, and lives as long as `owned`. */
Pb__RuleSet *rule_set_message(const json_t *rules, const json_t *host_labels, GPtrArray *owned);

json_t *rule_report_targets(const Pb__RuleReport *report);

/** Records the poll's firings, and puts a verdict on each into `orders`, which borrows from it. */
Error *firings_answer(Store *store, int64_t host_id, const Pb__Poll *poll, Pb__Orders *orders,
                      GPtrArray *owned);
