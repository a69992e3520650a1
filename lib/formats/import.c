#include "lib/formats/import.h"

#include <math.h>

static const struct {
    const char *name, *symbol;
    double ns;
} time_units[] = {
    {"nanoseconds", "ns", 1},          {"microseconds", "us", NS_PER_US},
    {"milliseconds", "ms", NS_PER_MS}, {"seconds", "s", NS_PER_S},
    {"minutes", "min", 60 * NS_PER_S}, {"hours", "h", 3600 * NS_PER_S},
};

double unit_nanoseconds(const char *unit)
{
    g_autofree char *plural = g_strconcat(unit, "s", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(time_units); i++)
        if (!g_ascii_strcasecmp(unit, time_units[i].name) ||
            !g_ascii_strcasecmp(plural, time_units[i].name) ||
            !g_ascii_strcasecmp(unit, time_units[i].symbol))
            return time_units[i].ns;
    return 0;
}

double import_metric(Profile *profile, const char *name, const char *unit)
{
    double scale = profile->options.raw ? 0 : unit_nanoseconds(unit);
    if (scale > 0 && profile_find_metric(profile, METRIC_TIME) < 0)
        name = METRIC_TIME;
    profile_add_metric(profile, name, scale > 0 ? UNIT_NANOSECONDS : unit);
    return scale;
}

double import_weight(double value, double scale)
{
    return scale > 0 ? round(value * scale) : value;
}

int64_t import_time(double ns)
{
    return llround(CLAMP(ns, 0, (double)MAX_TIME_NS));
}

void import_warn_uncounted(Profile *profile)
{
    json_append_once(profile->origin.warnings,
                     "the file holds weights but no sample counts: each weighted stack counts as "
                     "one sample, so the count says little about accuracy");
}

Error *import_check_depth(size_t depth)
{
    if (depth > MAX_STACK_DEPTH)
        return error_new(ERROR_LIMIT, "a stack is deeper than the limit of %d frames",
                         MAX_STACK_DEPTH);
    return NULL;
}
