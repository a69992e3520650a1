/* The options of a capture that waits for a condition. Every error is misuse. */
#pragma once

#include "lib/base/options.h"

/** For CaptureKind.takes. */
#define TRIGGER_OPTIONS "stop-on start-on sustained after count cooldown"

/* With both lists, the second is watched, and a ring filled, only once the first has fired. */
typedef struct {
    char **start_on, **stop_on; /* conditions as typed, which parse; or NULL */
    int64_t sustained_ms;       /* how long a threshold must stay crossed */
    int64_t after_ms;           /* from a firing to the end of its trace, or to its heap or dump */
    int64_t cooldown_ms;        /* from a firing to the next that counts */
    unsigned count;             /* of firings, after which the capture ends */
} TriggerSpec;

static inline bool trigger_is_set(const TriggerSpec *trigger)
{
    return trigger->start_on || trigger->stop_on;
}

/** `pauses` tells whether a firing stops the target. Clear *trigger after an error too. */
Error *trigger_spec_parse(const Options *options, bool pauses, TriggerSpec *trigger);
void trigger_spec_clear(TriggerSpec *trigger);

/** "stop-on" and "start-on" are a string for one condition, and an array for several. */
void trigger_spec_settings(const TriggerSpec *trigger, json_t *settings);

/** Whether a capture with these settings waits for a condition. */
bool settings_have_conditions(const json_t *settings);

/** Adds a warning if a condition in these settings can slow its process much. */
void settings_warn_of_cost(const json_t *settings, json_t *warnings);

/** What it waits for: "A or B", or "A, and then B or C". NULL when it waits for nothing. */
char *settings_word_conditions(const json_t *settings);

/**
 * What fired a capture, from its "trigger" object: "gc-pause>200ms (312 ms)"; NULL for no trigger.
 * It holds the program's own text, so it is not yet safe for a terminal.
 */
char *trigger_word_cause(const json_t *trigger);
