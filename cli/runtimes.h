/*
 * Finds the data access library for a dump. It is code, so it comes only from where the user has
 * installed .NET or points to, and never from a place that the dump names.
 */
#pragma once

#include "lib/base/json.h"
#include "lib/dumps/runtime.h"

/** `given` is the library or its directory, or NULL. The error says which build is needed. */
Error *runtimes_find_library(const RuntimeBuild *build, const char *given, json_t *warnings,
                             char **ret_path);

/** Opens a regular file for reading, and never a device or a pipe. Gives -1, with errno. */
int runtimes_open_plain_file(const char *path);
