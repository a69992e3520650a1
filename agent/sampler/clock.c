#include "agent/sampler/clock.h"

#include "lib/base/units.h"

/* Only as much as a stack has is copied. Those of the JIT compiler often pass 16 KiB. */
enum { CLOCK_STACK_BYTES = 32 * KIB };
enum { MAX_RING_BYTES = 8 * MIB, MIN_RING_BYTES = 256 * KIB };

typedef struct {
    Sampler *sampler;
    uint32_t rate_hz, users;
} SharedClock;

static GSList *shared;
G_LOCK_DEFINE_STATIC(shared);

static Error *open_clock(uint32_t rate_hz, const Proc *only, Sampler **ret)
{
    EventRequest request = {
        .attr = {.type = PERF_TYPE_SOFTWARE,
                 .config = rate_hz ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_DUMMY,
                 .sample_period = rate_hz ? NS_PER_S / rate_hz : 0,
                 .exclude_kernel = only != NULL,
                 .exclude_idle = true,
                 .mmap = true,
                 .mmap2 = true,
                 .comm = true,
                 .comm_exec = true,
                 .task = true},
        .stack_bytes = CLOCK_STACK_BYTES,
        .with_children = true,
    };
    size_t half_second = (size_t)rate_hz * CLOCK_STACK_BYTES / 2;
    Sampler *sampler = NULL;
    TRY(sampler_new(CLAMP(half_second, MIN_RING_BYTES, MAX_RING_BYTES), &sampler));
    Error *error = only ? sampler_watch_process(sampler, &request, only)
                        : sampler_watch(sampler, &request, -1, NULL);
    if (error)
        sampler_free(sampler);
    else
        *ret = sampler;
    return error;
}

static Error *join_shared(uint32_t rate_hz, Sampler **ret)
{
    for (const GSList *link = shared; link; link = link->next) {
        SharedClock *clock = link->data;
        if (clock->rate_hz == rate_hz) {
            clock->users++;
            *ret = clock->sampler;
            return NULL;
        }
    }
    TRY(open_clock(rate_hz, NULL, ret));
    shared =
        g_slist_prepend(shared, g_memdup2(&(SharedClock){*ret, rate_hz, 1}, sizeof(SharedClock)));
    return NULL;
}

Error *clock_acquire(PerfAccess access, uint32_t rate_hz, const Proc *proc, Sampler **ret)
{
    if (access != PERF_ACCESS_HOST)
        return open_clock(rate_hz, proc, ret);
    G_LOCK(shared);
    Error *error = join_shared(rate_hz, ret);
    G_UNLOCK(shared);
    return error;
}

void clock_release(Sampler *clock)
{
    bool in_use = false;
    G_LOCK(shared);
    for (const GSList *link = shared; link; link = link->next) {
        SharedClock *entry = link->data;
        if (entry->sampler != clock)
            continue;
        in_use = --entry->users > 0;
        if (!in_use) {
            shared = g_slist_remove(shared, entry);
            g_free(entry);
        }
        break;
    }
    G_UNLOCK(shared);
    if (!in_use)
        sampler_free(clock);
}
