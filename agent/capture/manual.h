/*
 * The pilot of --manual. It records a file from each start to the next snapshot, until a stop or
 * the spec's duration. Commands come through the run's control, and from the program (cues.h).
 * With a ring a snapshot needs no start, and the target's exit counts as one.
 */
#pragma once

#include "agent/capture/pilot.h"

extern const Pilot manual_pilot;

/**
 * Makes SIGUSR1 a start and SIGUSR2 a snapshot, for every run of this process; or without `obey`
 * harmless, in a way that a launched command does not inherit.
 */
void manual_catch_signals(bool obey);
bool manual_obeys_signals(void);

/** The commands that signals have given so far. */
ManualCommands manual_signalled(void);
