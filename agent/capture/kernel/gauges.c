#include "agent/capture/kernel/gauges.h"

#include "agent/target/cpu_times.h"
#include "agent/target/proc_counters.h"
#include "lib/base/units.h"
#include "lib/dotnet/encoder.h"

enum { CPU_INTERVAL_MS = 250 };

static const EventShape cpu_shape = {AGENT_PROVIDER, AGENT_EVENT_PROCESS_CPU, 3,
                                     FIELDS({FIELD_UINT_64, "CpuNs"})};

static const EventShape debug_shape = {AGENT_PROVIDER, AGENT_EVENT_DEBUG_OUTPUT, 7,
                                       FIELDS({FIELD_UTF16_TEXT, "Text"})};

static const EventShape *counters_shape(void)
{
    static const char *const names[] = {AGENT_PROC_COUNTER_FIELDS};
    static FieldShape fields[AGENT_PROC_COUNTER_COUNT + 1];
    static const EventShape shape = {AGENT_PROVIDER, AGENT_EVENT_PROC_COUNTERS, 6, fields};
    static size_t filled;
    if (g_once_init_enter(&filled)) {
        for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
            fields[i] = (FieldShape){FIELD_UINT_64, names[i]};
        g_once_init_leave(&filled, true);
    }
    return &shape;
}

static void add(const Gauges *gauges, const EventShape *shape, int64_t time_ns,
                const uint64_t *values, size_t count)
{
    const Capture *capture = gauges->capture;
    GByteArray *payload = universal_payload(gauges->file);
    for (size_t i = 0; i < count; i++)
        append_little_endian(payload, values[i], sizeof(uint64_t));
    pid_t pid = capture->spec->kernel.host_wide ? 0 : capture->target->proc->pid;
    universal_add(gauges->file, &(UniversalEvent){universal_type(gauges->file, shape),
                                                  universal_process(gauges->file, pid), time_ns});
}

static void add_debug_line(void *context, int64_t time_ns, const char *text)
{
    const Gauges *gauges = context;
    append_utf16(universal_payload(gauges->file), text);
    universal_add(
        gauges->file,
        &(UniversalEvent){universal_type(gauges->file, &debug_shape),
                          universal_process(gauges->file, gauges->capture->target->proc->pid),
                          MIN(time_ns, gauges->latest_ns)});
}

void gauges_take_debug_output(Gauges *gauges, int64_t time_ns, bool last)
{
    gauges->latest_ns = time_ns;
    if (gauges->capture->debug_output)
        debug_output_take(gauges->capture->debug_output, last, add_debug_line, gauges);
}

void gauges_read(Gauges *gauges, int64_t time_ns, bool all)
{
    const CaptureSpec *spec = gauges->capture->spec;
    const Proc *proc = gauges->capture->target->proc;
    uint64_t values[AGENT_PROC_COUNTER_COUNT] = {0};
    /* Many processes have no one count to check against, and readings only mark the time. */
    if ((proc_counters_due(CPU_INTERVAL_MS, &gauges->next_cpu_ms) || all) &&
        (spec->kernel.host_wide || gauges->capture->family ||
         cpu_times_of_process(proc, &values[0])))
        add(gauges, &cpu_shape, time_ns, values, 1);
    if (spec->interval_ms &&
        (proc_counters_due(spec->interval_ms, &gauges->next_counters_ms) || all) &&
        proc_counters_read(proc, values))
        add(gauges, counters_shape(), time_ns, values, AGENT_PROC_COUNTER_COUNT);
    gauges_take_debug_output(gauges, time_ns, false);
}
