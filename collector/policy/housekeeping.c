#include "collector/policy/housekeeping.h"

#include "collector/store/uploads.h"

enum { INTERVAL_MS = 60000 };

static int64_t sweep(void *store)
{
    log_failure("could not drop stale uploads", store_drop_stale_uploads(store));
    return INTERVAL_MS;
}

Loop *housekeeping_start(Store *store)
{
    return loop_start("housekeeping", sweep, store);
}
