/* The finished captures that wait for their upload. Safe in any thread. */
#pragma once

#include "agent/capture/runner.h"
#include "agent/daemon/spool.h"

typedef struct Outbox Outbox;

/* A refused entry rests for some minutes, so that it does not hold up the others. */
typedef enum { UPLOAD_DONE, UPLOAD_RETRY, UPLOAD_REFUSED, UPLOAD_HOPELESS } UploadResult;

static inline bool upload_is_final(UploadResult result)
{
    return result == UPLOAD_DONE || result == UPLOAD_HOPELESS;
}

typedef struct {
    /** There is something to upload. It must not block. */
    void (*filled)(void *context);
    /** What became of an attempt at, or the wait of, a job's capture. It may call the outbox. */
    void (*tried)(void *context, const char *run, UploadResult result, const Error *why);
    void *context;
} OutboxListener;

Outbox *outbox_new(Spool *spool, OutboxListener listener);

/** Leaves the files for the next agent. */
void outbox_free(Outbox *outbox);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outbox, outbox_free)

/** Takes a finished entry. */
void outbox_add(Outbox *outbox, SpoolEntry *entry);

/** Deletes the run's entries, except one that is lent, and gives their number. */
unsigned outbox_withdraw(Outbox *outbox, const char *run);

/** Lent entries count too. */
bool outbox_is_empty(Outbox *outbox);

/**
 * Drops the entries that have waited too long, and the oldest continuous ones while the spool is
 * more than half full, so that a capture which somebody asks for still finds room.
 */
void outbox_expire(Outbox *outbox);

/** Each continuous entry rests this long before it is first lent. */
void outbox_set_lag(Outbox *outbox, int64_t lag_ms);

/** Lends the entry that has waited longest, continuous ones last; or gives NULL. */
SpoolEntry *outbox_borrow(Outbox *outbox);

/** Gives the entry back. Unless the upload will be retried, its files go. */
void outbox_return(Outbox *outbox, SpoolEntry *entry, UploadResult result, const Error *why);

/* Spools one run's files, and puts them into the outbox. Its user fills in the first part. */
typedef struct {
    Outbox *outbox;
    SpoolNote note; /* borrowed */
    /** Called just before each file enters the outbox. */
    void (*committed)(void *context, const CaptureOutcome *outcome);
    void *context;

    SpoolEntry *entry; /* the open one */
} OutboxSink;

CaptureSink outbox_sink(OutboxSink *sink);
