#include "lib/spec/ring.h"

#include <inttypes.h>

#include "lib/base/units.h"

enum { MIN_RING_MIB = 1, DEFAULT_RING_MIB = 64, MAX_RING_MIB = 4096 };
enum { MIN_BEFORE_S = 1, BEFORE_CONDITION_S = 30, MAX_BEFORE_DAYS = 30 };

Error *ring_spec_parse(const Options *options, CaptureSpec *spec)
{
    bool on_condition = options_has(options, "stop-on") && kind_takes(spec->kind, "ring");
    if (!on_condition && !options_has(options, "ring") && !options_has(options, "before"))
        return NULL;
    uint64_t bytes = DEFAULT_RING_MIB * MIB;
    TRY(options_size(options, "ring", &bytes));
    if (bytes < MIN_RING_MIB * MIB || bytes > MAX_RING_MIB * MIB)
        return error_new(ERROR_MISUSE, "--ring must be from %dM to %dM, not '%s'", MIN_RING_MIB,
                         MAX_RING_MIB, options_text(options, "ring"));
    int64_t ns = on_condition ? BEFORE_CONDITION_S * NS_PER_S : 0;
    TRY(options_duration(options, "before", &ns));
    if (options_has(options, "before") &&
        (ns < MIN_BEFORE_S * NS_PER_S || ns > NS_PER_DAY * MAX_BEFORE_DAYS))
        return error_new(ERROR_MISUSE, "--before must be from %ds to %dd, not '%s'", MIN_BEFORE_S,
                         MAX_BEFORE_DAYS, options_text(options, "before"));
    if (spec->walks_heap)
        return error_new(ERROR_MISUSE, "a ring takes no providers that walk the heap");
    spec->ring_bytes = bytes / MIB * MIB;
    spec->before_ms = ns / NS_PER_MS;
    return NULL;
}

void ring_spec_settings(const CaptureSpec *spec, json_t *settings)
{
    g_autofree char *ring = g_strdup_printf("%" PRIu64 "M", spec->ring_bytes / MIB);
    g_autofree char *before = duration_format(spec->before_ms * NS_PER_MS);
    if (spec->ring_bytes)
        json_object_set_new(settings, "ring", json_text(ring));
    if (spec->before_ms)
        json_object_set_new(settings, "before", json_text(before));
}
