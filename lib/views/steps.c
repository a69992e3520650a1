#include "lib/views/steps.h"

#include "lib/base/text.h"

enum { MAX_DEFAULT_POINTS = 60 };

int64_t steps_default_us(int64_t span_us)
{
    static const int64_t steps_s[] = {60, 300, 900, 3600, 21600, 86400, 604800};
    size_t i = 0;
    while (i + 1 < G_N_ELEMENTS(steps_s) &&
           span_us / G_USEC_PER_SEC / steps_s[i] >= MAX_DEFAULT_POINTS)
        i++;
    return steps_s[i] * G_USEC_PER_SEC;
}

Error *steps_check_dates(const char *source, uint64_t dated, uint64_t undated, json_t *report)
{
    if (dated == 0)
        return error_hint(error_new(ERROR_CONFLICT, "%s does not say when it was captured", source),
                          "'fleetprof import FILE --time TIME' gives a file a place in history");
    if (undated)
        json_append_once(json_object_get(report, "warnings"),
                         "left out %.0f capture%s without a time", (double)undated,
                         text_plural(undated));
    return NULL;
}
