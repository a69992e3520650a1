/*
 * What a heap or a dump will take, judged from /proc without touching the process, and whether
 * there is room for it. The figures are estimates, and err on the high side.
 */
#pragma once

#include "agent/target/target.h"
#include "lib/spec/spec.h"

typedef struct {
    int64_t pause_ms;
    uint64_t bytes;        /* the event stream, or the dump before compression */
    uint64_t stored_bytes; /* in the capture's file */
    uint32_t buffer_mib;   /* for a heap */
} PausePlan;

/**
 * ERROR_NO_SPACE, with the figures, when memory or disk is short and the spec does not force it;
 * `plan` is filled in even then. `output` is any file on the capture's file system, or -1.
 */
Error *pause_plan(const CaptureSpec *spec, const Target *target, int output, PausePlan *plan);

/** Where the target is to write a dump, as it sees it. */
char *pause_dump_directory(const Target *target);
