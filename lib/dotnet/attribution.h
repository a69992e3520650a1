/*
 * Makes CPU time of the runtime's samples, which find every managed thread on every tick, running
 * or not. The CPU time that the kernel counted for a thread between two polls is shared out among
 * its samples, the likeliest to be running first; the rest are waiting. docs/cpu.md has the rules.
 */
#pragma once

#include "lib/dotnet/cpu_log.h"
#include "lib/dotnet/stacks.h"

/* Stacks of one frame, for CPU time that no sample explains. */
#define GC_THREADS_MARKER "[garbage collector threads]"
#define JIT_THREADS_MARKER "[background JIT compiler]"
#define UNSAMPLED_MARKER "[native threads and unsampled code]"

typedef struct Attribution Attribution;

/**
 * Borrows both. The profile has the metrics samples and time. `type_works` says whether the runtime
 * tells managed from external samples.
 */
Attribution *attribution_new(Profile *profile, const CpuLog *log, int64_t interval_ns,
                             bool type_works);
void attribution_free(Attribution *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Attribution, attribution_free)

/** Takes samples in time order. */
void attribution_add(Attribution *self, ThreadId id, int64_t time_ns, const NamedStack *stack,
                     bool managed);

/** Says that the thread is the runtime's sampler, whose CPU time is not the application's. */
void attribution_mark_sampler(Attribution *self, ThreadId thread);

/** Adds what is left, and the CPU figures of the quality. Returns the profiler's own CPU time. */
double attribution_finish(Attribution *self);
