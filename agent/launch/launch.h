/* Runs a command, and records it from its start to its exit. */
#pragma once

#include "agent/capture/runner.h"

/* Further processes of the tree run unrecorded. */
enum { MAX_LAUNCHED_PROCESSES = 256 };

typedef struct {
    const CaptureSpec *spec;
    char *const *command;
    const json_t *labels; /* added to each process's own */
    CaptureSink sink;
    bool children;      /* every process of the tree, in place of the first .NET one */
    bool frees_stdout;  /* the command's goes to stderr */
    const Pilot *pilot; /* as in a CaptureRequest; not with `children` */
} LaunchRequest;

/**
 * Call it before any thread starts; it takes over SIGINT, SIGTERM and SIGHUP. *ret_status is the
 * command's as a shell gives it, and is set beside an error too, as far as it is known.
 */
Error *launch_run(const LaunchRequest *request, int *ret_status);
