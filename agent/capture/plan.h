/*
 * What a heap or a dump will take, judged from /proc without touching the process, and whether
 * there is room for it. Memory and sizes are worst cases. A trace that walks the heap is planned
 * as a heap.
 */
#pragma once

#include "agent/target/target.h"
#include "lib/dotnet/writer.h"
#include "lib/spec/spec.h"

typedef struct {
    int64_t pause_ms;
    uint64_t bytes;        /* the event stream, or the dump before compression */
    uint64_t stored_bytes; /* in the capture's file */
    uint32_t buffer_mib;   /* for a heap */
} PausePlan;

/**
 * ERROR_NO_SPACE, with the figures, when memory or disk is short and the spec does not force it;
 * `plan` is filled in even then. Nothing is written to `output`, whose descriptor may be any on
 * the capture's file system.
 */
Error *pause_plan(const CaptureSpec *spec, const Target *target, TraceSink output, PausePlan *plan);

/** The same for a dry run. `plan` is left alone when the process cannot be captured at all. */
Error *pause_estimate(const CaptureSpec *spec, pid_t pid, uint64_t start_ticks, TraceSink output,
                      PausePlan *plan);

/** Where the target is to write a dump, as it sees it. */
char *pause_dump_directory(const Target *target);
