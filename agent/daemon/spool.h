/*
 * Captures wait here until the collector has them. An entry is ID.json, which names its run and is
 * written first, with ID.part while it records and ID.nettrace afterwards. Safe in any thread.
 */
#pragma once

#include "lib/base/error.h"

typedef struct Spool Spool;

typedef struct {
    Spool *spool;
    char *id; /* the capture's */
    char *run;
    int64_t keep_ms; /* what retention allows it; 0 for no limit */
    int fd;          /* open only while it records */
    uint64_t bytes;  /* counted against the spool's size */
} SpoolEntry;

Error *spool_open(const char *directory, uint64_t max_bytes, int64_t max_age_ms, Spool **ret);
void spool_free(Spool *spool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Spool, spool_free)

/** What an earlier agent left, as entries that the caller owns. Cut recordings are salvaged. */
GPtrArray *spool_recover(Spool *spool);

/** ERROR_NO_SPACE when the spool is too full to begin. */
Error *spool_begin(Spool *spool, const char *run, int64_t keep_ms, SpoolEntry **ret);

/** A CaptureSink's `reserve`; the context is the entry. */
Error *spool_reserve(void *context, uint64_t bytes);

/** Makes the recording durable. */
Error *spool_finish(SpoolEntry *entry);

/** Fails once a finished entry is past retention or the spool's age limit. */
Error *spool_check_age(const SpoolEntry *entry);

/** Opens a finished entry. */
Error *spool_read(const SpoolEntry *entry, int *ret_fd);

/** Deletes the entry's files, and frees it. */
void spool_discard(SpoolEntry *entry);

/** Leaves the files for the next agent. */
void spool_entry_free(SpoolEntry *entry);
