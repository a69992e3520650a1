/*
 * What the kernel engine's two recorders share: it takes the records of the CPU clock, the probes
 * and the relay, in order of time, into one UniversalWriter. Not thread-safe.
 */
#pragma once

#include "agent/capture/kernel/gauges.h"
#include "agent/capture/kernel/probes.h"
#include "agent/capture/kernel/relay.h"
#include "agent/capture/kernel/tracees.h"

/* Shares of the frames that may stay without a name before a rundown is worth its cost. */
#define TOLERANCE_MIDWAY 0.01
#define TOLERANCE_LATER_FILES 0.002

typedef struct KernelEngine KernelEngine;

/* It is the first member of its recorder, which sets the first three and zeroes the rest. */
struct KernelEngine {
    Capture *capture;
    double tolerance;
    /** The recorder's own part of each step. */
    void (*tend)(KernelEngine *engine, int64_t now_ns);

    PerfAccess access;
    Image *symbols;
    json_t *warnings; /* for every file */
    Tracees *tracees;
    Tracee *target; /* NULL when host-wide */

    /* They go on from one file into the next, when no pause lies between. */
    Feed *feed;
    Sampler *clock;
    uint32_t rate_hz;

    UniversalWriter *file;
    bool is_started;
    int64_t start_ns, end_ns; /* INT64_MAX until the time is over */
    Probes probes;
    bool had_probes; /* whose records may be left in the feed */
    Relay *relay;
    Gauges gauges;
    GByteArray *one_sample;

    int64_t next_life_check_ms, sampling_cost_ns, clock_cost_ns;
};

/** Call engine_clear after a failure too. */
Error *engine_attach(KernelEngine *engine);
void engine_clear(KernelEngine *engine);

/** Whether reading a file's symbols at its first sample would lose records. */
bool engine_cannot_stall(const CaptureSpec *spec);

/** Does what is slow, and sets `start_ns`. */
Error *engine_open_sources(KernelEngine *engine);

/** Takes `file`, and is started after a failure too. */
Error *engine_start_sources(KernelEngine *engine, UniversalWriter *file);

/** Ends the probes and the relay. The clock runs on until the next pump. */
void engine_close_sources(KernelEngine *engine);

/** The content of CaptureStart, and the header of a file. */
json_t *engine_describe(const KernelEngine *engine);
TraceHeader engine_header(const KernelEngine *engine, int64_t start_ns);

/** Sets `end_ns` to now. False when it was set already. */
bool engine_end_time(KernelEngine *engine);

/** Takes all records up to `end_ns`. */
void engine_take_rest(KernelEngine *engine);

/** The same, and waits until no more than `tolerance` of the frames lack a name that can be had. */
Error *engine_name_rest(KernelEngine *engine, double tolerance);

Error *engine_wait_briefly(KernelEngine *engine);

/* Members of a RecorderType. */
Error *engine_pump(void *self);
int64_t engine_cost_ns(const void *self);
const char *engine_needs_bursts(const void *self);
