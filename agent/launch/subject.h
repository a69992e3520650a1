/* One process of a launched tree, with the run that records it on a thread of its own. */
#pragma once

#include <stdatomic.h>

#include "agent/capture/runner.h"
#include "agent/target/process.h"

typedef struct {
    Process *process;
    CaptureRequest request;
    atomic_bool attached; /* it may run: it is being recorded, or never will be */
    atomic_bool ended;
    Error *error; /* once it has ended */

    /* Private. */
    GThread *thread;
    int wake_fd;
} Subject;

/**
 * Takes `process`. `request` needs only its spec, sink and debug output. The eventfd `wake_fd` is
 * written whenever a flag is set.
 */
Subject *subject_start(Process *process, CaptureRequest request, int wake_fd);

/** Waits until the run has ended. */
void subject_join(Subject *subject);

/** Aborts a run that is still going. */
void subject_free(Subject *subject);
