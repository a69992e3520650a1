/*
 * The pilot of a plain --ring. It cuts the ring at each snapshot command (manual.h), and once more
 * when the duration is over, at a stop, or when the target exits.
 */
#pragma once

#include "agent/capture/pilot.h"

extern const Pilot ring_pilot;
