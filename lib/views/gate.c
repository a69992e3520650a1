#include "lib/views/gate.h"

#include <inttypes.h>
#include <math.h>

#include "lib/base/text.h"

enum { SAMPLES_FOR_VERDICTS = 100, SAMPLES_FOR_PASSING = 1000 };

static const char *const side_names[] = {"base", "test"};

char *gate_process_of(const Origin *origin)
{
    const char *pid = json_get_text(origin->labels, "pid");
    if (!pid || !json_get_text(origin->labels, "capture"))
        return NULL;
    return g_strjoin("\n", json_get_text_or(origin->labels, "host", ""), pid, NULL);
}

static bool has_several_hosts(const Gate *gate, Side side)
{
    return json_object_size(gate->hosts[side]) > 1;
}

static SliceId find_run(Gate *gate, Side side, const Origin *origin)
{
    const char *host = json_get_text(origin->labels, "host");
    SliceId first = host ? json_get_integer(gate->hosts[side], host) : 0;
    if (first && has_several_hosts(gate, side))
        return first;
    g_autofree char *process = gate_process_of(origin);
    if (process && json_object_get(gate->runs[side], process))
        return json_get_integer(gate->runs[side], process);

    SliceId run = gate->placements->len;
    g_array_append_val(gate->placements, ((Placement){side, first ?: run}));
    if (process)
        json_object_set_new(gate->runs[side], process, json_integer(run));
    if (host && !first)
        json_object_set_new(gate->hosts[side], host, json_integer(run));
    return run;
}

Error *gate_watch(CallTree *tree, void *context)
{
    Gate *gate = context;
    if (!gate->placements) {
        gate->placements = g_array_set_size(g_array_new(false, true, sizeof(Placement)), 1);
        for (Side side = SIDE_BASE; side <= SIDE_TEST; side++) {
            gate->runs[side] = json_object();
            gate->hosts[side] = json_object();
        }
    }
    SliceId run = find_run(gate, tree->negated ? SIDE_BASE : SIDE_TEST, &tree->profile->origin);
    return evidence_add(&gate->evidence, tree, run);
}

static const char *unit_name(const Gate *gate, Side side)
{
    return has_several_hosts(gate, side) ? "host" : "run";
}

void gate_arrange(Gate *gate, json_t *report)
{
    Placement *placements = (Placement *)gate->placements->data;
    for (SliceId run = 1; run < gate->placements->len; run++)
        if (!has_several_hosts(gate, placements[run].side))
            placements[run].unit = run;
    sides_init(&gate->sides, &gate->evidence, placements);
    for (Side side = SIDE_BASE; side <= SIDE_TEST; side++) {
        json_t *about = json_object_get(report, side_names[side]);
        json_object_set_new(about, "units", json_integer(gate->sides.unit_count[side]));
        json_object_set_new(about, "unit_of_evidence", json_string(unit_name(gate, side)));
    }
}

static char *lacks_samples(const Gate *gate, int needed)
{
    for (Side side = SIDE_BASE; side <= SIDE_TEST; side++) {
        uint64_t samples = (uint64_t)fmin(gate->sides.extent[side].samples, needed);
        if (gate->sides.unit_count[side] == 0 || !(gate->sides.extent[side].total > 0))
            return g_strdup_printf("the %s side has no samples", side_names[side]);
        if (samples < (uint64_t)needed)
            return g_strdup_printf("the %s side has only %" PRIu64 " sample%s, and %d are needed",
                                   side_names[side], samples, text_plural(samples), needed);
    }
    return NULL;
}

char *gate_lacks_for_verdicts(const Gate *gate, Criteria criteria)
{
    uint32_t base = gate->sides.unit_count[SIDE_BASE], test = gate->sides.unit_count[SIDE_TEST];
    if (gate->evidence.has_negative_costs)
        return g_strdup("a profile has negative weights, so shares have no meaning");
    if (criteria.thresholds_only || base + test >= MIN_UNITS || base == 0 || test == 0)
        return lacks_samples(gate, SAMPLES_FOR_VERDICTS);
    return g_strdup_printf(
        "%u %s%s against %u %s%s are too few to tell a change from the spread between them; that "
        "takes 3 a side, or 1 against 5. --thresholds-only judges without statistics",
        base, unit_name(gate, SIDE_BASE), text_plural(base), test, unit_name(gate, SIDE_TEST),
        text_plural(test));
}

char *gate_lacks_for_passing(const Gate *gate, Criteria criteria)
{
    Extent test = gate->sides.extent[SIDE_TEST];
    if (test.total / test.captures < criteria.min_cost)
        return g_strdup("a whole capture of the test side costs less than --min, so nothing could "
                        "count as a regression; capture for longer or lower --min");
    return criteria.thresholds_only ? NULL : lacks_samples(gate, SAMPLES_FOR_PASSING);
}

void gate_conclude(json_t *report, uint32_t regressions, const char *reason)
{
    const char *outcome = regressions ? GATE_REGRESSED : reason ? GATE_INCONCLUSIVE : GATE_PASSED;
    json_object_set_new(report, "outcome", json_string(outcome));
    json_object_set_new(report, "regressions", json_integer(regressions));
    if (reason && !regressions)
        json_object_set_new(report, "reason", json_text(reason));
}

void gate_clear(Gate *gate)
{
    sides_clear(&gate->sides);
    evidence_clear(&gate->evidence);
    g_clear_pointer(&gate->placements, g_array_unref);
    for (Side side = SIDE_BASE; side <= SIDE_TEST; side++) {
        json_decref(gate->runs[side]);
        json_decref(gate->hosts[side]);
    }
}
