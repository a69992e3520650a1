#include "lib/spec/cost.h"

#include <string.h>

static const struct {
    const char *kind, *cost;
} kind_costs[] = {
    {"heap", "Stops the process for a full collection and a walk of every object."},
    {"dump", "Stops the process while its memory is written to disk."},
    {"timeline", "Writes an event for each task, lock wait, exception, request and log line, "
                 "which slows a busy service."},
    {"gc", "Writes a few events for each collection; cheap enough for days."},
    {"alloc", "Takes a stack for about every 100 kB allocated, so the cost follows the rate of "
              "allocation."},
    {"native", "Takes a stack for each mapping of memory and for page faults."},
    {"exceptions", "Takes a stack for each exception, so the cost follows their number."},
    {"contention", "Takes a stack for each wait for a lock, so the cost follows their number."},
    {"calls", "Compiles the chosen methods again, and adds a few nanoseconds to each call."},
    {"lines", "Compiles the chosen methods again, and adds a few nanoseconds to each line."},
    {"counters", "Reads the counters once an interval; cheap enough for days."},
};

static void describe_sampling(const CaptureSpec *spec, json_t *sentences)
{
    if (spec->engine != ENGINE_RUNTIME)
        json_append_once(sentences, "Interrupts each running thread %u times a second, briefly%s.",
                         spec->rate_hz,
                         spec->kernel.waits ? ", and takes a stack when it waits" : "");
    if (spec->engine != ENGINE_KERNEL)
        json_append_once(sentences,
                         "%s runtime's sampler stops the process about once a millisecond, which "
                         "costs several percent, and more with many threads.",
                         spec->engine == ENGINE_AUTO ? "On a host that forbids perf_event, the"
                                                     : "The");
}

json_t *cost_describe(const CaptureSpec *spec)
{
    json_t *sentences = json_array();
    if (spec->walks_heap)
        json_append_once(sentences, "Its providers walk the heap, which stops the process.");
    if (spec->kind->loads_code)
        json_append_once(sentences, "Note that " COUNTING_NOTICE ".");
    if (spec->kernel.malloc)
        json_append_once(sentences, "Slows every malloc and free.");
    for (size_t i = 0; i < G_N_ELEMENTS(kind_costs); i++)
        if (strcmp(kind_costs[i].kind, spec->kind->name) == 0)
            json_append_once(sentences, "%s", kind_costs[i].cost);
    if (spec->samples_stacks)
        describe_sampling(spec, sentences);
    if (spec->kernel.events || json_array_size(sentences) == 0 ||
        (spec->given && spec->given->count > 0))
        json_append_once(sentences, "The cost of the chosen events follows their number.");
    if (spec->ring_bytes)
        json_append_once(sentences, "This goes on for as long as the ring is armed.");
    if (!spec->kind->pauses && !spec->kind->loads_code)
        json_append_once(sentences,
                         "The process holds at most %u MiB of events, and only while the agent "
                         "is behind.",
                         spec->buffer_mib);
    return sentences;
}
