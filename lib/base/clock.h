/* The time by which policy decides. Deadlines, leases and credentials do not use it. */
#pragma once

#include <stdint.h>

/**
 * Microseconds since 1970. That is the real time, unless FLEETPROF_TEST_CLOCK names a file: then
 * each call reads an RFC 3339 time from it, and the program ends if there is none.
 */
int64_t clock_now_us(void);

/** The same in RFC 3339, as SQL takes it. */
char *clock_now_text(void);
