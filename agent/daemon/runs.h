/*
 * The runs that this agent holds, from the order to the upload. A run stays until the collector has
 * heard how it ended, so an order that is repeated never starts it twice. Safe in any thread.
 */
#pragma once

#include "agent/daemon/outbox.h"
#include "agent/daemon/starts.h"
#include "proto/control.pb-c.h"

typedef struct Runs Runs;

/** Called, from any thread, when a run's state changes. It must not block. */
typedef void (*RunsChanged)(void *context);

/** Runs beyond `max_captures` wait their turn. */
Runs *runs_new(Outbox *outbox, Starts *starts, int max_captures, RunsChanged changed,
               void *context);
void runs_free(Runs *runs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Runs, runs_free)

void runs_obey(Runs *runs, const Pb__Orders *orders);

/** Puts each run's status into the poll, in memory that `owned` frees. */
void runs_report(Runs *runs, Pb__Poll *poll, GPtrArray *owned);

/** The collector has answered `poll`, so runs that it showed as over are forgotten. */
void runs_acknowledge(Runs *runs, const Pb__Poll *poll);

/** Ends every capture in order, keeping its data, and waits for that. No more will start. */
void runs_wind_down(Runs *runs);

/** How many runs are not over. */
unsigned runs_unfinished(Runs *runs);

/** Stands in for the run of a job's capture that an earlier agent left in the spool. */
void runs_adopt(Runs *runs, const SpoolEntry *entry);

/** Hears from the outbox. */
void runs_note_upload(Runs *runs, const char *id, UploadResult result, const Error *why);
