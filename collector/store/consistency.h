/* Whether the database and the artefact store agree. Safe while collectors run. */
#pragma once

#include "collector/store/store.h"

/** Of `files`, as artefacts_list gives them, those that no row refers to, as rows of {id}. */
Error *store_find_orphans(Store *store, const json_t *files, json_t **ret);

typedef struct {
    bool hashes; /* reads every artefact */
    bool repair; /* removes orphans, and marks missing artefacts as lost */
} Inspection;

/**
 * *ret is {artefacts, bytes, problems: [{id, problem, detail, repaired}]}. A problem is "missing",
 * "damaged" or "orphan". A damaged file stays, because most of it may still be of use.
 */
Error *store_inspect(Store *store, Inspection inspection, json_t **ret);
