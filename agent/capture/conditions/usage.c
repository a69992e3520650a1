/* CPU and memory of the process and the host. They come from /proc, so the target is untouched. */
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "agent/capture/conditions/watch.h"
#include "agent/target/headroom.h"
#include "lib/base/units.h"

enum {
    CPU_INTERVAL_MS = 1000, /* the kernel counts in ticks of 10 ms */
    MEMORY_INTERVAL_MS = 250,
    MAX_FILE_BYTES = 16 * KIB,
};

/* So much of so much: of memory at present, or of CPU time so far. */
typedef struct {
    double used, whole;
} Amount;

typedef struct {
    int64_t read_at_ns, since_ns;
    Amount before;
} Usage;

static double kibibytes(const GString *text, const char *label)
{
    const char *line = text ? strstr(text->str, label) : NULL;
    return line ? g_ascii_strtod(line + strlen(label), NULL) * (double)KIB : NAN;
}

static Amount read_host_cpu(void)
{
    HostTicks ticks = proc_read_host_ticks();
    return (Amount){ticks.all ? (double)ticks.busy : NAN, (double)ticks.all};
}

static Amount read_amount(const Watch *watch, int64_t now_ns)
{
    const Proc *proc = watch->target->proc;
    ConditionKind kind = watch->condition->kind;
    if (kind == CONDITION_HOST_CPU)
        return read_host_cpu();
    if (kind == CONDITION_CPU) {
        ProcStat stat;
        return (Amount){proc_read_stat(proc->fd, "stat", &stat) ? (double)stat.cpu_ns : NAN,
                        (double)now_ns};
    }
    g_autoptr(GString) text =
        proc_read(proc->fd, kind == CONDITION_RSS ? "status" : "/proc/meminfo", MAX_FILE_BYTES);
    if (kind == CONDITION_RSS)
        return (Amount){kibibytes(text, "\nVmRSS:"),
                        watch->condition->is_share ? (double)memory_room_read(proc).limit_bytes
                                                   : NAN};
    double total = kibibytes(text, "MemTotal:");
    return (Amount){total - kibibytes(text, "\nMemAvailable:"), total};
}

static void judge_cpu(Watch *watch, Amount total, int64_t now_ns)
{
    Usage *usage = watch->state;
    double percent = 100 * (total.used - usage->before.used) / (total.whole - usage->before.whole);
    if (!watch_sustains(watch, percent, usage->read_at_ns, now_ns, &usage->since_ns))
        return;
    g_autofree char *message = g_strdup_printf(watch->condition->kind == CONDITION_CPU
                                                   ? "the process used %.0f%% of one core"
                                                   : "the host used %.0f%% of its cores",
                                               percent);
    watch_fire(watch, (Sighting){now_ns, message, .value = round(percent * 10) / 10, .unit = "%"});
}

static void judge_memory(Watch *watch, Amount bytes, int64_t now_ns)
{
    Usage *usage = watch->state;
    bool is_share = watch->condition->is_share;
    double value = is_share ? 100 * bytes.used / bytes.whole : bytes.used;
    if (!watch_sustains(watch, value, now_ns, now_ns, &usage->since_ns))
        return;
    g_autofree char *used = size_format((uint64_t)bytes.used);
    g_autofree char *whole = isnan(bytes.whole) ? NULL : size_format((uint64_t)bytes.whole);
    g_autofree char *message =
        g_strconcat(watch->condition->kind == CONDITION_RSS ? "the process" : "the host", " used ",
                    used, whole ? " of " : NULL, whole, NULL);
    watch_fire(watch, (Sighting){now_ns, message, .value = round(value * 10) / 10,
                                 .unit = is_share ? "%" : "bytes"});
}

static void tick(Watch *watch, int64_t now_ns)
{
    Usage *usage = watch->state;
    ConditionKind kind = watch->condition->kind;
    bool is_cpu = kind == CONDITION_CPU || kind == CONDITION_HOST_CPU;
    if (now_ns - usage->read_at_ns < (is_cpu ? CPU_INTERVAL_MS : MEMORY_INTERVAL_MS) * NS_PER_MS)
        return;
    Amount amount = read_amount(watch, now_ns);
    if (isnan(amount.used)) {
        if (target_is_alive(watch->target))
            watch_warn(watch, "a reading from /proc failed");
        *usage = (Usage){0};
        return;
    }
    if (!is_cpu)
        judge_memory(watch, amount, now_ns);
    else if (usage->read_at_ns)
        judge_cpu(watch, amount, now_ns);
    usage->before = amount;
    usage->read_at_ns = now_ns;
}

static Error *start(Watch *watch, Needs *needs)
{
    const Condition *condition = watch->condition;
    Amount amount = read_amount(watch, 0);
    if (isnan(amount.used))
        return error_new(ERROR_FAILED, "/proc does not show the figure");
    double most = condition->kind == CONDITION_CPU ? 100.0 * (double)sysconf(_SC_NPROCESSORS_CONF)
                  : condition->kind == CONDITION_HOST_MEMORY && !condition->is_share ? amount.whole
                                                                                     : INFINITY;
    if (condition->comparison & COMPARE_ABOVE && condition->limit > most)
        watch_warn(watch, "that is more than this host has, so it cannot fire");
    return NULL;
}

const Watcher usage_watcher = {sizeof(Usage), start, tick};
