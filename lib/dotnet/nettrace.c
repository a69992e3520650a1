#include "lib/dotnet/nettrace.h"

#include "lib/dotnet/attribution.h"
#include "lib/dotnet/event_reading.h"
#include "lib/dotnet/kernel_samples.h"
#include "lib/dotnet/native_memory.h"
#include "lib/dotnet/survey.h"

typedef struct {
    Profile *profile;
    const Survey *survey;
    const EventStream *stream;
    StackNamer *namer;
    Attribution *attribution; /* NULL when raw, or when the kernel took the samples */
    const TraceThread *sampler;
} Reader;

bool nettrace_sniff(const uint8_t *head, size_t size)
{
    return size >= strlen(NETTRACE_MAGIC) && !memcmp(head, NETTRACE_MAGIC, strlen(NETTRACE_MAGIC));
}

static Error *read_raw_sample(const Event *event, void *context)
{
    Reader *reader = context;
    SampleKind kind = survey_sample_kind(event->type);
    if (kind != SAMPLE_RUNTIME && kind != SAMPLE_CPU)
        return NULL;
    const NamedStack *stack = NULL;
    TRY(stack_namer_find(reader->namer, event, &stack));

    Quality *quality = &reader->profile->origin.quality;
    double before = quality->samples;
    profile_add(reader->profile,
                &(Sample){stack->stack, survey_thread(reader->profile, event->thread),
                          .time_ns = MAX(event->time_ns, 0), .values = (double[MAX_METRICS]){1}});
    if (stack->cut)
        quality->cut_stacks += quality->samples - before; /* a window may have left it out */
    return NULL;
}

static Error *read_runtime_sample(const Event *event, void *context)
{
    Reader *reader = context;
    if (survey_sample_kind(event->type) != SAMPLE_RUNTIME)
        return NULL;
    if (event->capture_thread != event->thread && event->capture_thread != reader->sampler) {
        reader->sampler = event->capture_thread;
        attribution_mark_sampler(reader->attribution,
                                 survey_thread(reader->profile, event->capture_thread));
    }
    const NamedStack *stack = NULL;
    TRY(stack_namer_find(reader->namer, event, &stack));
    Cursor in = event->payload;
    attribution_add(reader->attribution, survey_thread(reader->profile, event->thread),
                    MAX(event->time_ns, 0), stack, cursor_u32(&in) == SAMPLE_TYPE_MANAGED);
    return NULL;
}

static void explain_attribution(const Survey *survey, double profiler_ns, Origin *origin)
{
    json_append_once(origin->warnings, "the runtime samples only at safe points, so a short "
                                       "method's time can show under its caller");
    if (survey->cpu.polls->len < 2)
        json_append_once(origin->warnings,
                         "the trace has no CPU times of threads, so running and waiting are told "
                         "apart by their stacks alone; `fleetprof record cpu` measures them");

    /* In coarse steps, so that a merged view has one warning and not one for each capture. */
    static const int percents[] = {50, 25, 5};
    for (size_t i = 0; i < G_N_ELEMENTS(percents) && profiler_ns > 0; i++) {
        if (100 * profiler_ns >= origin->quality.kernel_cpu_ns * percents[i]) {
            json_append_once(origin->warnings,
                             "the runtime's sampler used %d%% or more of the process's CPU time "
                             "itself, which is left out",
                             percents[i]);
            break;
        }
    }
}

static Error *read_samples(const Input *input, const Survey *survey, bool from_runtime)
{
    Profile *profile = survey->profile;
    g_autoptr(EventStream) stream = NULL;
    TRY(events_open(input, &stream));
    bool all_listed = from_runtime && survey->has_rundown && profile->origin.quality.complete;
    g_autoptr(StackNamer) namer =
        stack_namer_new(stream, survey->code, profile, from_runtime, all_listed);
    Reader reader = {profile, survey, stream, namer};
    if (is_native_memory(profile))
        return native_memory_read(survey, stream, namer);
    if (!from_runtime && !profile->options.raw)
        return kernel_samples_read(survey, stream, namer);
    profile_set_range(profile, survey->first_sample_ns, profile->origin.duration_ns);
    if (profile->options.raw)
        return events_run(stream, true, read_raw_sample, &reader);

    g_autoptr(Attribution) attribution =
        attribution_new(profile, &survey->cpu, survey->interval_ns, survey_type_works(survey));
    reader.attribution = attribution;
    TRY(events_run(stream, true, read_runtime_sample, &reader));
    explain_attribution(survey, attribution_finish(attribution), &profile->origin);
    return NULL;
}

Error *nettrace_read(const Input *input, Profile *profile)
{
    Origin *origin = &profile->origin;
    g_free(origin->format);
    origin->format = g_strdup("nettrace");
    g_auto(Survey) survey = {0};
    TRY(survey_run(input, profile, &survey));
    if (!profile->options.raw && !is_native_memory(profile))
        profile_add_metric(profile, METRIC_TIME, UNIT_NANOSECONDS);
    g_autoptr(EventReading) events = NULL;
    TRY(event_reading_begin(&survey, &events));
    if (survey.first_sample_ns > survey.last_sample_ns && !is_native_memory(profile)) {
        /* A busy process that gave no sample must not pass for an idle one. */
        if (!profile->options.raw && g_strcmp0(origin->kind, "cpu") == 0)
            origin->quality.kernel_cpu_ns = cpu_log_used_ns(&survey.cpu);
        return event_reading_finish(events);
    }

    /* A trace with both kinds of sample would count its time twice; the kernel's are better. */
    bool from_runtime = survey.samples[SAMPLE_RUNTIME] > 0 && survey.samples[SAMPLE_CPU] == 0;
    json_object_set_new(origin->settings, "engine", json_text(from_runtime ? "runtime" : "kernel"));
    if (event_reading_wants_samples(events))
        TRY(read_samples(input, &survey, from_runtime));
    return event_reading_finish(events);
}
