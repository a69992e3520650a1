/*
 * The captures of a process tree as one file. A nettrace of version 4 holds one process, so several
 * go into a tar archive, under BUNDLE_DIRECTORY. Its members are ordinary traces for other tools.
 */
#pragma once

#include "agent/capture/runner.h"

typedef struct Bundle Bundle;

Bundle *bundle_new(void);
void bundle_free(Bundle *bundle);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bundle, bundle_free)

/** Where one process's run keeps its files until the end. The run may have a thread of its own. */
CaptureSink bundle_sink(Bundle *bundle, pid_t pid);

/** Of the committed files. Call it, and bundle_write, when the runs have ended. */
unsigned bundle_count(const Bundle *bundle);

/** Writes one file to `sink`. A single capture goes as it is. */
Error *bundle_write(const Bundle *bundle, const CaptureSink *sink);
