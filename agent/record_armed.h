/* What `record` says while it waits for a condition, when one fires, and when none did. */
#pragma once

#include "agent/capture/triggered.h"

typedef struct {
    const CaptureSpec *spec;
    TriggerHooks hooks;
    Pilot pilot;
    bool announced;
} RecordArmed;

/** The pilot to fly, which lives in *armed; NULL when the spec has no conditions. */
const Pilot *record_armed_pilot(RecordArmed *armed, const CaptureSpec *spec);

/** Says so if nothing fired. Without a file that is an error, unless it was a command's run. */
Error *record_armed_conclude(const RecordArmed *armed, unsigned files);
