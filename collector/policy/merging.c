#include "collector/policy/merging.h"

#include "collector/store/hours.h"
#include "lib/base/clock.h"
#include "lib/base/loop.h"
#include "lib/spec/retention.h"

enum { INTERVAL_MS = 5000, DEFAULT_AGE_MS = 48 * 3600 * 1000 };

struct Merging {
    Store *store;
    int64_t age_ms;
    Loop *loop;
    unsigned failures;
};

const OptionSpec merging_options[] = {
    {"merge-after", "D", "merge continuous profiles by the hour at this age: 48h, or forever"},
    {0},
};

Error *merging_age(const Options *options, int64_t *ret_ms)
{
    const char *text = options_text(options, "merge-after");
    *ret_ms = DEFAULT_AGE_MS;
    return text ? error_wrap(lifetime_parse(text, ret_ms), "--merge-after") : NULL;
}

static int64_t step(void *context)
{
    Merging *self = context;
    int64_t now_ms = clock_now_us() / 1000;
    bool more = false;
    g_autoptr(Error) error =
        self->age_ms < now_ms ? store_merge_hour(self->store, (now_ms - self->age_ms) * 1000, &more)
                              : NULL;
    self->failures = error ? self->failures + 1 : 0;
    if (error && backoff_is_worth_logging(self->failures))
        log_warn("could not merge an hour of profiles", "error", error->message);
    return more && !error ? 0 : INTERVAL_MS;
}

Merging *merging_start(Store *store, int64_t age_ms)
{
    Merging *self = g_new(Merging, 1);
    *self = (Merging){store, age_ms};
    self->loop = loop_start("merging", step, self);
    return self;
}

void merging_stop(Merging *merging)
{
    loop_stop(merging->loop);
    g_free(merging);
}
