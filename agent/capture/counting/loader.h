/*
 * Gets the tracer library into a process. The process loads the installed file if it sees that, and
 * otherwise a copy, which is made with its own rights and removed at once.
 */
#pragma once

#include "agent/target/target.h"

/** The path of the installed file. */
Error *loader_find_library(char **ret);

/** Into a running process. Its socket listens when this returns. */
Error *loader_attach(const Target *target, Waiter waiter, const char *library);

/** Into a runtime that is held at its start. It loads the library when it is resumed. */
Error *loader_arrange(const Target *target, Waiter waiter, const char *library);
