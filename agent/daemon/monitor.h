/*
 * Answers GET /metrics, /healthz and /readyz on a thread of its own, one client at a time. The
 * agent runs as root, so it links no HTTP server, and only compares a request's start with those.
 */
#pragma once

#include "lib/base/error.h"

typedef struct Monitor Monitor;

/** Sets the meters before each answer, and says whether the agent is ready. */
typedef bool (*MonitorMeasure)(void *context);

Error *monitor_start(const char *address, MonitorMeasure measure, void *context, Monitor **ret);
void monitor_stop(Monitor *monitor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Monitor, monitor_stop)
