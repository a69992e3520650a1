/* The host daemon: keeps a channel to the collector, and does what comes through it. */
#pragma once

#include "agent/daemon/settings.h"

/** Returns after SIGINT or SIGTERM, or when the collector refuses this agent for good. */
Error *daemon_run(const Settings *settings);
