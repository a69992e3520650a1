/*
 * What the recorders of heaps and dumps share: the checks before a process is paused, the hooks
 * around that, and having its command queue alone meanwhile. Such a recorder prepares in `begin`,
 * where a stop still cancels it, and takes its whole file in one `pump`.
 */
#pragma once

#include "agent/capture/guard.h"
#include "agent/capture/plan.h"
#include "agent/capture/recorder.h"

typedef struct {
    Capture *capture;
    Target *target; /* the capture's process, with more patience */
    PausePlan plan;
    Guard *guard;
    Turn *turn;
} Pause;

/** Fails, with the process untouched, unless it answers, has the room and could be drained. */
Error *pause_begin(Capture *capture, TraceSink output, const char *dump_directory, Pause **ret);

/** The same for a trace whose providers walk the heap. It leaves the command queue open. */
Error *pause_begin_trace(Capture *capture, TraceSink output, Pause **ret);

/** Waits while the capture ticks. */
Waiter pause_waiter(Pause *pause);

/** Gives up the queue and resumes. Takes `failure`, or NULL, and adds the resume hook's. */
Error *pause_end(Pause *pause, Error *failure);

/** Takes both, and either may be NULL. Nothing may hide that a process is still drained. */
Error *pause_join_errors(Error *failure, Error *unresumed);

/** Ends it too. */
void pause_free(Pause *pause);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pause, pause_free)

/** The content of CaptureStart, with the measured "pause_ms" and any "trigger". */
json_t *pause_describe(const Pause *pause);

/* Spools the events of a walk of the managed heap, as a nettrace. */
extern const RecorderType heap_recorder;

/* Has the runtime write a core file, and packs that (lib/dotnet/dump.h). */
extern const RecorderType dump_recorder;

/** One of the two. */
const RecorderType *pause_recorder(const CaptureSpec *spec);
