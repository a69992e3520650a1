#include "agent/daemon/pace.h"

#include "lib/base/loop.h"

enum {
    MIN_PROGRESS_MS = 500,
    MAX_PROGRESS_MS = 10000,
    MAX_BACKOFF_MS = 10000,
    MAX_RETURN_MS = 60000,
    MAX_LAG_MS = 600000,
};

Pace pace_begin(void)
{
    return (Pace){g_random_double(), MIN_PROGRESS_MS};
}

void pace_obey(Pace *pace, const Pb__Pace *asked)
{
    static const Pb__Pace none = PB__PACE__INIT;
    asked = asked ?: &none;
    /* At random, or agents that got a job together would report together to its end. */
    double progress_ms = MIN(asked->progress_ms, MAX_PROGRESS_MS) * g_random_double_range(0.5, 1);
    pace->progress_ms = MAX((int64_t)progress_ms, MIN_PROGRESS_MS);
    pace->lag_ms = (int64_t)(pace->place * MIN(asked->upload_ms, MAX_LAG_MS));
    pace->return_ms = MIN(asked->return_ms, MAX_RETURN_MS);
}

int64_t pace_return_ms(const Pace *pace, unsigned failures, int64_t retry_after_ms)
{
    int64_t own_ms = backoff_ms(failures, MAX_BACKOFF_MS);
    int64_t spread_ms = (int64_t)(pace->return_ms * g_random_double());
    return MAX(MAX(own_ms, spread_ms), retry_after_ms);
}
