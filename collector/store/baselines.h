/* Named, frozen sets of profiles. Each has copies of its own, which only a ceiling expires. */
#pragma once

#include "collector/store/ledger.h"

typedef struct {
    const char *name, *source, *creator;
    const json_t *captures; /* rows with "id", and with "part" where they are another baseline's */
    bool replace;
} NewBaseline;

/** Without `replace`, a baseline of that name with other captures is ERROR_CONFLICT. */
Error *store_set_baseline(Store *store, const NewBaseline *baseline, json_t **ret);

/** As a row of the list, with "sha256": that of the artefact behind each of its profiles. */
Error *store_get_baseline(Store *store, const char *name, json_t **ret);

Error *store_list_baselines(Store *store, const Page *page, json_t **ret);

/** Answers as ledger_close does. */
Error *store_remove_baseline(Store *store, const char *name, Consent consent, json_t **ret);

/**
 * *ret has a row like a capture's for each profile, oldest first, with "part" for
 * store_read_parts. It warns when a ceiling has expired some, and fails when that was all.
 */
Error *store_find_baseline(Store *store, const char *name, json_t *warnings, json_t **ret);

/** Maps the id of each capture to its compact profile; `parts` is an array of strings. */
Error *store_read_parts(Store *store, const json_t *parts, GHashTable **ret);
