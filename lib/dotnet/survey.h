/*
 * The first of two passes over a nettrace. It gathers all that the samples need and that may come
 * after them in the file: names, CPU times and the range of time. It also fills in the origin.
 */
#pragma once

#include "lib/dotnet/code_map.h"
#include "lib/dotnet/cpu_log.h"
#include "lib/dotnet/event_types.h"

typedef enum {
    SAMPLE_NONE,
    SAMPLE_RUNTIME, /* the sample profiler's: a u32 that is SAMPLE_TYPE_MANAGED or not */
    SAMPLE_CPU,     /* Universal: a varint that counts intervals */
    SAMPLE_SWITCH,  /* Universal: a varint of the ticks that the thread was switched out */
    SAMPLE_ALLOC,   /* these three are of native memory: see kernel_events.h */
    SAMPLE_FREE,
    SAMPLE_FAULTS,
    SAMPLE_KIND_COUNT,
} SampleKind;

enum { SAMPLE_TYPE_MANAGED = 2 };

typedef struct {
    Profile *profile;
    CodeMap *code;
    CpuLog cpu;
    uint64_t samples[SAMPLE_KIND_COUNT];
    int64_t first_sample_ns, last_sample_ns, interval_ns;
    bool has_rundown;
    const Input *input;
    Meanings meanings; /* of the events that there are */

    /* Private. */
    int64_t last_event_ns;
    int64_t last_recorded_ns; /* of what is not written after the session's stop */
    bool has_stop;
    uint64_t managed_samples, external_moves;
    GArray *last_stacks; /* by thread */
    json_t *processes;   /* by pid */
    json_t *asked;       /* the names of the providers that the user gave; or NULL */
    bool agent_started, agent_ended;
} Survey;

/** Clear `survey` also after a failure. */
Error *survey_run(const Input *input, Profile *profile, Survey *survey);
void survey_clear(Survey *survey);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Survey, survey_clear)

/** Whether the runtime told managed from external samples; .NET 9 and early 10 hardly ever do. */
bool survey_type_works(const Survey *survey);

/** Uses the type's memo. */
SampleKind survey_sample_kind(EventType *type);

/** The profile's id for the thread. Uses the thread's memo. */
static inline ThreadId survey_thread(Profile *profile, TraceThread *thread)
{
    if (G_UNLIKELY(!thread->memo))
        thread->memo = profile_thread(profile, thread->pid, thread->tid, NULL, thread->name) + 1;
    return thread->memo - 1;
}
