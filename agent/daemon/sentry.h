/*
 * One trigger on one process: decides what becomes of each firing, and counts it. A trace is cut
 * here, after asking the collector if there is a fleet limit, and without an answer if none comes.
 * A heap or dump is only asked for, and comes back as a run, so none is taken without a collector.
 * Only sentry_tally is safe beside sentry_watch.
 */
#pragma once

#include "agent/daemon/firings.h"
#include "agent/daemon/outbox.h"
#include "agent/daemon/tallies.h"
#include "agent/target/process.h"

typedef struct Sentry Sentry;

/* What the sentries of a host share. */
typedef struct {
    Outbox *outbox;
    Tallies *tallies;
    Firings *firings;
} SentryPost;

/** `state` is a literal, and `reason` may be NULL. */
typedef void SentryNews(void *context, const char *state, const char *reason);

/** Copies what it needs. `labels` are the process's and the host's. */
Sentry *sentry_new(const Pb__Trigger *trigger, const Process *process, const json_t *labels,
                   SentryPost post, SentryNews *news, void *context);
void sentry_free(Sentry *sentry);

/** Runs `request`, with a pilot and a sink of its own, until the count is used or it must end. */
Error *sentry_watch(Sentry *sentry, const CaptureRequest *request);

/** Whether the last sentry_watch left nothing to watch for. */
bool sentry_is_spent(const Sentry *sentry);

Tally sentry_tally(const Sentry *sentry);
