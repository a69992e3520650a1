/*
 * Where the managed methods of one process lie, and lay in the last few seconds, from the runtime's
 * events. The events themselves, which hold the names, wait in a scratch file. Safe in any thread.
 */
#pragma once

#include "lib/base/cursor.h"

typedef struct Methods Methods;

typedef struct {
    uint64_t start;
    uint32_t size;
    uint32_t identity; /* a hash of its name, to tell it from others that had its address */
} MethodRange;

/** A GCompareDataFunc, to which ranges that overlap are equal. */
int method_range_compare(const void *left, const void *right, void *unused);

Error *methods_new(Methods **ret);
void methods_free(Methods *methods);

/** Takes the payload of a method's load or rundown event. `since_ns` is 0 for a rundown's. */
Error *methods_add(Methods *methods, Cursor payload, int64_t since_ns, int64_t now_ns);

/** Takes the payload of a method's unload event. */
void methods_remove(Methods *methods, Cursor payload, int64_t time_ns);

/** Takes the payload of an IL-to-native map: just after its load event, or before its rundown's. */
Error *methods_add_il_map(Methods *methods, Cursor payload);

/** Takes the payload of a module's load or rundown event. */
void methods_add_module(Methods *methods, Cursor payload);

bool methods_find(Methods *methods, uint64_t address, int64_t time_ns, MethodRange *ret);

/** The payload of the event of the method that methods_find finds, or NULL. */
GBytes *methods_describe(Methods *methods, uint64_t address, int64_t time_ns);

/** The same for its IL-to-native map. */
GBytes *methods_describe_il_map(Methods *methods, uint64_t address, int64_t time_ns);

/** Whether it was loaded without a map, and no rundown has listed it since. */
bool methods_awaits_map(Methods *methods, uint64_t address, int64_t time_ns);

/** The payload of the event of that method's module, or NULL. */
GBytes *methods_describe_module(Methods *methods, GBytes *method);
