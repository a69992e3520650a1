/*
 * The pilot of a capture with conditions (lib/spec/trigger.h). It arms the ring, if there is one,
 * and records a file for each firing, until the count or the duration is used up. What fires while
 * a file is recorded, or during the cooldown, is dropped. A run that ends without a file is no
 * error.
 *
 * A `trigger` is {condition, at} with the firing's value, message or path.
 */
#pragma once

#include "agent/capture/pilot.h"

typedef enum {
    LEAVE_GRANTED,
    LEAVE_PENDING, /* ask again in a moment; a ring moves on meanwhile */
    LEAVE_REFUSED, /* drop this firing, which does not count, and watch on */
} Leave;

typedef enum {
    TRIGGER_STOPPED, /* by its control, or by a failure */
    TRIGGER_USED_UP,
    TRIGGER_TIMED_OUT,
    TRIGGER_TARGET_EXITED,
} TriggerEnd;

/* Each function may be NULL. They are called on the run's thread, and must not block for long. */
typedef struct {
    /* The pilot starts from these two, and keeps them up to date. */
    unsigned used;            /* firings so far */
    int64_t last_fired_at_us; /* Unix time; 0 for never */

    /**
     * Of a rule: it has no duration, and only a firing makes a file. Otherwise a stop and a crash
     * also keep what the ring holds, and so does a snapshot command.
     */
    bool standing;

    /** It has begun to watch, for the first time or again after a file and its cooldown. */
    void (*armed)(void *context);
    /** Asked before each counted file, and for a heap or dump right before the pause. */
    Leave (*may_fire)(void *context, const json_t *trigger);
    /** Follows LEAVE_GRANTED, with the two counts updated. An error ends the run, with no file. */
    Error *(*fired)(void *context, const json_t *trigger);
    /** Leave that was granted, or still pending, is no longer needed. */
    void (*released)(void *context);
    /** Of something that keeps a condition from being judged. Without it, that is logged. */
    void (*warn)(void *context, const char *text);
    void *context;

    TriggerEnd end; /* set as the pilot returns */
} TriggerHooks;

/** For CaptureRequest.pilot. `hooks` must outlive the run, and serve no other. */
Pilot triggered_pilot(TriggerHooks *hooks);
