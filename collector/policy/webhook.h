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

/** Leaves only the scheme, host and port of an object's "webhook", which passed the check or is
 * null. */
void webhook_redact(json_t *owner);
