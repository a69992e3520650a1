#include "agent/capture/conditions/needs.h"

#include "lib/spec/runtime_events.h"

Error *needs_add(Needs *needs, const Provider *provider)
{
    if (!needs->providers) {
        needs->providers = provider_list_new();
        needs->runtime_ids = g_array_new(false, false, sizeof(uint32_t));
    }
    return provider_list_add(needs->providers, provider);
}

Error *needs_add_runtime_event(Needs *needs, const char *name)
{
    const RuntimeEvent *event = runtime_event_find(name);
    TRY(needs_add(needs, &(Provider){PROVIDER_RUNTIME, event->keyword, event->level}));
    for (size_t i = 0; i < needs->runtime_ids->len; i++)
        if (g_array_index(needs->runtime_ids, uint32_t, i) == event->id)
            return NULL;
    g_array_append_val(needs->runtime_ids, event->id);
    return NULL;
}

Error *needs_add_logs(Needs *needs, uint64_t keywords)
{
    return needs_add(needs, &(Provider){PROVIDER_LOGGING, keywords, LEVEL_VERBOSE, APP_LOG_FILTER});
}

Error *needs_add_event_counters(Needs *needs, const char *source)
{
    return needs_add(needs, &(Provider){source, 0, LEVEL_CRITICAL, "EventCounterIntervalSec=1"});
}

void needs_add_instrument(Needs *needs, const char *meter, const char *instrument)
{
    if (needs->instruments)
        g_string_append_c(needs->instruments, ',');
    else
        needs->instruments = g_string_new(NULL);
    g_string_append_printf(needs->instruments, "%s\\%s", meter, instrument);
}

/* The settings are those of kind counters and dotnet-counters, so that all can share a session. */
Error *needs_finish(Needs *needs)
{
    if (!needs->instruments)
        return NULL;
    TRY(needs_add(needs, &(Provider){PROVIDER_METRICS, KEYWORD_METER_VALUES, LEVEL_INFORMATIONAL}));
    g_autofree char *client = g_uuid_string_random();
    g_autofree char *arguments =
        g_strdup_printf("SessionId=SHARED;ClientId=%s;RefreshInterval=1;MaxTimeSeries=1000;"
                        "MaxHistograms=10;Metrics=\"%s\"",
                        client, needs->instruments->str);
    /* Set afterwards, because the list would read the \r of Meter\requests as an escape. */
    ProviderList *list = needs->providers;
    list->rows[list->count - 1].arguments = g_string_chunk_insert(list->text, arguments);
    return NULL;
}

void needs_clear(Needs *needs)
{
    provider_list_free(needs->providers);
    if (needs->runtime_ids)
        g_array_unref(needs->runtime_ids);
    if (needs->instruments)
        g_string_free(needs->instruments, true);
    *needs = (Needs){0};
}
