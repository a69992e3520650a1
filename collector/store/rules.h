/* Standing rules, which agents carry out by themselves: of continuous schedules and triggers. */
#pragma once

#include "collector/store/access.h"

/** `rule` has kind, selector, settings, labels and budget_ppm, and a trigger's its tally. Equal
 * rules share an id. */
Error *store_add_rule(Store *store, const json_t *rule, char **ret_id);

/** The rules in force, each with the "keep_ms" that retention allows its captures in a spool. */
Error *store_list_standing_rules(Store *store, json_t **ret);

/** Replaces the last report of each {host_id, targets}; those have the members of RuleTarget. */
Error *store_report_rule_targets(Db *db, const json_t *hosts);

/** What agents last said of the processes that the schedule's rule matches. */
Error *store_list_rule_targets(Store *store, const char *schedule, json_t **ret);

/** Online agents without the ability would silently not do `task`. */
Error *store_warn_of_old_agents(Store *store, const char *ability, const char *task,
                                json_t *warnings);

/**
 * Adds to an upload's `details` the kind and labels of a rule's capture of the process that has
 * `labels`, and "continuous" or "triggered". The host's own labels win, and the rule must match.
 */
Error *store_describe_rule_capture(Store *store, const char *rule, int64_t host_id,
                                   const json_t *labels, json_t *details);
