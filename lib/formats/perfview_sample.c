#include "lib/formats/perfview_sample.h"

#include <math.h>
#include <string.h>

#include "lib/formats/export.h"
#include "lib/formats/import.h"

#define MILLISECONDS "milliseconds"

PerfViewSample perfview_sample_new(void)
{
    return (PerfViewSample){.time_ms = NAN, .metric = 1, .count = 1};
}

void perfview_survey(PerfViewSurvey *survey, const PerfViewSample *sample)
{
    survey->largest_metric = MAX(survey->largest_metric, sample->metric);
    if (isnan(sample->time_ms))
        return;
    survey->first_ms = survey->timed ? MIN(survey->first_ms, sample->time_ms) : sample->time_ms;
    survey->last_ms = MAX(survey->last_ms, sample->time_ms);
    survey->end_ms = MAX(survey->end_ms, sample->time_ms + MAX(sample->metric, 0));
    survey->timed = true;
}

static const char *unit_of(const PerfViewSurvey *survey)
{
    return *survey->unit ? survey->unit : MILLISECONDS;
}

void perfview_declare(PerfViewSurvey *survey, Profile *profile)
{
    survey->scale = import_sole_metric(profile, unit_of(survey));
    survey->lasting = strcmp(unit_of(survey), MILLISECONDS) == 0;
    if (!survey->timed)
        return;
    if (!*survey->unit && survey->largest_metric > MAX(2 * survey->last_ms, 1000))
        json_append_once(
            profile->origin.warnings,
            "the file does not name its unit: it was taken for milliseconds, but a sample "
            "that outlasts the capture suggests bytes or counts");
    profile->origin.duration_ns =
        import_time((survey->lasting ? survey->end_ms : survey->last_ms) * NS_PER_MS);
    profile_set_range(profile, import_time(survey->first_ms * NS_PER_MS),
                      profile->origin.duration_ns);
}

Error *perfview_add(const PerfViewSurvey *survey, const PerfViewSample *sample, StackId stack,
                    Profile *profile)
{
    double values[2] = {sample->count};
    values[profile->default_metric] = import_weight(sample->metric, survey->scale);
    profile_add(
        profile,
        &(Sample){
            .stack = stack,
            .time_ns = isnan(sample->time_ms) ? NO_TIME : import_time(sample->time_ms * NS_PER_MS),
            .span_ns = survey->lasting ? import_time(sample->metric * NS_PER_MS) : 0,
            .values = values,
        });
    return profile_check(profile);
}

const char *perfview_unit(const Profile *profile)
{
    return unit_nanoseconds(export_unit(profile)) ? MILLISECONDS : export_unit(profile);
}

PerfViewSample perfview_sample_of(const Profile *profile, uint32_t row)
{
    int64_t time_ns = export_time(profile, row);
    double unit_ns = unit_nanoseconds(export_unit(profile)), weight = export_weight(profile, row);
    return (PerfViewSample){
        .time_ms = time_ns == NO_TIME ? NAN : (double)time_ns / NS_PER_MS,
        .metric = unit_ns ? weight * unit_ns / NS_PER_MS : weight,
        .count = profile_values(profile, row)[0],
    };
}
