/*
 * Makes one stack of a sample: kernel, native and managed frames. Native frames follow their
 * unwinding tables and managed ones their prologs, through the copy of the stack; past its end the
 * kernel's frame-pointer chain goes on. Not thread-safe.
 */
#pragma once

#include "agent/sampler/mappings.h"
#include "agent/sampler/methods.h"
#include "agent/sampler/record.h"

enum { MAX_UNWOUND_FRAMES = 2048 };

/** The outermost address of a stack that did not reach its thread's first frame. */
#define CUT_STACK_ADDRESS UINT64_C(0x10)

typedef struct {
    uint32_t depth;
    uint64_t addresses[MAX_UNWOUND_FRAMES + 1]; /* innermost first; a caller's is inside its call */
} Unwound;

/* One process's code. */
typedef struct {
    pid_t pid;
    Mappings *mappings;
    Methods *methods; /* NULL without managed code */
} CodeSpace;

typedef struct Unwinder Unwinder;

/** Borrows `code`, whose members may change. */
Unwinder *unwinder_new(const CodeSpace *code);
void unwinder_free(Unwinder *unwinder);

/** A frame pointer of 0 counts as unknown, and is sought on the stack when it is needed. */
void unwind(Unwinder *unwinder, const PerfSample *sample, int64_t time_ns, Unwound *ret);

/** Reads as much as is mapped, up to `size` bytes, and tells how much that was. */
size_t read_process_memory(pid_t pid, uint64_t address, void *buffer, size_t size);
