/*
 * A probe is one more source of a kernel-engine file, beside the CPU clock: waits, native memory or
 * named kernel events. It lasts for one file or ring, and has a sampler of its own on the target.
 */
#pragma once

#include "agent/capture/kernel/tracee.h"
#include "agent/capture/recorder.h"
#include "agent/sampler/access.h"
#include "agent/sampler/sampler.h"

/* What a probe works with. The recorder owns it all. */
typedef struct {
    const CaptureSpec *spec;
    const Proc *proc;
    PerfAccess access;
    Tracee *tracee;
    UniversalWriter *file;
    Feed *feed;
    Sampler *sampler; /* subscribed as `channel`; NULL once the file's time is over */
    uint8_t channel;
} Stage;

/* All but `open`, `begin`, `take` and `free` may be NULL. */
typedef struct {
    /**
     * Does what is slow, before there is a file. The events that it opens start with the file. Sets
     * *ret_self first, so that `free` follows a failure too.
     */
    Error *(*open)(const Stage *stage, void **ret_self);
    /** The file is there, and its time runs. */
    Error *(*begin)(void *self);
    /** Looks at each record of the process as it arrives, well before its turn. */
    void (*notice)(void *self, const Record *record);
    /** Called often while its sampler is there. */
    void (*tick)(void *self);
    /** Takes the records of its channel, and those of exits and execs, in order of time. */
    void (*take)(void *self, const Record *record);
    /** Adds what is open at the end of a file. With a ring it then goes on from there. */
    void (*finish)(void *self, int64_t end_ns);
    void (*free)(void *self);
} ProbeType;

extern const ProbeType wait_probe, allocation_probe, event_probe;

/** Adds an event of the record's thread and time. A sample's has its stack, less `skipped` frames.
 */
void probe_add_above(Tracee *tracee, uint32_t type, const Record *record, uint32_t skipped,
                     const GByteArray *payload);

static inline void probe_add(Tracee *tracee, uint32_t type, const Record *record,
                             const GByteArray *payload)
{
    probe_add_above(tracee, type, record, 0, payload);
}
