#include "collector/api/admission.h"

#include <stdatomic.h>

#include "lib/base/metrics.h"

enum { WAIT_S = 20 };

static const struct {
    const char *name;
    unsigned width, queue;
} lanes[LANE_COUNT] = {
    [LANE_PARTS] = {"uploads", 16},
    [LANE_VIEWS] = {"views", 8, 32},
    [LANE_PROFILES] = {"profiles", 64, 128},
    [LANE_CHANNELS] = {"channels", 8, 256},
    [LANE_COMPLETIONS] = {"completions", 32, 256},
    [LANE_INCOMING] = {"parts", 256},
    [LANE_DOWNLOADS] = {"downloads", 16, 32},
};

static const Meter connections = {"fleetprof_http_connections", "Open HTTP connections"};
static const Meter admitted = {
    "fleetprof_lane_requests", "Costly requests that run or wait", {"lane"}};
static const Meter refused = {
    "fleetprof_overload_refusals_total", "Requests refused for a limit on load", {"limit"}};

struct Admission {
    unsigned max_connections;
    atomic_uint connections, admitted[LANE_COUNT];
    GAsyncQueue *tickets[LANE_COUNT]; /* one for each free place */
};

Admission *admission_new(unsigned max_connections)
{
    Admission *admission = g_new0(Admission, 1);
    admission->max_connections = max_connections;
    meter_set(&refused, 0, LABELLED("connections"));
    for (Lane lane = LANE_FREE + 1; lane < LANE_COUNT; lane++) {
        meter_set(&refused, 0, LABELLED(lanes[lane].name));
        meter_set(&admitted, 0, LABELLED(lanes[lane].name));
        admission->tickets[lane] = g_async_queue_new();
        for (unsigned i = 0; i < lanes[lane].width; i++)
            g_async_queue_push(admission->tickets[lane], admission);
    }
    return admission;
}

void admission_free(Admission *admission)
{
    for (Lane lane = LANE_FREE + 1; lane < LANE_COUNT; lane++)
        g_async_queue_unref(admission->tickets[lane]);
    g_free(admission);
}

static Error *refuse(const char *limit)
{
    meter_add(&refused, 1, LABELLED(limit));
    return error_hint(error_new(ERROR_UNAVAILABLE, "the collector is busy with too many %s", limit),
                      "try again shortly; if it stays so, add a collector");
}

void admission_count_connection(Admission *admission, bool opened)
{
    admission->connections += opened ? 1 : -1;
    meter_add(&connections, opened ? 1 : -1, UNLABELLED);
}

Error *admission_check_connections(const Admission *admission)
{
    return admission->connections > admission->max_connections ? refuse("connections") : NULL;
}

static unsigned count_admitted(Admission *admission, Lane lane, int change)
{
    meter_add(&admitted, change, LABELLED(lanes[lane].name));
    return atomic_fetch_add(&admission->admitted[lane], change) + change;
}

static Error *take_place(Admission *admission, Lane lane, unsigned max_admitted)
{
    if (lane == LANE_FREE)
        return NULL;
    if (count_admitted(admission, lane, 1) <= max_admitted &&
        g_async_queue_timeout_pop(admission->tickets[lane], WAIT_S * G_USEC_PER_SEC))
        return NULL;
    count_admitted(admission, lane, -1);
    return refuse(lanes[lane].name);
}

Error *admission_enter(Admission *admission, Lane lane)
{
    return take_place(admission, lane, lanes[lane].width + lanes[lane].queue);
}

Error *admission_resume(Admission *admission, Lane lane)
{
    return take_place(admission, lane, UINT_MAX);
}

void admission_leave(Admission *admission, Lane lane)
{
    if (lane == LANE_FREE)
        return;
    count_admitted(admission, lane, -1);
    g_async_queue_push(admission->tickets[lane], admission);
}
