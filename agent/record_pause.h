/* What `record` does besides for a heap or a dump. */
#pragma once

#include "agent/target/process.h"
#include "lib/spec/spec.h"

/** Takes up the hooks, and decides by the file's name whether a dump is compressed. */
Error *record_pause_configure(const Options *options, CaptureSpec *spec);

/** --dry-run: prints the JSON of a job that would take it. `path` may be NULL. */
Error *record_pause_estimate(const CaptureSpec *spec, const Process *process, const char *path);
