/*
 * The pilot of --manual. It records a file from each start to the next snapshot, until a stop or
 * the spec's duration. Commands come through the run's control, and from the program (cues.h).
 * With a ring a snapshot needs no start, and the target's exit counts as one.
 */
#pragma once

#include "agent/capture/pilot.h"

extern const Pilot manual_pilot;

/** Makes SIGUSR1 a start and SIGUSR2 a snapshot, for every manual run of this process. */
void manual_obey_signals(void);

/** The commands that signals have given so far. */
ManualCommands manual_signalled(void);
