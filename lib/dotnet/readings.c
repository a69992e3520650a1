#include "lib/dotnet/readings.h"

#include <math.h>
#include <string.h>

#include "lib/base/units.h"
#include "lib/dotnet/intervals.h"

static double number_or_nan(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static void read_event_counter(const char *provider, const json_t *fields, ReadingHandler *handle,
                               void *context)
{
    const json_t *payload = json_object_get(fields, "Payload");
    const char *unit = json_get_text_or(payload, "DisplayUnits", "");
    g_autofree char *rate_unit = g_strconcat(unit, "/s", NULL);
    bool is_rate = json_object_get(payload, "Increment");
    if (!is_rate && json_get_number(payload, "Count") == 0)
        return; /* nothing was measured, and its mean of 0 is none */
    handle(context, (Reading){provider, json_get_text_or(payload, "Name", UNNAMED),
                              json_get_text_or(payload, "Metadata", ""), is_rate ? rate_unit : unit,
                              is_rate ? number_or_nan(payload, "Increment") /
                                            number_or_nan(payload, "IntervalSec")
                                      : number_or_nan(payload, "Mean")});
}

/* A Meter's numbers come as text, which is empty when there is none yet. */
static double parse_number(const char *text)
{
    char *end = NULL;
    double value = text ? g_ascii_strtod(text, &end) : NAN;
    return text && end > text && !*end ? value : NAN;
}

/* The quantiles read 0.5=1.2;0.95=3.4. */
static void read_histogram(Reading reading, const char *text, ReadingHandler *handle, void *context)
{
    g_auto(GStrv) quantiles = g_strsplit(text, ";", 16);
    for (char **quantile = quantiles; *quantile; quantile++) {
        char *equals = strchr(*quantile, '=');
        if (!equals)
            continue;
        g_autofree char *name =
            g_strdup_printf("%s.p%g", reading.name, 100 * g_ascii_strtod(*quantile, NULL));
        handle(context, (Reading){reading.provider, name, reading.tags, reading.unit,
                                  parse_number(equals + 1)});
    }
}

static const char *explain_refusal(const char *event)
{
    if (g_str_has_prefix(event, "MultipleSessions"))
        return "another tool was reading the program's Meters with other settings, so they may be "
               "missing or come at its interval";
    if (g_str_has_suffix(event, "LimitReached"))
        return "the program has more time series or histograms than one session may read, so some "
               "Meters are missing";
    if (g_str_has_suffix(event, "Error"))
        return "the program failed to read a Meter; `events --name Error` says why";
    return NULL;
}

/* .NET 9 and 10 declare these two levels as sums, whose rate would show a steady queue as 0. */
static bool is_misdeclared_level(const Reading *reading)
{
    static const char *const names[] = {"dotnet.thread_pool.queue.length",
                                        "dotnet.thread_pool.thread.count", NULL};
    return g_str_equal(reading->provider, "System.Runtime") &&
           g_strv_contains(names, reading->name);
}

const char *readings_of(EventType *type, const json_t *fields, double *meter_seconds,
                        ReadingHandler *handle, void *context)
{
    if (event_meaning(type) == MEANS_EVENT_COUNTER) {
        read_event_counter(type->provider, fields, handle, context);
        return NULL;
    }
    const char *name = type->name;
    Reading reading = {
        json_get_text_or(fields, "meterName", ""), json_get_text_or(fields, "instrumentName", ""),
        json_get_text_or(fields, "tags", ""), json_get_text_or(fields, "unit", ""), NAN};
    g_autofree char *rate_unit = g_strconcat(reading.unit, "/s", NULL);
    bool is_sum = strcmp(name, "CounterRateValuePublished") == 0;
    if (strcmp(name, "CollectionStart") == 0) {
        *meter_seconds = (double)(time_from_rfc3339(json_get_text(fields, "intervalEndTime")) -
                                  time_from_rfc3339(json_get_text(fields, "intervalStartTime"))) /
                         1e6;
    } else if (is_sum && !is_misdeclared_level(&reading)) {
        reading.unit = rate_unit;
        reading.value = parse_number(json_get_text(fields, "rate")) / *meter_seconds;
    } else if (is_sum || strcmp(name, "UpDownCounterRateValuePublished") == 0) {
        reading.value = parse_number(json_get_text(fields, "value"));
    } else if (strcmp(name, "GaugeValuePublished") == 0) {
        reading.value = parse_number(json_get_text(fields, "lastValue"));
    } else if (strcmp(name, "HistogramValuePublished") == 0) {
        read_histogram(reading, json_get_text_or(fields, "quantiles", ""), handle, context);
    } else {
        return explain_refusal(name);
    }
    if (!isnan(reading.value))
        handle(context, reading);
    return NULL;
}
