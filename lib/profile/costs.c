#include "lib/profile/costs.h"

#include <string.h>

#include "lib/profile/rewrite.h"

const EventCost event_costs[] = {
    [COST_ALLOCATIONS] = {"alloc", "allocated", "bytes", "allocation-samples", true},
    [COST_EXCEPTIONS] = {"exceptions", "exceptions", "exceptions", "exceptions"},
    [COST_LOCK_WAITS] = {"contention", "lock-wait", UNIT_NANOSECONDS, "lock-waits"},
};

const EventCost *event_cost_find(const char *metric)
{
    for (const EventCost *cost = event_costs; metric && cost < event_costs + COST_COUNT; cost++)
        if (strcmp(metric, cost->metric) == 0 || strcmp(metric, cost->counter) == 0)
            return cost;
    return NULL;
}

static bool has_costs(const Profile *profile)
{
    if (g_strcmp0(profile->origin.format, "nettrace") != 0)
        return false;
    for (uint32_t i = 1; i < profile->metric_count; i++)
        if (event_cost_find(profile->metrics[i].name))
            return true;
    return false;
}

static bool has_other_values(const Profile *profile, uint32_t row, uint32_t event_metrics)
{
    for (uint32_t i = 1; i < profile->metric_count; i++)
        if (!(event_metrics >> i & 1) && profile_values(profile, row)[i] != 0)
            return true;
    return false;
}

Profile *profile_select_cost(const Profile *profile, const char *metric)
{
    int index = profile_find_metric(profile, metric);
    if (index < 0 || !has_costs(profile))
        return NULL;
    const EventCost *usual = event_cost_find(profile->metrics[profile->default_metric].name);
    const EventCost *cost = index == 0 ? usual : event_cost_find(profile->metrics[index].name);
    int counter = cost ? MAX(profile_find_metric(profile, cost->counter), 0) : 0;
    uint32_t event_metrics = 0;
    for (uint32_t i = 1; i < profile->metric_count; i++)
        event_metrics |= (uint32_t)(event_cost_find(profile->metrics[i].name) != NULL) << i;

    Profile *selected = profile_new_like(profile, profile->frames);
    profile_copy_stacks(selected, profile);
    double samples = 0;
    for (uint32_t row = 0; row < profile->row_count; row++) {
        double count = profile_values(profile, row)[counter];
        bool kept = cost ? count != 0
                         : (count != 0 && !usual) || has_other_values(profile, row, event_metrics);
        uint32_t copy = selected->row_count;
        if (kept)
            profile_copy_row(selected, &profile->rows[row], profile, row);
        if (selected->row_count > copy)
            samples += selected->values[(size_t)copy * selected->metric_count] = count;
    }
    if (cost) {
        Quality *quality = &selected->origin.quality;
        quality->samples = samples;
        quality->cut_stacks = quality->sampled_cpu_ns = quality->kernel_cpu_ns = 0;
        profile_measure_quality(selected);
    }
    return selected;
}
