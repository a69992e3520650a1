/*
 * Makes a packed profile of a continuous trace, which is a thirtieth of the size and spares the
 * collector most of its work. A target wrote much of the trace, so a sandboxed helper reads it.
 */
#pragma once

#include <stdatomic.h>

#include "lib/base/error.h"

#define CONDENSER_COMMAND "condense"

/** Gives up soon after `cancel` is set. */
Error *condense_trace(int fd, const atomic_bool *cancel, GBytes **ret);

/** The helper's side: the trace is on stdin. */
G_GNUC_NORETURN void condenser_main(void);
