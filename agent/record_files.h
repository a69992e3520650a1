/* The files of `record`: the one that -o names, then NAME.1.nettrace and so on. "-" is stdout. */
#pragma once

#include "agent/capture/runner.h"
#include "lib/base/files.h"

typedef struct {
    const char *path; /* of the first; borrowed */
    unsigned count;   /* committed so far */
    bool any_incomplete;
    bool is_private;   /* only their owner may read them */
    bool is_temporary; /* its name means nothing to the user */
    OutputFile *output;
    int scratch; /* stands in for a pipe or device */
} RecordFiles;

/** Opens the first file already, so that a bad path shows before the target is touched. */
Error *record_files_init(RecordFiles *files, const char *path, bool is_private);
void record_files_clear(RecordFiles *files);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RecordFiles, record_files_clear)

/** It tells stderr of each file that it has written. */
CaptureSink record_files_sink(RecordFiles *files);

/** One capture, straight into stdout, which is an empty file that somebody reads as it grows. */
CaptureSink record_live_sink(void);
