/* Artefacts on their way in. An upload's id becomes its capture's, so every step can be repeated.
 */
#pragma once

#include "collector/store/access.h"

typedef struct {
    const char *id;
    const Principal *owner;
    int64_t bytes;
    const char *sha256;
    const char *run; /* for a host: the run or rule that this came from */
    int64_t age_ms;  /* for a host: how long ago it ended */
    const json_t
        *details; /* for an import: {kind, labels, time, ttl_ms, file_name}, all optional */
} NewUpload;

/** So many captures may wait to be read. Continuous ones leave half of the places to others. */
enum { MAX_INGEST_QUEUE = 1000 };

/**
 * Opens or resumes it. *ret is {id, stored, parts, part_bytes}. ERROR_UNAVAILABLE while the ingest
 * queue is full.
 */
Error *store_open_upload(Store *store, const NewUpload *upload, json_t **ret);

/** Parts come in order; one that has arrived already may come again. */
Error *store_add_part(Store *store, const char *id, const Principal *owner, int64_t number,
                      GBytes *part);

/** Makes file and row durable, and queues the capture for ingest. */
Error *store_complete_upload(Store *store, const char *id, const Principal *owner, bool *ret_fresh);

/** Removes uploads that nobody has continued for a day. */
Error *store_drop_stale_uploads(Store *store);

/** How rows name their uploader. */
char *upload_owner_key(const Principal *owner);

/** Whether the id is or was a capture's. ERROR_FORBIDDEN when that is another owner's. */
Error *upload_is_stored(Store *store, const char *id, const char *owner, bool *ret);
