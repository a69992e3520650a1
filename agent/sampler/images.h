/*
 * The images of the files that targets have mapped, shared by all captures, and the kernel's
 * symbols. A target's files are parsed only in a helper process without privileges. Safe in any
 * thread. Tables that nobody holds are kept only up to a small limit.
 */
#pragma once

#include "agent/target/procfs.h"
#include "lib/symbols/image.h"

/* An executable mapping, as /proc/PID/maps and perf_event describe it. */
typedef struct {
    uint64_t start, end, offset;
    uint64_t device, inode; /* the device as makedev gives it */
    const char *path;       /* as the process sees it; or "[vdso]" */
} MappedFile;

/**
 * Blocks while the helper runs, the first time for each file. Fails for a file that is gone; and
 * fails, and remembers that, for one that is no ELF file for this machine, or is malformed. Every
 * call opens the file, so keep the answer with the mapping. `proc` may be NULL once it has gone.
 */
Error *images_find(const Proc *proc, const MappedFile *file, Image **ret);

/** Gives debuginfod time that images_find does not have. Call it before sampling begins. */
void images_prepare(const Proc *proc, const MappedFile *file, int64_t patience_ms);

/** The kernel's functions, by address instead of offset. It has no rules. Fails when hidden. */
Error *images_find_kernel(Image **ret);

/** Call it after letting go of images: it frees those past the limit, and rests the others. */
void images_trim(void);
