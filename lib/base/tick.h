/* A call that long work makes now and then, by which its owner can keep a lease or end the work. */
#pragma once

#include "lib/base/error.h"

typedef struct {
    Error *(*call)(void *context); /* or NULL */
    void *context;
} Tick;

static inline Error *tick_call(Tick tick)
{
    return tick.call ? tick.call(tick.context) : NULL;
}
