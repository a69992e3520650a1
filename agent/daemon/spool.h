/*
 * Captures wait here until the collector has them. An entry is ID.json, which names its run and is
 * written first, with ID.part while it records and ID.nettrace afterwards. Safe in any thread.
 */
#pragma once

#include "lib/base/json.h"

typedef struct Spool Spool;

typedef struct {
    const char *run; /* the id of a job's run, or of a standing rule */
    int64_t keep_ms; /* what retention allows it; 0 for no limit */
    json_t *labels;  /* for a rule, its process's; else NULL, since the collector knows them */
    bool triggered;  /* its rule is a trigger */
    const char *id;  /* that the capture must have; NULL for a new one */
} SpoolNote;

typedef struct {
    Spool *spool;
    char *id; /* the capture's */
    char *run;
    int64_t keep_ms;
    char *labels;    /* as JSON text, which is small: an outage leaves thousands of entries */
    bool continuous; /* one of an endless series, and so worth less than others */
    int fd;          /* open only while it records */
    uint64_t bytes;  /* counted against the spool's size */
    int64_t rests_until_ms; /* for the outbox */
} SpoolEntry;

Error *spool_open(const char *directory, uint64_t max_bytes, int64_t max_age_ms, Spool **ret);
void spool_free(Spool *spool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Spool, spool_free)

/** What an earlier agent left, as entries that the caller owns. Cut recordings are salvaged. */
GPtrArray *spool_recover(Spool *spool);

/** ERROR_NO_SPACE when the spool is too full to begin. */
Error *spool_begin(Spool *spool, const SpoolNote *note, SpoolEntry **ret);

uint64_t spool_used_bytes(const Spool *spool);
bool spool_is_half_full(const Spool *spool);

/** A TraceSink's `reserve`; the context is the entry. */
Error *spool_reserve(void *context, uint64_t bytes);

/** The matching `room`. */
uint64_t spool_room(void *context);

/** Makes a recording durable. A continuous one's next is waiting, so that skips the disk. */
Error *spool_finish(SpoolEntry *entry);

/** Since it was finished. An age means the same on the collector's clock, which a time would not.
 */
int64_t spool_age_ms(const SpoolEntry *entry);

/** Fails once a finished entry is past retention or the spool's age limit. */
Error *spool_check_age(const SpoolEntry *entry);

/** Opens a finished entry. */
Error *spool_read(const SpoolEntry *entry, int *ret_fd);

/** Deletes the entry's files, and frees it. */
void spool_discard(SpoolEntry *entry);

/** Leaves the files for the next agent. */
void spool_entry_free(SpoolEntry *entry);
