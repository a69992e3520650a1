#include "lib/dotnet/event_reading.h"

#include "lib/dotnet/event_costs.h"
#include "lib/dotnet/event_figures.h"
#include "lib/dotnet/flow.h"
#include "lib/dotnet/native_memory.h"
#include "lib/dotnet/queries.h"

struct EventReading {
    const Survey *survey;
    Flow *flow; /* or NULL */
};

static bool revise(Sample *sample, void *flow)
{
    flow_revise(flow, sample);
    return true;
}

/* A query about something else, such as a heap, is not for this reader. */
static bool has_query(const Profile *profile)
{
    return json_object_get(profile->options.query, "about") != NULL;
}

/* Only the views that show threads look at the rows as well as at the answer. */
static bool wants_rows(const Profile *profile)
{
    return !has_query(profile) || profile->options.threads;
}

Error *event_reading_begin(const Survey *survey, EventReading **ret)
{
    Profile *profile = survey->profile;
    g_autoptr(EventReading) reading = g_new(EventReading, 1);
    *reading = (EventReading){survey};
    bool has_own_metrics = is_native_memory(profile);
    if (!has_own_metrics)
        event_costs_declare(survey);
    if (!has_own_metrics && wants_rows(profile))
        TRY(flow_read(survey, &reading->flow));
    profile->revise = reading->flow ? revise : NULL;
    profile->revise_context = reading->flow;
    *ret = g_steal_pointer(&reading);
    return NULL;
}

void event_reading_free(EventReading *reading)
{
    if (!reading)
        return;
    reading->survey->profile->revise = NULL;
    flow_free(reading->flow);
    g_free(reading);
}

bool event_reading_wants_samples(const EventReading *reading)
{
    const Profile *profile = reading->survey->profile;
    return wants_rows(profile) &&
           (!event_costs_asked(profile) || profile->options.figures || profile->options.details);
}

Error *event_reading_finish(EventReading *reading)
{
    const Survey *survey = reading->survey;
    Profile *profile = survey->profile;
    if (event_costs_asked(profile))
        profile_set_range(profile, 0, profile->origin.duration_ns);
    if (wants_rows(profile))
        TRY(event_costs_read(survey));
    if (profile->options.figures)
        TRY(event_figures_read(survey));
    if (has_query(profile))
        TRY(query_answer(survey));
    return profile_check(profile);
}
