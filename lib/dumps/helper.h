/*
 * Reads a dump in a helper: this same program, which loads the data access library only once it
 * can do nothing but compute and write its answer. Whatever the library does there is an error
 * here, and what the helper writes deserves no more trust than the dump.
 */
#pragma once

#include "lib/base/json.h"
#include "lib/base/tick.h"

#define DUMP_HELPER_COMMAND "dump-helper"

typedef enum {
    DUMP_TASK_GRAPH,   /* a .gcdump */
    DUMP_TASK_THREADS, /* JSON: warnings[], and what threads.h describes */
} DumpTask;

typedef struct {
    DumpTask task;
    int core_fd, library_fd; /* borrowed */
    const json_t *origin;    /* for the .gcdump, as origin_to_json gives it */
    uint64_t memory_bytes; /* beside the files that it maps; 0 for as much as the dump calls for */
    bool is_background;    /* it gives way to other processes, in CPU time and in memory */

    /** The paths that the process had mapped and runtime_reads_file accepts. */
    const GPtrArray *paths;
    /** Opens what may be a copy of that file, or gives -1. The helper checks whether it is. */
    int (*open_file)(void *context, const char *path);
    void *context;
    Tick tick;
} DumpJob;

/** Gives the answer in a scratch file. */
Error *dump_helper_run(const DumpJob *job, int *ret_fd);

/** For a `main` that was given DUMP_HELPER_COMMAND. */
G_NORETURN void dump_helper_main(void);
