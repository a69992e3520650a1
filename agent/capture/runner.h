/*
 * Runs one capture of one process into a file. Each capture has a thread of its own; any number
 * may run at once, also on the same target. Every wait on the target has a deadline.
 */
#pragma once

#include <sys/types.h>

#include "lib/spec/spec.h"

/* Ends one capture from outside. Stop and abort are safe in any thread and in signal handlers. */
typedef struct CaptureControl CaptureControl;

CaptureControl *capture_control_new(void);
void capture_control_free(CaptureControl *control);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CaptureControl, capture_control_free)

/** Ends the capture early and in order, keeping the data. It still counts as complete. */
void capture_control_stop(CaptureControl *control);

/** Ends the capture at once; capture_run fails. */
void capture_control_abort(CaptureControl *control);

typedef struct {
    int fd; /* an empty regular file, open for reading and writing */
    /**
     * Asked before `bytes` more are written; may be NULL. A refusal, like a full disk, ends the
     * capture with a valid, incomplete file. Its closing bytes, mostly method names and
     * often a few MiB, are not asked for.
     */
    Error *(*reserve)(void *context, uint64_t bytes);
    void *context;
} CaptureSink;

typedef enum { CAPTURE_STARTING, CAPTURE_RECORDING, CAPTURE_FINISHING } CapturePhase;

typedef struct {
    const CaptureSpec *spec;
    pid_t pid;
    uint64_t start_ticks;
    json_t *labels; /* all of them, for the file; only read */
    CaptureSink sink;
    CaptureControl *control;
    /**
     * Called on the capture's thread at each change of phase and about ten times a second; may be
     * NULL, and must not block. `elapsed_ms` is the time recorded so far.
     */
    void (*progress)(void *context, CapturePhase phase, int64_t elapsed_ms, uint64_t bytes);
    void *context; /* for `progress` */
} CaptureRequest;

typedef struct {
    int64_t started_at_us, duration_ms;
    uint64_t bytes;
    bool complete;
    char reason[256]; /* why it is incomplete; empty when it is complete */
} CaptureOutcome;

/** Blocks until the capture has ended. An error means that the file holds nothing worth keeping. */
Error *capture_run(const CaptureRequest *request, CaptureOutcome *ret);

/**
 * Turns what a killed capture left in `fd` into a valid, incomplete nettrace, and leaves a
 * finished one as it is. Fails when nothing was recorded.
 */
Error *capture_salvage(int fd);
