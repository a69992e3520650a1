#include "lib/dotnet/event_costs.h"

#include <math.h>

#include "lib/dotnet/intervals.h"
#include "lib/dotnet/payload.h"
#include "lib/profile/costs.h"

/* The mean distance between the allocated bytes that .NET 10 samples. */
#define SAMPLING_BYTES 102400.0
#define MAX_ALLOCATION_BYTES 0x1p48

enum { TYPE_IS_ARRAY = 0x8, MAX_TYPE_NAME_BYTES = 16384 };

static const Meanings meanings_of[] = {
    [COST_ALLOCATIONS] = MEANINGS_FROM(MEANS_ALLOCATION_TICK, MEANS_ALLOCATION),
    [COST_EXCEPTIONS] = MEANING(MEANS_EXCEPTION),
    [COST_LOCK_WAITS] = MEANINGS_FROM(MEANS_LOCK_START, MEANS_LOCK_STOP),
};

static bool has_samples(const Survey *survey)
{
    return survey->first_sample_ns <= survey->last_sample_ns;
}

/* What a file from another tool is, so that an import does not pass for a CPU profile. */
static const char *infer_kind(const Survey *survey)
{
    for (CostId id = 0; id < COST_COUNT; id++)
        if (survey->meanings & meanings_of[id])
            return event_costs[id].kind;
    if (survey->meanings & MEANING(MEANS_GC_START))
        return "gc";
    return survey->meanings & MEANINGS_FROM(MEANS_EVENT_COUNTER, MEANS_METER) ? "counters" : NULL;
}

void event_costs_declare(const Survey *survey)
{
    Profile *profile = survey->profile;
    if (!profile->origin.kind && !has_samples(survey))
        profile->origin.kind = g_strdup(infer_kind(survey));
    const char *kind = profile->origin.kind ?: "";
    uint32_t chosen = profile->default_metric;
    bool undecided = !has_samples(survey) && strcmp(kind, "events") == 0;
    for (CostId id = 0; id < COST_COUNT; id++) {
        const EventCost *cost = &event_costs[id];
        bool own = strcmp(kind, cost->kind) == 0;
        if (!own && strcmp(kind, "timeline") != 0 && !(survey->meanings & meanings_of[id]))
            continue;
        uint32_t metric = profile_add_metric(profile, cost->metric, cost->unit);
        if (strcmp(cost->counter, cost->metric) != 0)
            profile_add_metric(profile, cost->counter, cost->sampled ? UNIT_SAMPLES : "waits");
        chosen = own || undecided ? metric : chosen;
        undecided = false;
    }
    profile->default_metric = chosen;
}

/* NULL for the CPU samples. */
static const EventCost *asked_cost(const Profile *profile)
{
    int metric = profile_find_metric(profile, profile->options.metric);
    return event_cost_find(
        profile->metrics[metric > 0 ? metric : (int)profile->default_metric].name);
}

bool event_costs_asked(const Profile *profile)
{
    return asked_cost(profile) != NULL;
}

typedef struct {
    EventPass pass;
    Profile *profile;
    int metric, counter;
    bool counts_samples; /* nothing else does */
    IdMap types;         /* frames, by type_key */
    uint64_t unfinished;
} Adder;

static void add(Adder *adder, Sample sample, FrameId leaf, double weight)
{
    double values[MAX_METRICS] = {adder->counts_samples};
    values[adder->metric] = weight;
    values[adder->counter] = 1;
    sample.values = values;
    sample.time_ns = MAX(sample.time_ns, 0);
    if (leaf && !adder->profile->options.raw)
        sample.stack = profile_stack(adder->profile, sample.stack, leaf);
    profile_add(adder->profile, &sample);
}

static FrameId marker(Profile *profile, const char *prefix, const char *type)
{
    g_autofree char *name =
        g_strdup_printf("%s%.*s", prefix, MAX_TYPE_NAME_BYTES, *type ? type : UNNAMED);
    return frames_intern(profile->frames, NULL, name, FRAME_MARKER);
}

static Error *add_interval(const Interval *interval, void *context)
{
    Adder *adder = context;
    Profile *profile = adder->profile;
    bool thrown = interval->kind == INTERVAL_EXCEPTION;
    int64_t length_ns = interval->end_ns - interval->start_ns;
    adder->unfinished += interval->unfinished;
    add(adder,
        (Sample){interval->stack, profile_thread(profile, interval->pid, interval->tid, NULL, NULL),
                 .time_ns = interval->start_ns, .span_ns = length_ns},
        thrown ? marker(profile, THROW_FRAME_PREFIX, interval->name) : 0, (double)length_ns);
    return NULL;
}

static uint64_t type_key(const Event *event, uint64_t id)
{
    return (event->thread->pid * idmap_seed()) ^ id;
}

