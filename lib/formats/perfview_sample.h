/* A sample as both of PerfView's formats hold it. Their readers survey the samples, then add them.
 */
#pragma once

#include "lib/profile/profile.h"

typedef struct {
    double time_ms; /* NAN when it has none */
    double metric, count;
} PerfViewSample;

typedef struct {
    char unit[64]; /* "" unless the file names one */
    bool timed;
    double first_ms, last_ms, end_ms, largest_metric;
    double scale; /* for import_weight */
    bool lasting; /* the metric is how long a sample took */
} PerfViewSurvey;

/** A sample with the values that absent members stand for. */
PerfViewSample perfview_sample_new(void);

void perfview_survey(PerfViewSurvey *survey, const PerfViewSample *sample);

/** Declares the metric and the range of times, once every sample is surveyed. */
void perfview_declare(PerfViewSurvey *survey, Profile *profile);

Error *perfview_add(const PerfViewSurvey *survey, const PerfViewSample *sample, StackId stack,
                    Profile *profile);

/** The unit that perfview_sample_of gives metrics in. */
const char *perfview_unit(const Profile *profile);
PerfViewSample perfview_sample_of(const Profile *profile, uint32_t row);
