/* The table behind event_types.h, and the runtime's names for its numbers. */
#pragma once

#include "lib/dotnet/event_types.h"

#define ANY_ID UINT32_MAX

typedef struct {
    const char *provider; /* NULL for any */
    uint32_t id;          /* or ANY_ID, to match by name */
    const char *name;     /* with ANY_ID, NULL for any */
    Meaning meaning;
    const char *layout; /* NAME:TYPE between spaces, u32 by default; NULL if it describes itself */
} KnownEvent;

/** The first match holds. */
extern const KnownEvent known_events[];

typedef struct {
    const char *name;
    FieldType type;
    const char *const *values;
} LayoutType;

extern const LayoutType layout_types[];

/** Ends with NULL. */
extern const char *const gc_reasons[];
