/* When a schedule runs: at an interval, or by a cron expression. Every error is misuse. */
#pragma once

#include "lib/base/json.h"
#include "lib/spec/cron.h"

typedef struct {
    int64_t every_us; /* 0 for cron */
    Cron cron;
    GTimeZone *zone;
    int64_t period_us;  /* the shortest time between two runs */
    int64_t jitter_us;  /* starts are spread over this long */
    int64_t profile_us; /* of a continuous schedule, whose runs only take stock; else 0 */
} Cadence;

/**
 * Reads the texts "every" or "cron", "timezone" and "jitter"; null is the same as missing. A
 * continuous schedule has a "budget", and its "settings" count instead.
 */
Error *cadence_parse(const json_t *settings, Cadence **ret);
void cadence_free(Cadence *cadence);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cadence, cadence_free)

/** When a new or resumed schedule is due: an interval starts at once. */
int64_t cadence_first(const Cadence *cadence, int64_t now_us);

/** The first time later than `now_us`, in step with `due_us`, which has passed. */
int64_t cadence_next(const Cadence *cadence, int64_t due_us, int64_t now_us);

/** Whether an overdue run should be left out: a cron time was chosen, and hours later is not it. */
bool cadence_is_too_late(const Cadence *cadence, int64_t now_us);
