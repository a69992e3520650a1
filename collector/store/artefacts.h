/*
 * Artefact files, in a directory or an S3 bucket: partial/ID while they arrive, then ab/ID. Ids are
 * hexadecimal, so no name that a client chose becomes a path. Safe in any thread, and among
 * collectors. A bucket that is away or refuses gives ERROR_UNAVAILABLE.
 */
#pragma once

#include "lib/base/options.h"
#include "lib/base/tick.h"
#include "lib/base/units.h"

#define UPLOAD_PART_BYTES (8 * MIB)

typedef struct Artefacts Artefacts;

/** How to reach a bucket. */
extern const OptionSpec s3_options[];

/** `location` is a directory or s3://BUCKET/PREFIX. Only s3_options are read from `options`. */
Error *artefacts_open(const char *location, const Options *options, Artefacts **ret);
void artefacts_free(Artefacts *artefacts);

/**
 * Marks the store as this deployment's, unless it is another's already. In that case
 * artefacts_list finds nothing, so that a wrong database cannot make orphans of all its files.
 */
Error *artefacts_claim(Artefacts *artefacts, const char *deployment);

/** Fails unless artefacts_claim has marked it before. */
Error *artefacts_recognise(Artefacts *artefacts, const char *deployment);

/** All parts but the last have UPLOAD_PART_BYTES. Durable once it returns. */
Error *artefacts_write_part(Artefacts *artefacts, const char *id, uint64_t offset, const void *data,
                            size_t size);

/** Verifies and publishes the parts; ERROR_BAD_DATA when they differ. Harmless to repeat. */
Error *artefacts_commit(Artefacts *artefacts, const char *id, uint64_t size, const char *sha256);

/**
 * Makes the content of `fd`, which has that hash, the artefact `id`, atomically and durably, unless
 * that is gone. What does not read back right is written again. Here and below, `tick` is called
 * about once a second, or once a part.
 */
Error *artefacts_replace(Artefacts *artefacts, const char *id, int fd, const char *sha256,
                         Tick tick);

/**
 * A bucket shows what it made of a replacement only once the original is gone. So the content is
 * first kept under this id, which is no orphan's while the capture is being ingested.
 */
char *artefact_spare_id(const char *id);

/** As artefacts_replace, for an artefact that need not exist. After a failure it is removed. */
Error *artefacts_put(Artefacts *artefacts, const char *id, int fd, const char *sha256, Tick tick);

/** The artefact as a file. From a bucket it is a nameless copy in the temporary directory. */
Error *artefacts_read(Artefacts *artefacts, const char *id, Tick tick, int *ret_fd);

/* Reads any stretch of one artefact, holding at most a part of it. It belongs to one thread. */
typedef struct ArtefactReader ArtefactReader;
struct ArtefactReader {
    uint64_t size;
    Error *(*read)(ArtefactReader *self, uint64_t offset, void *data, size_t size);
    void (*free)(ArtefactReader *self);
    bool holds_part; /* in memory, for as long as it lives */
};

Error *artefacts_stream(Artefacts *artefacts, const char *id, ArtefactReader **ret);
void artefact_reader_free(ArtefactReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ArtefactReader, artefact_reader_free)

Error *artefact_reader_sha256(ArtefactReader *reader, Tick tick, char **ret_hex);
Error *artefact_file_sha256(int fd, Tick tick, char **ret_hex, uint64_t *ret_size);

/** Removes the artefact and any parts of it. Harmless to repeat. */
Error *artefacts_remove(Artefacts *artefacts, const char *id);

/** Removes only the parts, which a replacement that was cut off may have left. */
Error *artefacts_remove_parts(Artefacts *artefacts, const char *id);

/** The last holds the partial files; each other one the ids that begin with its number. */
enum { ARTEFACT_SHARDS = 257, PARTIAL_SHARD = ARTEFACT_SHARDS - 1 };

/** Maps the id to the size of each file in a shard that was last written before `before_us`. */
Error *artefacts_list(Artefacts *artefacts, unsigned shard, int64_t before_us, json_t **ret);
