#include "agent/capture/continuous.h"

#include "agent/capture/governor.h"
#include "lib/base/units.h"

enum {
    PATIENCE_MS = 250,
    MIN_BURST_MS = 250,
    FIRST_BURST_MS = 1000,
    PERIODS_PER_BURST = 10, /* at its longest */
};

/*
 * What makes bursts necessary is no thread's CPU time: stops of the whole process, or slower
 * context switches. These are the worst shares of a server's work that each engine was seen to
 * take.
 */
#define RUNTIME_BURST_SLOWDOWN 0.26
#define KERNEL_BURST_SLOWDOWN 0.12

typedef struct {
    int64_t at_ms, cost_ns, process_ns;
} Reading;

static Reading take_reading(const Flight *flight)
{
    ProcStat stat = {0};
    proc_read_stat(flight->capture.target->proc->fd, "stat", &stat);
    int64_t outside_ns = flight->type->cost_ns ? flight->type->cost_ns(flight->recorder) : 0;
    return (Reading){monotonic_ms(), thread_cpu_ns() + outside_ns, (int64_t)stat.cpu_ns};
}

static int64_t cost_ppm_between(Reading before, Reading after, int64_t slowdown_ns)
{
    int64_t elapsed_ns = MAX(after.at_ms - before.at_ms, 1) * NS_PER_MS;
    return (int64_t)(1e6 * MAX(after.cost_ns - before.cost_ns + slowdown_ns, 0) /
                     MAX(elapsed_ns, after.process_ns - before.process_ns));
}

static Error *wait_until(Flight *flight, int64_t until_ms)
{
    while (!flight_is_over(flight) && monotonic_ms() < until_ms)
        TRY(flight_wait(flight));
    return NULL;
}

/* Takes `text`, which may be NULL for none. */
static void set_note(Flight *flight, const char *name, char *text)
{
    if (text)
        json_object_set_new(flight->capture.notes, name, json_text(text));
    else
        json_object_del(flight->capture.notes, name);
    g_free(text);
}

static void describe_next_file(Flight *flight, const Continuous *continuous,
                               const ContinuousState *state)
{
    set_note(flight, "budget", g_strdup_printf("%g%%", continuous->budget_ppm / 1e4));
    set_note(flight, "rate", state->rate_hz ? g_strdup_printf("%u", state->rate_hz) : NULL);
    set_note(flight, "burst",
             state->burst_ms ? duration_format(state->burst_ms * NS_PER_MS) : NULL);
    set_note(flight, "backed-off", g_strdup(state->backed_off ? "true" : NULL));
}

static Error *record_burst(Flight *flight, const ContinuousState *state, int64_t *ret_slowdown_ns)
{
    int64_t before_ns = take_reading(flight).process_ns;
    TRY(flight_record(flight, state->burst_ms, NULL, NULL));
    double share = state->rate_hz ? KERNEL_BURST_SLOWDOWN : RUNTIME_BURST_SLOWDOWN;
    *ret_slowdown_ns = (int64_t)(share * (take_reading(flight).process_ns - before_ns));
    return NULL;
}

static Error *spend_period(Flight *flight, const ContinuousState *state, int64_t *ret_slowdown_ns)
{
    int64_t period_ms = flight->capture.spec->duration_ms, start_ms = monotonic_ms();
    if (state->resting)
        return wait_until(flight, start_ms + period_ms);
    if (!state->burst_ms)
        return flight_record(flight, period_ms, NULL, NULL);

    /* At random, or work that comes round every minute would be seen always or never. */
    if (flight->files > 0)
        TRY(wait_until(flight,
                       start_ms + g_random_int_range(0, (int)(period_ms - state->burst_ms) + 1)));
    if (!flight_is_over(flight))
        TRY(record_burst(flight, state, ret_slowdown_ns));
    return wait_until(flight, start_ms + period_ms);
}

static Governor choose_governor(const CaptureSpec *spec, bool bursts)
{
    return bursts ? governor_begin(FIRST_BURST_MS, MIN_BURST_MS,
                                   MAX(spec->duration_ms / PERIODS_PER_BURST, MIN_BURST_MS))
                  : governor_begin(spec->rate_hz, 1, spec->rate_hz);
}

/* Each rate in use takes events and rings of its own, so processes share a few. */
static uint32_t halve_to(uint32_t rate_hz, int64_t most_hz)
{
    while (rate_hz > most_hz)
        rate_hz = (rate_hz + 1) / 2;
    return rate_hz;
}

static Error *fly(Flight *flight, void *context)
{
    const Continuous *continuous = context;
    const CaptureSpec *spec = flight->capture.spec;
    const RecorderType *type = flight->type;
    bool has_rate = type != &trace_recorder;
    ContinuousState state = {
        .engine = has_rate ? "kernel" : "runtime",
        .why_bursts = type->needs_bursts ? type->needs_bursts(flight->recorder) : NULL,
        .fallback = flight->capture.fallback,
        .cost_ppm = -1,
    };
    Governor governor = choose_governor(spec, state.why_bursts);
    flight->capture.patience_ms = PATIENCE_MS;

    for (Reading before = take_reading(flight); !flight_is_over(flight);) {
        if (!state.why_bursts)
            governor.setting = flight->capture.rate_hz = halve_to(spec->rate_hz, governor.setting);
        state.rate_hz = has_rate ? flight->capture.rate_hz : 0;
        state.burst_ms = state.why_bursts ? governor.setting : 0;
        state.backed_off = flight->capture.rate_hz < spec->rate_hz;
        state.resting = governor_rests(&governor);
        continuous->report(continuous->context, &state);
        describe_next_file(flight, continuous, &state);
        int64_t slowdown_ns = 0;
        TRY(spend_period(flight, &state, &slowdown_ns));

        Reading after = take_reading(flight);
        state.cost_ppm = cost_ppm_between(before, after, slowdown_ns);
        governor_account(&governor, (double)state.cost_ppm / continuous->budget_ppm);
        before = after;
    }
    return NULL;
}

Pilot continuous_pilot(Continuous *continuous)
{
    return (Pilot){fly, continuous, .drops_files = true};
}
