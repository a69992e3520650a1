#include "lib/dotnet/event_figures.h"

#include <math.h>

#include "lib/dotnet/counters.h"
#include "lib/dotnet/event_rows.h"
#include "lib/dotnet/gc_stats.h"
#include "lib/dotnet/intervals.h"
#include "lib/profile/costs.h"

static void put(Profile *profile, const char *name, double value)
{
    if (isfinite(value))
        json_object_set_new(profile->origin.figures, name, json_amount(value));
}

static double per_second(const Profile *profile, double amount)
{
    return amount * NS_PER_S / (double)window_length_ns(profile);
}

static bool is_kind(const Profile *profile, const char *kind)
{
    return g_strcmp0(profile->origin.kind, kind) == 0;
}

static Error *put_gc(const Survey *survey)
{
    Profile *profile = survey->profile;
    if (!(survey->meanings & MEANING(MEANS_GC_START)) && !is_kind(profile, "gc"))
        return NULL;
    g_auto(GcStats) stats;
    gc_stats_init(&stats);
    TRY(gc_stats_read(survey, &stats, NULL));
    const GenerationStats *all = &stats.generations[GENERATIONS];
    put(profile, "gc-paused-percent", 100 * all->pause_ns / stats.process_ns);
    put(profile, "gc-count", all->count);
    put(profile, "gc-gen2-count", stats.generations[2].count);
    put(profile, "gc-pause-total", all->pause_ns / NS_PER_MS);
    put(profile, "gc-pause-max", all->longest_ns / NS_PER_MS);
    put(profile, "gc-pause-p99", gc_pause_percentile(all, 99));
    put(profile, "gc-allocation-rate", round(stats.allocated * NS_PER_S / stats.allocating_ns));
    put(profile, "gc-promoted", all->promoted);
    put(profile, "gc-heap-max", all->count ? all->heap_max : NAN);
    put(profile, "gc-large-objects-max", all->count ? stats.large_max : NAN);
    return NULL;
}

typedef struct {
    double count, total_ms, longest_ms;
} Lengths;

static Error *add_length(const Interval *interval, void *context)
{
    Lengths *lengths = &((Lengths *)context)[interval->kind];
    double length_ms = (double)(interval->end_ns - interval->start_ns) / NS_PER_MS;
    lengths->count++;
    lengths->total_ms += length_ms;
    lengths->longest_ms = fmax(lengths->longest_ms, length_ms);
    return NULL;
}

/* Every kind with stacks has the JIT's events, to name them. They are not what it is about. */
static Error *put_intervals(const Survey *survey)
{
    Profile *profile = survey->profile;
    if (profile->origin.kind && !is_kind(profile, "timeline") && !is_kind(profile, "events"))
        return NULL;
    Lengths lengths[INTERVAL_KIND_COUNT] = {0};
    TRY(intervals_read(survey, INTERVALS_OF(INTERVAL_JIT) | INTERVALS_OF(INTERVAL_REQUEST), false,
                       add_length, lengths));
    const Lengths *jit = &lengths[INTERVAL_JIT], *requests = &lengths[INTERVAL_REQUEST];
    if (jit->count > 0 || is_kind(profile, "timeline")) {
        put(profile, "jit-methods", jit->count);
        put(profile, "jit-time", jit->total_ms);
    }
    if (requests->count > 0) {
        put(profile, "request-rate", per_second(profile, requests->count));
        put(profile, "request-mean", requests->total_ms / requests->count);
        put(profile, "request-max", requests->longest_ms);
    }
    return NULL;
}

static void put_cost(Profile *profile, const char *name, CostId id, double scale)
{
    int metric = profile_find_metric(profile, event_costs[id].metric);
    double total = 0;
    for (uint32_t row = 0; metric >= 0 && row < profile->row_count; row++)
        total += profile_values(profile, row)[metric];
    if (metric >= 0)
        put(profile, name, per_second(profile, total * scale));
}

/* Gives each member of `entries` a figure, up to the limit. */
static void put_each(Profile *profile, const char *prefix, json_t *entries, const char *dividend,
                     double (*divisor)(const Profile *profile, const json_t *entry))
{
    const char *key;
    json_t *entry;
    unsigned count = 0;
    json_object_foreach (entries, key, entry) {
        g_autofree char *name = g_strconcat(prefix, key, NULL);
        if (count++ < MAX_COUNTER_FIGURES)
            put(profile, name, json_get_number(entry, dividend) / divisor(profile, entry));
    }
    if (count > MAX_COUNTER_FIGURES)
        json_append_once(profile->origin.warnings, "only the first %d of the '%s' figures are kept",
                         MAX_COUNTER_FIGURES, prefix);
}

static double readings_of(const Profile *profile, const json_t *counter)
{
    return json_get_number(counter, "readings");
}

static double seconds_of(const Profile *profile, const json_t *unused)
{
    return 1 / per_second(profile, 1);
}

Error *event_figures_read(const Survey *survey)
{
    Profile *profile = survey->profile;
    put_cost(profile, "allocation-rate", COST_ALLOCATIONS, 1);
    put_cost(profile, "exception-rate", COST_EXCEPTIONS, 1);
    put_cost(profile, "lock-wait-rate", COST_LOCK_WAITS, 1.0 / NS_PER_MS);
    TRY(put_gc(survey));
    TRY(put_intervals(survey));

    g_autoptr(json_t) counters = NULL;
    TRY(counters_read(survey, &counters));
    put_each(profile, "counter:", counters, "sum", readings_of);
    if (!is_kind(profile, "events"))
        return NULL;
    g_autoptr(json_t) query = json_pack("{si}", "limit", 1);
    g_autoptr(json_t) answer = json_object();
    TRY(event_rows_read(survey, query, answer));
    put_each(profile, "event-rate:", json_object_get(answer, "types"), "count", seconds_of);
    return NULL;
}
