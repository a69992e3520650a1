/* The kernel engine: stacks from perf_event, written as a nettrace of version 6. */
#pragma once

#include "agent/capture/recorder.h"

extern const RecorderType kernel_recorder;

/** The same, through a ring. */
extern const RecorderType ring_kernel_recorder;

/** Why the kernel engine cannot take this capture, or NULL. */
Error *kernel_check(const Capture *capture);
