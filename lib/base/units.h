/* Durations, sizes and times as people type and read them. Parse errors are misuse. */
#pragma once

#include <time.h>

#include "lib/base/error.h"

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)
#define S_PER_DAY 86400
#define NS_PER_DAY (S_PER_DAY * NS_PER_S)
#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

/** `500ms`, `1.5s`, `1h30m`, `7d`, or `0`. At most 100 years. */
Error *duration_parse(const char *text, int64_t *ret_ns);

/** `256M` and `2GiB` are binary, `2 GB` is decimal, a bare number is bytes. */
Error *size_parse(const char *text, uint64_t *ret_bytes);

/** RFC 3339, a local date with an optional time, `now`, or a duration meaning that long ago. */
Error *time_parse(const char *text, int64_t now_us, int64_t *ret_unix_us);

/** For another machine: a date becomes UTC here, while "ago" is left to that machine's clock. */
Error *time_pin(const char *text, char **ret);

/** Reads a whole timestamp with its zone; 0 for NULL and anything else. */
int64_t time_from_rfc3339(const char *text);

/** The form that duration_parse reads: `1h30m`, `1.5s`, `250ms`. */
char *duration_format(int64_t ns);

/** `1.4 MiB` */
char *size_format(uint64_t bytes);

/** RFC 3339 in UTC, to the millisecond. */
char *time_format(int64_t unix_us);

/** Milliseconds on a clock that never jumps, for deadlines. */
static inline int64_t monotonic_ms(void)
{
    return g_get_monotonic_time() / 1000;
}

static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/** The clock of perf_event's records and the runtime's events. */
static inline int64_t monotonic_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

static inline int64_t thread_cpu_ns(void)
{
    return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}
