/* Stored captures: their rows and their compact profiles. */
#pragma once

#include "collector/store/store.h"
#include "lib/base/selector.h"

/* A row keeps only what differs from this. */
#define BLANK_QUALITY                                                                              \
    "{\"complete\": true, \"samples\": 0, \"events\": 0, \"lost_events\": 0, \"cut_stacks\": 0, "  \
    "\"frames\": 0, \"unnamed_frames\": 0, \"sampled_cpu_ns\": 0, \"kernel_cpu_ns\": 0}"

typedef struct {
    const Selector *selector;
    const char *since, *until; /* RFC 3339, or NULL; they bound the start */
    int64_t job_id;            /* or 0 */
} CaptureQuery;

/** Newest first. Nothing here shows a capture that has expired. */
Error *store_list_captures(Store *store, const CaptureQuery *query, const Page *page, json_t **ret);

/** The same with only what a view needs of each row. The rows share values: change none. */
Error *store_select_captures(Store *store, const CaptureQuery *query, const Page *page,
                             json_t **ret);

/** The cursor of the page that follows `row`. */
char *capture_cursor(const json_t *row);

/** ERROR_NOT_FOUND says when and why it expired, while that is known. */
Error *store_get_capture(Store *store, const char *id, json_t **ret);

/** The same at the time `now`, perhaps in a transaction. */
Error *capture_find(Db *db, const char *id, const char *now, json_t **ret);

/** Such a capture loses its artefact as it is ingested. */
bool capture_is_continuous(const json_t *row);

/* These fail for a row that is still being ingested, and for one whose artefact has expired. */
Error *capture_check_ingested(const json_t *row);
Error *capture_check_artefact(const json_t *row);

/** An empty note removes it. */
Error *store_set_note(Store *store, const char *id, const char *note);

/** Maps each of `ids`, an array of strings, to its compact profile. */
Error *store_read_profiles(Store *store, const json_t *ids, GHashTable **ret);

/** An object whose keys are those of `ids` that still have an artefact. */
Error *store_find_artefacts(Store *store, const json_t *ids, json_t **ret);
