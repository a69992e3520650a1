/* Resolves a job's selector to the processes that it will capture. */
#pragma once

#include "collector/store/store.h"

enum { MAX_TARGETS = 100000 };

typedef struct {
    const char *selector;
    const char *allowed; /* a second selector that targets must match too, or NULL */
    int64_t max_targets; /* 0 for all */
    const char *kind;    /* with `settings`, decides whether native processes can count */
    const json_t *settings;
} TargetQuery;

/**
 * *ret has at least one {host, pid, start_ticks, labels}, with "error" where the process cannot be
 * captured. When nothing matches, the error says what came closest.
 */
Error *targets_find(Store *store, const TargetQuery *query, json_t *warnings, json_t **ret);

/** For a selector that stands: what targets_find would fail to find is only a warning. */
Error *targets_preview(Store *store, const TargetQuery *query, json_t *warnings);

/** Adds every match to one of the two arrays, in the order of their hosts. None is no error. */
Error *targets_match(Store *store, const TargetQuery *query, json_t *online, json_t *offline);

/** Checks the labels that a job adds: nobody may relabel where a capture came from. NULL passes. */
Error *targets_check_labels(const json_t *extra);

/** Gives each target the labels of its capture. Only with `may_replace` do `extra` beat its own. */
Error *targets_label(const json_t *targets, const char *kind, const json_t *settings,
                     const json_t *extra, bool may_replace);
