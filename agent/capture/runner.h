/*
 * Runs one process's captures, each into a file of its own. A run has a thread of its own; any
 * number may go at once, also on the same target. Every wait on the target has a deadline.
 */
#pragma once

#include <sys/types.h>

#include "agent/target/debug_output.h"
#include "agent/target/family.h"
#include "lib/dotnet/writer.h"
#include "lib/spec/spec.h"

/* Steers one run from outside. Its commands are safe in any thread and in signal handlers. */
typedef struct CaptureControl CaptureControl;

CaptureControl *capture_control_new(void);
void capture_control_free(CaptureControl *control);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CaptureControl, capture_control_free)

/** Ends the run early and in order, keeping the data. An open file still counts as complete. */
void capture_control_stop(CaptureControl *control);

/** Ends the run at once, without its open file; capture_run fails. */
void capture_control_abort(CaptureControl *control);

/*
 * All that a manual run has been told so far. A start begins a file, unless one is being recorded,
 * and a snapshot ends it. Of their order only the kind of the last is kept.
 */
typedef struct {
    uint32_t starts;
    uint32_t snapshots : 31, start_was_last : 1;
} ManualCommands;

void capture_control_command(CaptureControl *control, ManualCommands commands);

/** How many starts and snapshots have taken effect. */
unsigned capture_control_obeyed(const CaptureControl *control);

typedef struct {
    int64_t started_at_us, duration_ms;
    uint64_t bytes;
    bool complete;
    int64_t pause_ms;          /* how long a heap or dump stopped the target; else 0 */
    char reason[256];          /* why it is incomplete; empty when it is complete */
    json_t *trigger;           /* from flight_mark, or NULL; borrowed until `commit` returns */
    int64_t trigger_offset_ms; /* of its moment, from the start of the file */
} CaptureOutcome;

/* Where files go. One is open at a time, and either `commit` or `discard` follows each `open`. */
typedef struct {
    /**
     * A refusal of the file's `reserve`, like a full disk, ends the run with a valid, incomplete
     * file. Its closing bytes, mostly method names and often a few MiB, are not asked for.
     */
    Error *(*open)(void *context, TraceSink *ret);
    Error *(*commit)(void *context, const CaptureOutcome *outcome);
    void (*discard)(void *context);
    void *context;
} CaptureSink;

typedef enum {
    CAPTURE_STARTING,
    CAPTURE_RECORDING,
    CAPTURE_FINISHING,
    CAPTURE_WAITING, /* attached, and between files */
} CapturePhase;

const char *capture_phase_name(CapturePhase phase);

typedef struct Pilot Pilot; /* pilot.h */

typedef struct {
    const CaptureSpec *spec;
    pid_t pid;
    uint64_t start_ticks;
    json_t *labels; /* all of them, for the file; only read */
    CaptureSink sink;
    CaptureControl *control;
    /**
     * Called on the run's thread at each change of phase and about ten times a second; may be
     * NULL, and must not block. `elapsed_ms` and `bytes` are of the latest file.
     */
    void (*progress)(void *context, CapturePhase phase, int64_t elapsed_ms, uint64_t bytes);
    void *context;             /* for `progress` */
    const Pilot *pilot;        /* NULL for the one that the spec calls for */
    DebugOutput *debug_output; /* of a launched command, to go into the files; or NULL */
    Family *family;            /* for the kernel engine to sample beside the process; or NULL */
} CaptureRequest;

/**
 * Blocks until the run has ended. What cuts a file short ends the run too, and is no error if that
 * file could be committed: its outcome has the reason. Files committed before an error stay good.
 */
Error *capture_run(const CaptureRequest *request);

/**
 * Turns what a killed capture left in `fd` into a valid, incomplete nettrace, and leaves a
 * finished one as it is. Fails when nothing was recorded.
 */
Error *capture_salvage(int fd);
