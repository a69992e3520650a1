#include "agent/target/tracing_cost.h"

#include "agent/target/cpu_times.h"

struct TracingCost {
    CpuTimes *times;
    GHashTable *tracers; /* the id of each tracing thread to its CPU time */
    int64_t tracing_ns;
};

/* `name` is empty unless it has changed. */
static void add_thread(void *context, pid_t id, uint64_t cpu_ns, const char *name)
{
    TracingCost *cost = context;
    uint64_t *known_ns = g_hash_table_lookup(cost->tracers, GINT_TO_POINTER(id));
    if (*name ? !g_str_equal(name, ".NET EventPipe") : !known_ns)
        return;
    cost->tracing_ns += (int64_t)(cpu_ns - (known_ns && *known_ns <= cpu_ns ? *known_ns : 0));
    g_hash_table_insert(cost->tracers, GINT_TO_POINTER(id), g_memdup2(&cpu_ns, sizeof(cpu_ns)));
}

TracingCost *tracing_cost_new(const Proc *proc)
{
    TracingCost *cost = g_new0(TracingCost, 1);
    cost->times = cpu_times_new(proc);
    cost->tracers = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    tracing_cost_update(cost);
    cost->tracing_ns = 0;
    return cost;
}

void tracing_cost_free(TracingCost *cost)
{
    if (!cost)
        return;
    cpu_times_free(cost->times);
    g_hash_table_unref(cost->tracers);
    g_free(cost);
}

void tracing_cost_update(TracingCost *cost)
{
    cpu_times_poll(cost->times, add_thread, cost, &(uint64_t){0});
}

int64_t tracing_cost_ns(const TracingCost *cost)
{
    return cost->tracing_ns;
}
