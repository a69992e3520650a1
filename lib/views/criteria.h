/* What the views that give verdicts share: their options, and a verdict's part of a row. */
#pragma once

#include "lib/profile/verdict.h"
#include "lib/views/analysis.h"

/** The fewest hosts among which one can be an outlier. */
enum { MIN_PEERS = 4 };

/** The value of the label `by`; without `by` the host, or else the file. May be NULL. */
const char *peer_name(const json_t *labels, const char *by);

/** --threshold, --min and --significance. */
extern const OptionSpec criteria_options[];

/** Checks the options before anything is read. Leaves `min_cost`, which depends on the unit. */
Error *criteria_read(const Options *options, Criteria *ret);

/** Sets `min_cost` once the analysis has read its sources, and "criteria" in the report. */
Error *criteria_settle(Criteria *criteria, const Analysis *analysis, const Options *options,
                       json_t *report);

/** Sets "change_percent" and "p", and for a regression or improvement "stack", root first. */
void judgement_fill_row(const Judgement *judgement, const CallTree *tree, json_t *row);
