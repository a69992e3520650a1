/* What a lookout's session must ask the runtime for. */
#pragma once

#include "agent/target/ipc.h"

#define APP_LOG_FILTER "FilterSpecs=UseAppFilters"

/* Start from zeros. */
typedef struct {
    ProviderList *providers; /* NULL while nothing is needed */
    GArray *runtime_ids;     /* of uint32_t: the runtime's own events that matter */
    GString *instruments;
} Needs;

Error *needs_add(Needs *needs, const Provider *provider);

/** `name` is one of runtime_events. */
Error *needs_add_runtime_event(Needs *needs, const char *name);

/** ILogger's messages, as far as the program logs them anyway. */
Error *needs_add_logs(Needs *needs, uint64_t keywords);

/** Both report once a second. */
Error *needs_add_event_counters(Needs *needs, const char *source);
void needs_add_instrument(Needs *needs, const char *meter, const char *instrument);

/** Call it once, after the last addition. */
Error *needs_finish(Needs *needs);

void needs_clear(Needs *needs);
