/*
 * What a report has to say. A finding is {kind, name, title, detail, stack[], commands[]}, and its
 * kind is "regression", "improvement", "outlier" or "hot".
 */
#pragma once

#include "lib/views/analysis.h"

typedef struct {
    json_t *list;
    const Options *options; /* those that the commands repeat */
    const char *source;     /* as reproduce_source gives it */
} Findings;

/** From the report of `diff`; `sources` are its two arguments. */
void findings_add_changes(const Findings *findings, const json_t *diff, const char *sources);

/** From the report of `outliers`. */
void findings_add_outliers(const Findings *findings, const json_t *outliers);

/** The methods with most cost of their own. `report` gives the unit. */
void findings_add_hot(const Findings *findings, const Analysis *analysis, const CallTree *tree,
                      const json_t *report);
