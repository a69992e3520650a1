/*
 * The recorder of the kinds that count. It has the tracer library loaded, chooses methods by the
 * spec's patterns as the target's modules turn up, and at the end writes the counts as a profile
 * (dotnet/counts.h). A CountingKind says where in a method the counters go, and what they mean.
 */
#pragma once

#include "agent/capture/recorder.h"
#include "lib/profile/profile.h"

/* All of it comes from the target, which is hostile. The texts are UTF-8. */
typedef struct {
    char *name, *path; /* the path is as the target sees it, and may be empty */
    uint8_t mvid[16];  /* of what is loaded; the file may have been replaced since */
} CountedModule;

typedef struct {
    const CountedModule *module; /* lives as long as the capture; its methods come together */
    uint32_t token;
    char *function;  /* as the runtime spells it */
    GArray *offsets; /* uint32_t: where in the IL to count, or IL_ENTRY */
    void *data;      /* the kind's own, which it also frees */
    uint32_t first_counter;
} CountedMethod;

typedef struct {
    /** The state for one capture; the function may be NULL. */
    void *(*create)(Capture *capture);
    void (*free)(void *self);

    /**
     * Fills in the offsets of a method that the patterns chose. Otherwise it sets *ret_skip to why
     * the method is to be listed as skipped, a phrase that is copied; or does neither, to leave the
     * method out quietly. An error ends the capture.
     */
    Error *(*plan)(void *self, CountedMethod *method, const char **ret_skip);

    /** Adds its metrics to the new profile, which keeps homes and lines, and any warnings. */
    void (*describe)(void *self, Profile *profile);

    /** Adds the samples of a method, with one of `counts` for each offset. They may all be 0. */
    void (*add)(void *self, const CountedMethod *method, FrameId frame, const uint64_t *counts,
                Profile *profile);

    /** Whether choosing a method also chooses its state machine, lambdas and local functions. */
    bool takes_inner_methods;
} CountingKind;

extern const CountingKind calls_counting, lines_counting;

extern const RecorderType counting_recorder;
