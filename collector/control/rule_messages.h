/* Standing rules, and agents' reports of them, between the store and the control channel. */
#pragma once

#include "lib/base/json.h"
#include "proto/control.pb-c.h"

/** Borrows the strings of both, and lives as long as `owned`. */
Pb__RuleSet *rule_set_message(const json_t *rules, const json_t *host_labels, GPtrArray *owned);

json_t *rule_report_targets(const Pb__RuleReport *report);
