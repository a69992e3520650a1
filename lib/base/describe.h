/*
 * A program's tables as JSON. Each program prints its own when its only argument is DESCRIBE_FLAG,
 * and deploy/reference makes man pages, completions and docs/reference.md of that.
 */
#pragma once

#include "lib/base/options.h"

#define DESCRIBE_FLAG "--describe"

json_t *describe_option(const OptionSpec *option);

/** Prints `description` with the version added, frees it, and returns the exit status. */
int describe_print(json_t *description);

/** The same for a program without commands. `help` has usage lines, an empty one, then prose. */
int describe_daemon(const char *help, OptionGroups groups);
