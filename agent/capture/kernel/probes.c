#include "agent/capture/kernel/probes.h"

#include "lib/base/units.h"

enum { PROBE_RING_BYTES = 32 * MIB };

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name */
#define FOR_EACH_PROBE(probe, probes)                                                              \
    for (Probe *probe = (probes)->all; probe < (probes)->all + (probes)->count; probe++)
/* NOLINTEND(bugprone-macro-parentheses) */

static Error *open_probe(Probes *probes, const ProbeType *type, Stage stage)
{
    Probe *probe = &probes->all[probes->count];
    *probe = (Probe){type, stage};
    probe->stage.channel = probes->count;
    TRY(sampler_new(PROBE_RING_BYTES, &probe->stage.sampler));
    probes->count++;
    sampler_subscribe(probe->stage.sampler, stage.feed, probe->stage.channel);
    sampler_hold(probe->stage.sampler);
    return type->open(&probe->stage, &probe->self);
}

Error *probes_open(Probes *probes, Stage stage)
{
    const KernelSpec *spec = &stage.spec->kernel;
    if (spec->native_memory)
        TRY(open_probe(probes, &allocation_probe, stage));
    if (spec->events)
        TRY(open_probe(probes, &event_probe, stage));
    return spec->waits ? open_probe(probes, &wait_probe, stage) : NULL;
}

Error *probes_start(Probes *probes, UniversalWriter *file)
{
    FOR_EACH_PROBE (probe, probes) {
        probe->stage.file = file;
        TRY(sampler_start(probe->stage.sampler));
        TRY(probe->type->begin(probe->self));
    }
    return NULL;
}

void probes_notice(Probes *probes, const Record *record)
{
    FOR_EACH_PROBE (probe, probes)
        if (probe->type->notice && probe->stage.sampler)
            probe->type->notice(probe->self, record);
}

void probes_tick(Probes *probes)
{
    FOR_EACH_PROBE (probe, probes)
        if (probe->type->tick && probe->stage.sampler)
            probe->type->tick(probe->self);
}

void probes_take(Probes *probes, const Record *record)
{
    bool for_all = record->kind == RECORD_EXIT || record->kind == RECORD_EXEC;
    FOR_EACH_PROBE (probe, probes)
        if (for_all || record->channel == probe->stage.channel)
            probe->type->take(probe->self, record);
}

void probes_finish(Probes *probes, int64_t end_ns)
{
    FOR_EACH_PROBE (probe, probes)
        if (probe->type->finish)
            probe->type->finish(probe->self, end_ns);
}

void probes_drain(Probes *probes)
{
    FOR_EACH_PROBE (probe, probes)
        if (probe->stage.sampler)
            sampler_drain(probe->stage.sampler);
}

void probes_check_losses(Probes *probes)
{
    probes_drain(probes);
    FOR_EACH_PROBE (probe, probes) {
        if (!probe->stage.file || !sampler_hides_losses(probe->stage.sampler))
            continue;
        universal_lose(probe->stage.file, 1);
        universal_warn(probe->stage.file, "a perf ring ran full, and the kernel never told how "
                                          "many events that cost: more were lost than are counted");
    }
}

void probes_stop(Probes *probes)
{
    FOR_EACH_PROBE (probe, probes) {
        if (probe->stage.sampler)
            sampler_unsubscribe(probe->stage.sampler, probe->stage.feed);
        g_clear_pointer(&probe->stage.sampler, sampler_free);
    }
}

void probes_clear(Probes *probes)
{
    probes_stop(probes);
    FOR_EACH_PROBE (probe, probes)
        if (probe->self)
            probe->type->free(probe->self);
    probes->count = 0;
}
