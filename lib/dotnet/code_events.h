/* The runtime's events that name code, types and the process, which the agent also keeps or writes.
 */
#pragma once

#include "lib/spec/catalogue.h"

/* Of PROVIDER_RUNTIME. */
enum {
    EVENT_TYPE_NAMES = 15,
    EVENT_METHOD_LOAD = 143,
    EVENT_METHOD_UNLOAD = 144,
    EVENT_MODULE_LOAD = 152,
    EVENT_MODULE_UNLOAD = 153,
    EVENT_IL_MAP = 190,
};

/* EventPipe's rundowns come at the end of a session; other tools' may come at its start. */
#define PROVIDER_RUNDOWN PROVIDER_RUNTIME "Rundown"
enum {
    RUNDOWN_METHOD_AT_START = 143,
    RUNDOWN_METHOD = 144,
    RUNDOWN_COMPLETE = 146,
    RUNDOWN_IL_MAP_AT_START = 149,
    RUNDOWN_IL_MAP = 150,
    RUNDOWN_MODULE_AT_START = 153,
    RUNDOWN_MODULE = 154,
};

/** Its one event, ProcessInfo, has the command line. */
#define PROVIDER_EVENTPIPE "Microsoft-DotNETCore-EventPipe"
