/* Copies the events of an EventPipe session into a kernel-engine file. Not thread-safe. */
#pragma once

#include "agent/capture/kernel/probe.h"
#include "agent/capture/session.h"

typedef struct Relay Relay;

/** Borrows all. `tick` is called during every wait. Sets *ret first, for relay_free. */
Error *relay_start(const Capture *capture, Tracee *tracee, UniversalWriter *file,
                   Error *(*tick)(void *context), void *context, Relay **ret);
void relay_free(Relay *relay);

/** Waits for a moment. Fails when the stream broke off, but not when the runtime ended it. */
Error *relay_pump(Relay *relay);

bool relay_is_open(const Relay *relay);

/** Whether the stream lacks nothing up to this time, or is over. */
bool relay_has_reached(const Relay *relay, int64_t time_ns);

/** See session_await_reading. The wait belongs to the time that a capture covers. */
Error *relay_await_reading(Relay *relay);

Error *relay_stop(Relay *relay);

/** No event older than this is still to come. */
int64_t relay_floor_ns(const Relay *relay);
