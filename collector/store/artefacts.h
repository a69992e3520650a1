/*
 * Artefact files in a directory: partial/ID while they arrive, then ab/ID. Ids are hexadecimal, so
 * no name that a client chose becomes a path. Safe in any thread, and among collectors.
 */
#pragma once

#include "lib/base/json.h"

typedef struct Artefacts Artefacts;

Error *artefacts_open(const char *location, Artefacts **ret);
void artefacts_free(Artefacts *artefacts);

/**
 * Marks the directory as this deployment's, unless it is another's already. In that case
 * artefacts_list finds nothing, so that a wrong database cannot make orphans of all its files.
 */
Error *artefacts_claim(Artefacts *artefacts, const char *deployment);

/** Durable once it returns. */
Error *artefacts_write_part(Artefacts *artefacts, const char *id, uint64_t offset, const void *data,
                            size_t size);

/** Verifies and publishes the parts; ERROR_BAD_DATA when they differ. Harmless to repeat. */
Error *artefacts_commit(Artefacts *artefacts, const char *id, uint64_t size, const char *sha256);

/** A new file to write a replacement into. One that is forgotten is swept up as an orphan. */
Error *artefacts_draft(Artefacts *artefacts, char **ret_draft, int *ret_fd);

/** Makes the draft, open as `fd`, the artefact `id`, atomically and durably. */
Error *artefacts_replace(Artefacts *artefacts, const char *id, const char *draft, int fd);

Error *artefacts_read(Artefacts *artefacts, const char *id, int *ret_fd);

/** Removes the artefact and any parts of it. Harmless to repeat. */
Error *artefacts_remove(Artefacts *artefacts, const char *id);

/** The last holds the partial files. */
enum { ARTEFACT_SHARDS = 257 };

/** The ids of a shard's files that were last written before `before_us`. */
json_t *artefacts_list(Artefacts *artefacts, unsigned shard, int64_t before_us);
