/*
 * Cron expressions: minute, hour, day of the month, month and day of the week, or a shorthand such
 * as @daily. Every error is misuse.
 */
#pragma once

#include "lib/base/error.h"

enum { MAX_CRON_BYTES = 1024 };

/* Each field is a set, with bit N for the value N. Sunday is 0. */
typedef struct {
    uint64_t minutes, hours, days, months, weekdays;
    bool either_day; /* neither day field starts with *, so one match is enough */
} Cron;

/** Also refuses an expression that never fires. */
Error *cron_parse(const char *text, Cron *ret);

/**
 * The first firing later than `after_us`. When clocks change, an expression that names every hour
 * keeps its pace in real time. Any other fires once for each time that it names: a skipped time at
 * the end of the gap, and a repeated one the first time round.
 */
int64_t cron_next(const Cron *cron, GTimeZone *zone, int64_t after_us);

/** UTC, or a name from this host's time zone database. */
Error *time_zone_find(const char *name, GTimeZone **ret);
