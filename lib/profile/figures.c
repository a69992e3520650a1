#include "lib/profile/figures.h"

#include <string.h>

static const Figure figures[] = {
    {"gc-count", "collections", "gc"},
    {"gc-gen2-count", "collections", "gc"},
    {"gc-pause-total", "ms", "gc"},
    {"gc-pause-max", "ms", "gc", true},
    {"gc-pause-p99", "ms", "gc"},
    {"gc-paused-percent", "%", "gc"},
    {"gc-allocation-rate", "bytes/s", "gc"},
    {"gc-promoted", "bytes", "gc"},
    {"gc-heap-max", "bytes", "gc", true},
    {"gc-large-objects-max", "bytes", "gc", true},
    {"jit-methods", "methods", "timeline"},
    {"jit-time", "ms", "timeline"},
    {"request-rate", "/s", "timeline"},
    {"request-mean", "ms", "timeline"},
    {"request-max", "ms", "timeline", true},
    {"allocation-rate", "bytes/s", "alloc"},
    {"exception-rate", "/s", "exceptions"},
    {"lock-wait-rate", "ms/s", "contention"},
    {"counter:", "", "counters"},
    {"event-rate:", "/s", "events"},
};

const Figure *figure_find(const char *name)
{
    for (size_t i = 0; name && i < G_N_ELEMENTS(figures); i++)
        if (g_str_has_suffix(figures[i].name, ":") ? g_str_has_prefix(name, figures[i].name)
                                                   : strcmp(name, figures[i].name) == 0)
            return &figures[i];
    return NULL;
}