/* Older runtimes give an array no name, only the type of its elements. */
static void read_type_names(Adder *adder, const Event *event)
{
    Cursor in = event->payload;
    uint32_t count = cursor_u32(&in);
    for (cursor_bytes(&in, 2); count > 0; count--) {
        uint64_t id = cursor_u64(&in);
        cursor_bytes(&in, 12); /* module and token */
        uint32_t flags = cursor_u32(&in);
        cursor_bytes(&in, 1);
        g_autofree char *name = payload_text(&in);
        Cursor parameters = cursor_sub(&in, cursor_u32(&in) * UINT64_C(8));
        if (cursor_failed(&in))
            return;
        FrameId element = idmap_get(&adder->types, type_key(event, cursor_u64(&parameters)));
        if (!*name && flags & TYPE_IS_ARRAY && element) {
            const char *known = adder->profile->frames->frames[element].name;
            g_free(name);
            name = g_strconcat(known + strlen(TYPE_FRAME_PREFIX), "[]", NULL);
        }
        FrameId frame = marker(adder->profile, TYPE_FRAME_PREFIX, name);
        if (frame && idmap_intern(&adder->types, type_key(event, id), frame) != frame)
            idmap_probe(&adder->types, type_key(event, id))->id = frame;
    }
}

static FrameId read_type(Adder *adder, Cursor *in)
{
    g_autofree char *name = payload_text(in);
    return marker(adder->profile, TYPE_FRAME_PREFIX, name);
}

/* Gives the bytes that the event stands for. */
static double read_allocation(Adder *adder, const Event *event, FrameId *type)
{
    uint32_t pointer_size = adder->pass.stream->file.header.pointer_size;
    Cursor in = event->payload;
    if (event_meaning(event->type) == MEANS_ALLOCATION) {
        cursor_bytes(&in, pointer_size);
        *type = idmap_get(&adder->types, type_key(event, cursor_little_endian(&in, pointer_size)))
                    ?: marker(adder->profile, TYPE_FRAME_PREFIX, "");
        cursor_bytes(&in, 4); /* how many objects */
        return (double)cursor_u64(&in);
    }
    if (event_meaning(event->type) == MEANS_ALLOCATION_TICK) {
        cursor_bytes(&in, 10); /* the amount in 32 bits, the heap and the runtime */
        uint64_t since_last_tick = cursor_u64(&in);
        cursor_bytes(&in, pointer_size);
        *type = read_type(adder, &in);
        return (double)since_last_tick;
    }
    cursor_bytes(&in, 6 + pointer_size);
    *type = read_type(adder, &in);
    cursor_bytes(&in, pointer_size);
    double size = (double)cursor_u64(&in);
    return size > 0 ? round(size / -expm1(-size / SAMPLING_BYTES)) : 0; /* over its chance */
}

static Error *add_allocation(const Event *event, void *context)
{
    Adder *adder = context;
    Meaning meaning = event_meaning(event->type);
    if (!(adder->pass.wanted & MEANING(meaning)))
        return NULL;
    if (meaning == MEANS_TYPE_NAMES) {
        read_type_names(adder, event);
        return NULL;
    }
    FrameId type = 0;
    double bytes = fmin(read_allocation(adder, event, &type), MAX_ALLOCATION_BYTES);
    Sample sample = {.thread = survey_thread(adder->profile, event->thread),
                     .time_ns = event->time_ns};
    TRY(event_pass_stack(&adder->pass, event, &sample.stack));
    add(adder, sample, type, bytes);
    return NULL;
}

/* Where every allocation is there, samples of them would count their bytes twice. */
static Error *read_allocations(Adder *adder)
{
    bool exact = adder->pass.survey->meanings & MEANING(MEANS_ALLOCATION);
    adder->pass.wanted =
        exact ? MEANINGS_FROM(MEANS_ALLOCATION, MEANS_TYPE_NAMES) : meanings_of[COST_ALLOCATIONS];
    adder->pass.in_file_order = !exact;
    Error *error = event_pass_run(&adder->pass, add_allocation, adder);
    idmap_clear(&adder->types);
    return error;
}

static Error *read_cost(const Survey *survey, CostId id)
{
    Profile *profile = survey->profile;
    const EventCost *cost = &event_costs[id];
    Adder adder = {
        .pass = {survey, .with_stacks = true},
        .profile = profile,
        .metric = profile_find_metric(profile, cost->metric),
        .counter = profile_find_metric(profile, cost->counter),
    };
    adder.counts_samples = !has_samples(survey) && adder.metric == (int)profile->default_metric;
    if (adder.metric < 0 || adder.counter < 0)
        return NULL;
    if (id == COST_ALLOCATIONS)
        return read_allocations(&adder);
    TRY(intervals_read(survey,
                       INTERVALS_OF(id == COST_EXCEPTIONS ? INTERVAL_EXCEPTION : INTERVAL_LOCK),
                       true, add_interval, &adder));
    if (adder.unfinished)
        json_append_once(profile->origin.warnings,
                         "a wait for a lock went on when the capture ended, and counts up to then");
    return NULL;
}

Error *event_costs_read(const Survey *survey)
{
    const ReadOptions *options = &survey->profile->options;
    for (CostId id = 0; id < COST_COUNT; id++)
        if (options->figures || options->details || asked_cost(survey->profile) == &event_costs[id])
            TRY(read_cost(survey, id));
    return NULL;
}
