#include "lib/spec/tracing.h"

#include <string.h>

#include "lib/base/units.h"

enum { MIN_INTERVAL_MS = 100, DEFAULT_INTERVAL_MS = 1000, MAX_INTERVAL_MS = 3600 * 1000 };

#define USUAL_EVENT_SOURCES                                                                        \
    "System.Runtime," PROVIDER_HOSTING ",Microsoft-AspNetCore-Server-Kestrel,System.Net.Http"
#define USUAL_METERS                                                                               \
    "System.Runtime," PROVIDER_HOSTING ",Microsoft.AspNetCore.Server.Kestrel,System.Net.Http"

static const Provider every_allocation[] = {
    {PROVIDER_RUNTIME,
     KEYWORDS_CODE | KEYWORDS_EVERY_ALLOCATION | KEYWORD_TYPE | KEYWORD_TYPE_NAMES, LEVEL_VERBOSE},
    {0},
};

static bool reads_counters(const CaptureSpec *spec)
{
    return kind_takes(spec->kind, "counters");
}

static Error *parse_interval(const Options *options, CaptureSpec *spec)
{
    if (!reads_counters(spec) && !options_has(options, "interval"))
        return NULL;
    int64_t ns = DEFAULT_INTERVAL_MS * NS_PER_MS;
    TRY(options_duration(options, "interval", &ns));
    if (ns < MIN_INTERVAL_MS * NS_PER_MS || ns > MAX_INTERVAL_MS * NS_PER_MS)
        return error_new(ERROR_MISUSE, "--interval must be from 100ms to 1h, not '%s'",
                         options_text(options, "interval"));
    spec->interval_ms = ns / NS_PER_MS;
    return NULL;
}

static Error *parse_counter_names(const Options *options, CaptureSpec *spec)
{
    g_autoptr(GString) all = g_string_new(NULL);
    for (size_t i = 0; i < options_count(options, "counters"); i++) {
        const char *list = options_nth(options, "counters", i);
        g_auto(GStrv) names = g_strsplit(*list ? list : " ", ",", 0);
        for (char **name = names; *name; name++) {
            g_strstrip(*name);
            if (!**name || !g_utf8_validate(*name, -1, NULL) || strpbrk(*name, "\";=:*\\[]\r\n"))
                return error_hint(error_new(ERROR_MISUSE, "--counters: '%s' is no name", *name),
                                  "name whole Meters or EventSources, between commas");
            g_string_append_printf(all, "%s%s", all->len ? "," : "", *name);
        }
    }
    spec->counters = all->len ? g_strdup(all->str) : NULL;
    return NULL;
}

/* Whole seconds, because the runtime reads a decimal point by the process's culture. */
static int interval_s(const CaptureSpec *spec)
{
    return (int)((spec->interval_ms + 999) / 1000);
}

/* Counters come at any level, and the lowest keeps the source's other events away. */
static Error *add_event_counters(CaptureSpec *spec, const char *list)
{
    g_autofree char *arguments = g_strdup_printf("EventCounterIntervalSec=%d", interval_s(spec));
    g_auto(GStrv) names = g_strsplit(list, ",", 0);
    for (char **name = names; *name; name++)
        if (strcmp(*name, PROVIDER_SAMPLER) != 0)
            TRY(provider_list_add(spec->providers,
                                  &(Provider){*name, 0, LEVEL_CRITICAL, arguments}));
    return NULL;
}

/* A process has one Metrics session. These limits are dotnet-counters', so that both can share it.
 */
static Error *add_meters(CaptureSpec *spec)
{
    g_autofree char *client = g_uuid_string_random();
    g_autofree char *arguments = g_strdup_printf(
        "SessionId=SHARED;ClientId=%s;RefreshInterval=%d;MaxTimeSeries=1000;MaxHistograms=10;"
        "Metrics=\"" USUAL_METERS "%s%s\"",
        client, interval_s(spec), spec->counters ? "," : "", spec->counters ?: "");
    return provider_list_add(spec->providers, &(Provider){PROVIDER_METRICS, KEYWORD_METER_VALUES,
                                                          LEVEL_INFORMATIONAL, arguments});
}

static Error *add_counters(const Options *options, CaptureSpec *spec)
{
    TRY(parse_counter_names(options, spec));
    TRY(add_event_counters(spec, USUAL_EVENT_SOURCES));
    TRY(add_event_counters(spec, spec->counters ?: ""));
    for (const Provider *given = spec->given->rows; given->name; given++)
        if (!given->arguments && strcmp(given->name, PROVIDER_RUNTIME) != 0)
            TRY(add_event_counters(spec, given->name));
    return add_meters(spec);
}

static Error *add_given(CaptureSpec *spec)
{
    for (const Provider *given = spec->given->rows; given->name; given++) {
        if (strcmp(given->name, PROVIDER_SAMPLER) == 0)
            spec->samples_stacks = true;
        else
            TRY(provider_list_add(spec->providers, given));
    }
    const Provider *runtime = provider_find(spec->given->rows, PROVIDER_RUNTIME);
    spec->walks_heap = runtime && (runtime->keywords & KEYWORDS_HEAP_WALK);
    return NULL;
}

Error *tracing_parse(const Options *options, CaptureSpec *spec)
{
    const CaptureKind *kind = spec->kind;
    spec->providers = provider_list_new();
    spec->given = provider_list_new();
    spec->samples_stacks = kind->samples_stacks;
    spec->all_allocations = options_has(options, "all-allocations");
    if (spec->all_allocations && !spec->launched)
        return error_hint(error_new(ERROR_MISUSE, "--all-allocations needs a launch, because a "
                                                  "running runtime cannot turn it on"),
                          "fleetprof record alloc --all-allocations -o FILE -- COMMAND");
    TRY(parse_interval(options, spec));
    for (size_t i = 0; i < options_count(options, "provider"); i++)
        TRY(provider_list_parse(spec->given, options_nth(options, "provider", i)));

    TRY(provider_list_add_all(spec->providers,
                              spec->all_allocations ? every_allocation : kind->providers));
    if (reads_counters(spec))
        TRY(add_counters(options, spec));
    TRY(add_given(spec));
    if (strcmp(kind->name, "events") == 0 && spec->given->count == 0 &&
        !options_has(options, "kernel-events"))
        return error_hint(
            error_new(ERROR_MISUSE,
                      "a capture of kind events needs a --provider or --kernel-events"),
            "'fleetprof providers' lists the known ones");
    spec->needs_rundown = !kind->lasts_days || spec->given->count > 0;
    return NULL;
}

void tracing_describe(const CaptureSpec *spec, json_t *settings)
{
    g_autofree char *given = provider_list_format(spec->given);
    g_autofree char *interval = duration_format(spec->interval_ms * NS_PER_MS);
    if (*given)
        json_object_set_new(settings, "provider", json_text(given));
    if (spec->interval_ms)
        json_object_set_new(settings, "interval", json_text(interval));
    if (spec->counters)
        json_object_set_new(settings, "counters", json_text(spec->counters));
    if (spec->all_allocations)
        json_object_set_new(settings, "all-allocations", json_text("true"));
}
