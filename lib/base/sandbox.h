/* Takes away from this process, for good, all that reading a file does not need. */
#pragma once

#include "lib/base/error.h"

typedef struct {
    uint64_t memory_bytes, cpu_s;
    uint64_t file_bytes; /* the largest file that it may write; 0 for any */

    /* It may only compute, and use the descriptors that it has: no paths, and no threads. */
    bool descriptors_only;
    /* With that: opening any path gives stdin, so that dlopen loads that one file and no other. */
    bool loads_stdin;
} Sandbox;

/** In any sandbox there are no privileges, no network, no other programs and no core files. */
Error *sandbox_enter(const Sandbox *sandbox);
