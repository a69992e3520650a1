/*
 * The stderr of a launched command, where its runtime copies Debug.Write and Trace.Write. One
 * thread relays it to our own stderr, and a recorder on another takes its lines.
 */
#pragma once

#include "lib/base/error.h"

/* Longer lines are split. */
enum { MAX_DEBUG_LINE_BYTES = 8192 };

typedef struct DebugOutput DebugOutput;

/** Borrows `fd`, the reading end of a pipe, which must not block. */
DebugOutput *debug_output_new(int fd);
void debug_output_free(DebugOutput *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DebugOutput, debug_output_free)

/** Passes on what the pipe holds now. False once nobody can write to it any more. */
bool debug_output_relay(DebugOutput *output);

/** `time_ns` is when the line was read, on the monotonic clock. */
typedef void DebugLineHandler(void *context, int64_t time_ns, const char *text);

/**
 * Hands over the lines so far. For the `last` time, it first waits a moment for what is still in
 * the pipe. Lines that nobody took in time are replaced by one that counts them.
 */
void debug_output_take(DebugOutput *output, bool last, DebugLineHandler *handle, void *context);
