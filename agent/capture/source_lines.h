/* Adds to a finished trace the source lines of its code, which only this host may be able to find.
 */
#pragma once

#include "agent/capture/recorder.h"

/** Whether the capture's files have stacks, and are kept. */
bool source_lines_are_wanted(const Capture *capture);

/**
 * Works in another thread, for ten seconds at most, and meanwhile keeps calling `wait`, which
 * spends a moment and returns whether to go on. The trace is valid whatever happens.
 */
void source_lines_add(const Capture *capture, TraceSink trace, bool (*wait)(void *context),
                      void *context);
