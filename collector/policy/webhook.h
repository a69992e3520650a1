/*
 * Posts findings and firings to the webhooks of their schedules and triggers, at least once each.
 * A webhook's URL is often its password, so no error or log line here holds it.
 */
#pragma once

#include "collector/store/store.h"

typedef struct Webhooks Webhooks;

Webhooks *webhooks_start(Store *store);
void webhooks_stop(Webhooks *webhooks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Webhooks, webhooks_stop)

Error *webhook_check(const char *url);

/** The scheme, host and port of a URL that passed the check; JSON null for NULL. */
json_t *webhook_redacted(const char *url);
