#include "collector/policy/housekeeping.h"

#include "collector/policy/retention.h"
#include "collector/store/uploads.h"
#include "lib/base/loop.h"

enum { INTERVAL_MS = 5000 };

struct Housekeeping {
    Store *store;
    Loop *loop;
    Sweep sweep;
    unsigned failures;
};

static int64_t step(void *context)
{
    Housekeeping *self = context;
    g_autoptr(json_t) done = json_object();
    bool more = false;
    g_autoptr(Error) unswept = retention_sweep(self->store, &self->sweep, "retention", done, &more);
    g_autoptr(Error) stale = more ? NULL : store_drop_stale_uploads(self->store);
    const Error *error = unswept ?: stale;
    self->failures = error ? self->failures + 1 : 0;
    if (error && backoff_is_worth_logging(self->failures))
        log_warn("could not sweep", "error", error->message);
    return more && !error ? 0 : INTERVAL_MS;
}

Housekeeping *housekeeping_start(Store *store)
{
    Housekeeping *self = g_new0(Housekeeping, 1);
    self->store = store;
    self->loop = loop_start("housekeeping", step, self);
    return self;
}

void housekeeping_stop(Housekeeping *housekeeping)
{
    loop_stop(housekeeping->loop);
    g_free(housekeeping);
}
