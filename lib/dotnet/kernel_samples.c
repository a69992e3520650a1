#include "lib/dotnet/kernel_samples.h"

#include <math.h>

typedef struct {
    const Survey *survey;
    const EventStream *stream;
    StackNamer *namer;
    Period counted;   /* the time for which the kernel's own count is known */
    uint32_t running; /* the first of the three metrics, or 0 */
} Reader;

static double whole_microseconds(int64_t ns)
{
    return round((double)ns / 1e3) * 1e3;
}

static int64_t read_length(const Reader *reader, Cursor *in)
{
    uint64_t ticks = cursor_varint(in);
    return events_ticks_to_ns(reader->stream, (int64_t)MIN(ticks, INT64_MAX));
}

static Error *read_event(const Event *event, void *context)
{
    Reader *reader = context;
    SampleKind kind = survey_sample_kind(event->type);
    if (kind != SAMPLE_CPU && kind != SAMPLE_SWITCH)
        return NULL;
    Cursor in = event->payload;
    bool waiting = kind == SAMPLE_SWITCH;
    uint64_t intervals = waiting ? 0 : cursor_varint(&in);
    int64_t span_ns = waiting ? read_length(reader, &in)
                              : (int64_t)MIN(intervals, INT32_MAX) * reader->survey->interval_ns;
    int64_t runnable_ns = waiting && cursor_more(&in) ? read_length(reader, &in) : 0;
    if (cursor_failed(&in))
        return cursor_error(&in, "sample");
    const NamedStack *stack = NULL;
    TRY(stack_namer_find(reader->namer, event, &stack));

    /* A switch is written when the wait is over. Only its part inside a window counts. */
    Profile *profile = reader->survey->profile;
    int64_t start_ns = MAX(event->time_ns - (waiting ? span_ns : 0), 0);
    if (waiting && profile->options.windowed) {
        start_ns = MAX(start_ns, profile->options.from_ns);
        span_ns = MIN(event->time_ns, profile->options.to_ns) - start_ns;
        if (span_ns <= 0)
            return NULL;
    }
    double values[MAX_METRICS] = {1, whole_microseconds(span_ns)};
    if (reader->running) {
        double *parts = values + reader->running;
        parts[0] = waiting ? 0 : values[1];
        parts[1] = whole_microseconds(MIN(runnable_ns, span_ns));
        parts[2] = values[1] - parts[0] - parts[1];
    }
    profile_add(profile, &(Sample){stack->stack, survey_thread(profile, event->thread), waiting,
                                   start_ns, span_ns, values});
    if (!waiting && period_contains(reader->counted, event->time_ns))
        profile->origin.quality.sampled_cpu_ns += values[1];
    return NULL;
}

Error *kernel_samples_read(const Survey *survey, EventStream *stream, StackNamer *namer)
{
    Profile *profile = survey->profile;
    Reader reader = {survey, stream, namer, ALL_TIME};
    if (survey->samples[SAMPLE_SWITCH] > 0) {
        uint32_t time = profile->default_metric;
        reader.running = profile_add_metric(profile, METRIC_RUNNING, UNIT_NANOSECONDS);
        profile_add_metric(profile, METRIC_RUNNABLE, UNIT_NANOSECONDS);
        profile_add_metric(profile, METRIC_BLOCKED, UNIT_NANOSECONDS);
        profile->default_metric = time;
    }
    const CpuPoll *polls = (const CpuPoll *)survey->cpu.polls->data;
    uint32_t count = survey->cpu.polls->len;
    profile->origin.quality.kernel_cpu_ns += cpu_log_used_ns(&survey->cpu);
    if (count > 1)
        reader.counted = (Period){polls[0].time_ns, polls[count - 1].time_ns + 1};
    profile_set_range(profile, reader.running ? 0 : survey->first_sample_ns,
                      profile->origin.duration_ns);
    return events_run(stream, true, read_event, &reader);
}
