/*
 * Tracepoints on the functions of a process's allocator. Making them changes nothing in any
 * process; a perf event on one patches only the process that it watches, until it is closed.
 */
#pragma once

#include "agent/target/procfs.h"

typedef struct Uprobes Uprobes;

/**
 * Finds the file whose malloc the process calls; `before_exec`, the C library, which the next
 * program is likeliest to share. Sets *ret first, for uprobes_free.
 */
Error *uprobes_open(const Proc *proc, bool before_exec, Uprobes **ret);

/** That file, as the process names it. */
const char *uprobes_path(const Uprobes *uprobes);

/** Removes the probes of agents that were killed, which keep their files' mounts busy. */
void uprobes_sweep(void);

/** Every event on them must be closed. */
void uprobes_free(Uprobes *uprobes);

/**
 * Gives the ids of tracepoints at the function's entry and, unless `ret_return` is NULL, its
 * return. Gives nothing for a function that the file lacks, or that is another name of one added
 * before.
 */
Error *uprobes_add(Uprobes *uprobes, const char *function, uint64_t *ret_entry,
                   uint64_t *ret_return);
