/* The variables that a process started with. */
#pragma once

#include "agent/target/procfs.h"
#include "lib/base/units.h"

enum { MAX_ENVIRONMENT_BYTES = 2 * MIB };

/** For proc_variable, which also takes the NULL that this gives, with errno, on failure. */
static inline GString *environment_read(const Proc *proc)
{
    return proc_read(proc->fd, "environ", MAX_ENVIRONMENT_BYTES);
}
