/*
 * The runtime's events that a condition can wait for. They carry no names, and each needs a keyword
 * of its own: all keywords together would stop the process.
 */
#pragma once

#include "lib/spec/catalogue.h"

typedef struct {
    const char *name; /* as the events view has it */
    uint32_t id;
    uint64_t keyword;
    uint32_t level;
    const char *alias; /* as the runtime's own documents have it, where that differs; or NULL */
} RuntimeEvent;

/** Ends with an empty row. */
extern const RuntimeEvent runtime_events[];

/** By name, alias or id; NULL when there is none. */
const RuntimeEvent *runtime_event_find(const char *name);

/** Case and slashes do not count, so Request/Start is RequestStart. */
bool event_names_agree(const char *first, const char *second);
