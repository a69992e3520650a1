/* One record of a perf_event ring, decoded. */
#pragma once

#include <linux/perf_event.h>

#include "agent/sampler/images.h"
#include "lib/base/cursor.h"

typedef enum {
    RECORD_SAMPLE,
    RECORD_MAPPING,
    RECORD_NAME,
    RECORD_EXEC,
    RECORD_FORK, /* of a thread or a process */
    RECORD_EXIT,
    RECORD_SWITCH_IN,
    RECORD_SWITCH_OUT, /* because the thread blocked */
    RECORD_PREEMPTED,
    RECORD_LOST,
    RECORD_NOTE, /* no kernel's: a capture's own, that waits for its turn among the others */
} RecordKind;

typedef struct {
    const uint64_t *registers;      /* of user code; see arch.h. NULL for a kernel thread */
    const uint64_t *kernel, *chain; /* addresses, innermost first; the chain is of user frames */
    uint32_t kernel_depth, chain_depth;
    const uint8_t *stack, *raw; /* the top of the user stack; a tracepoint's fields */
    uint32_t stack_size, raw_size;
    uint64_t address; /* of a page fault */
} PerfSample;

typedef struct {
    int64_t time_ns; /* on the monotonic clock */
    pid_t pid, tid;
    uint32_t size; /* of the whole allocation */
    uint16_t cpu;
    uint8_t kind;    /* a RecordKind */
    uint8_t channel; /* what its sampler was subscribed as */
    uint64_t tag;    /* of the event that took a sample; at first its id */
    union {
        PerfSample *sample;
        MappedFile *mapping;
        const char *name;
        pid_t parent_pid;
        uint64_t count;
    };
} Record;

enum { STACK_COPY_BYTES = 16384 };

/** Sets all that the layout of records depends on. Samples copy `stack_bytes` of stack. */
void record_prepare_event(struct perf_event_attr *attr, uint32_t stack_bytes);

/** The process that a record is about, without decoding it; -1 when it concerns them all. */
pid_t record_peek_pid(Cursor in);

/** One allocation, for g_free. NULL for a record of no interest, or a malformed one. */
Record *record_decode(Cursor in);

/** A sample of a thread that is not running, which has only a place and a stack. */
Record *record_of_stopped(pid_t pid, pid_t tid, uint64_t pc, uint64_t sp, Cursor stack);
