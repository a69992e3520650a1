/*
 * The CPU clock that takes samples, and tells of mappings and threads. With privilege there is one
 * for each rate, on whole CPUs, which all captures share and a context switch does not pay for.
 * Without, each capture has its own, on the target's threads. Safe in any thread.
 */
#pragma once

#include "agent/sampler/access.h"
#include "agent/sampler/sampler.h"

/** What one sample costs the thread that it interrupts, at most; docs/benchmarks.md measures it. */
enum { SAMPLE_COST_NS = 20000 };

/** `rate_hz` may be 0, for mappings and threads alone. `proc` matters only without privilege. */
Error *clock_acquire(PerfAccess access, uint32_t rate_hz, const Proc *proc, Sampler **ret);
void clock_release(Sampler *clock);
