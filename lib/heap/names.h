/* The names of types in a heap. Strings that are returned are the caller's. */
#pragma once

#include "lib/base/error.h"

/** "List`1[System.String]" as "List<System.String>", which is how .gcdump files spell it. */
char *heap_name_from_runtime(const char *name);

/** The length of the name without a size bucket, which is no part of a type. */
size_t heap_name_unbucketed_length(const char *name);

/** Reads like C# and survives a rebuild: no size bucket, no '+', no ordinal of the compiler's. */
char *heap_name_tidy(const char *name);

/** "Orders" for "/app/Orders.dll"; NULL where the path is NULL or stands for an unknown module. */
char *heap_module_tidy(const char *path);

/** How well what a user typed matches a name: whole, without its namespace, in part, or 0. */
int heap_name_closeness(const char *name, const char *typed);

/** Whether it is an array or a type of .NET itself, whose growth says nothing without its owner. */
bool heap_name_is_framework(const char *module, const char *name);

/** Whether it names a root or a group of roots, and no type. */
static inline bool heap_name_is_marker(const char *name)
{
    return *name == '[';
}
