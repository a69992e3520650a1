#include "lib/spec/spec.h"

#include <string.h>

#include "lib/base/text.h"
#include "lib/base/units.h"
#include "lib/spec/ring.h"
#include "lib/spec/tracing.h"

enum {
    DEFAULT_DURATION_S = 15,
    MIN_DURATION_S = 1,
    MAX_DURATION_S = 600,
    /* Method names pass through the buffer too, and a small one loses most of them. */
    MIN_BUFFER_MIB = 16,
    DEFAULT_BUFFER_MIB = 256,
    MAX_BUFFER_MIB = 4096,
    MAX_RATE_HZ = 2000,
};

enum { MAX_DAYS = 30, DEFAULT_MANUAL_S = 3600 };

static const Provider no_providers[] = {{0}};
static const Provider cpu_providers[] = {{PROVIDER_RUNTIME, KEYWORDS_CODE, LEVEL_VERBOSE}, {0}};
static const Provider gc_providers[] = {{PROVIDER_RUNTIME, KEYWORD_GC, LEVEL_INFORMATIONAL}, {0}};

/* .NET 10 samples at random in place of ticking, and older runtimes ignore the keyword. */
static const Provider alloc_providers[] = {
    {PROVIDER_RUNTIME, KEYWORDS_CODE | KEYWORD_GC | KEYWORD_ALLOCATION_SAMPLING, LEVEL_VERBOSE},
    {0},
};

static const Provider exception_providers[] = {
    {PROVIDER_RUNTIME, KEYWORDS_CODE | KEYWORD_EXCEPTION, LEVEL_VERBOSE},
    {0},
};

static const Provider contention_providers[] = {
    {PROVIDER_RUNTIME, KEYWORDS_CODE | KEYWORD_CONTENTION, LEVEL_VERBOSE},
    {0},
};

static const Provider timeline_providers[] = {
    {PROVIDER_RUNTIME,
     KEYWORDS_CODE | KEYWORD_GC | KEYWORD_CONTENTION | KEYWORD_EXCEPTION | KEYWORD_WAIT_HANDLE,
     LEVEL_VERBOSE},
    /* TaskTransfer+Tasks+TaskStops+TasksFlowActivityIds+AsyncMethod */
    {PROVIDER_TASKS, 0x1c3, LEVEL_VERBOSE},
    {PROVIDER_HOSTING, UINT64_MAX, LEVEL_INFORMATIONAL},
    /* FormattedMessage, for what the program logs anyway */
    {PROVIDER_LOGGING, 0x4, LEVEL_VERBOSE, "FilterSpecs=UseAppFilters"},
    {0},
};

/* A heap or dump has a duration only while it waits for a condition. */
#define PAUSE_TRIGGER_OPTIONS TRIGGER_OPTIONS " duration"

const CaptureKind capture_kinds[] = {
    {"cpu", "where CPU time goes", cpu_providers, TRACE_OPTIONS " engine rate",
     .samples_stacks = true},
    {"wall", "the running, runnable and blocked time of each thread", cpu_providers,
     TRACE_OPTIONS " engine rate", .samples_stacks = true, .follows_waits = true},
    {"timeline", "what each thread did when, with GC, JIT, locks, exceptions, tasks and logs",
     timeline_providers, TRACE_OPTIONS " engine rate", "timeline", .samples_stacks = true,
     .keeps_debug_output = true, .follows_waits = true},
    {"gc", "garbage collections only; cheap enough for days", gc_providers, TRACE_OPTIONS, "gc",
     .lasts_days = true},
    {"alloc", "managed allocations by stack and type", alloc_providers,
     TRACE_OPTIONS " all-allocations"},
    {"native", "native memory by stack", cpu_providers, TRACE_OPTIONS " malloc",
     .native_memory = true},
    {"exceptions", "every exception thrown", exception_providers, TRACE_OPTIONS, "exceptions"},
    {"contention", "every wait for a lock", contention_providers, TRACE_OPTIONS},
    {"counters", "EventCounters, Meters and /proc at an interval", no_providers,
     TRACE_OPTIONS " counters", "counters", .lasts_days = true},
    {"events", "the events of any providers", no_providers, TRACE_OPTIONS, "events",
     .keeps_debug_output = true},
    {"calls", "exact call counts; loads code into the process", no_providers,
     "duration methods inlining sampled", .loads_code = true},
    {"lines", "exact counts for each source line; loads code into the process", no_providers,
     "duration methods", "lines", .loads_code = true},
    {"heap", "the object graph, without field values",
     .takes = "buffer max-nodes force " PAUSE_TRIGGER_OPTIONS, .view = "heap", .pauses = true},
    {"dump", "a process dump; sensitive",
     .takes = "dump-type heap-graph force " PAUSE_TRIGGER_OPTIONS, .pauses = true},
    {0},
};

static const char *const engine_names[] = {"auto", "kernel", "runtime", NULL};

const OptionSpec spec_options[] = {
    {"duration", "D", "how long to capture: 1s to 10m, gc and counters to 30d (default 15s)"},
    {"manual", NULL, "attach for --duration (default 1h, up to 1d), and record only on command"},
    {"ring", "SIZE", "keep only the latest events, 1M to 4G, for --duration (default 1h, to 30d)"},
    {"before", "D", "keep no more of the ring than this much time (implies --ring 64M)"},
    {"stop-on", "CONDITION", "keep the 30s before this, waiting for --duration (default 1d)",
     .repeats = true},
    {"start-on", "CONDITION", "begin only at this, such as 'cpu>80%' or 'exception:Timeout'",
     .repeats = true},
    {"sustained", "D", "how long a condition's threshold must stay crossed (default 3s)"},
    {"after", "D", "record this long past the condition (default 5s; heap, dump: wait, default 0)"},
    {"count", "N", "capture each of the first N times that a condition fires (default 1)"},
    {"cooldown", "D", "ignore conditions for this long after one (default 0; heap, dump: 1m)"},
    {"buffer", "SIZE",
     "most memory the target may use for events, 16M to 4G (default 256M; heap: as needed)"},
    {"engine", "ENGINE", "auto (default), kernel (perf_event) or runtime (.NET's own sampler)",
     .choices = engine_names},
    {"rate", "HZ", "samples a second with the kernel engine, 1 to 2000 (default 99)"},
    {"provider", "PROVIDER", "also record NAME[:KEYWORDS[:LEVEL[:ARGS]]]; see 'providers'",
     .repeats = true},
    {"interval", "D", "log counters this often, 100ms to 1h (kind counters: 1s by default)"},
    {"counters", "NAME", "counters: also read this Meter or EventSource", .repeats = true},
    {"all-allocations", NULL, "alloc: record every allocation of a launched command"},
    {"malloc", NULL, "native: also every malloc and free, at about 20 us each, for up to 60s"},
    {"kernel-events", "NAMES", "also record page-faults, context-switches or GROUP:TRACEPOINT",
     .repeats = true},
    {"methods", "PATTERN", "calls, lines: what to count (a launched command: all its own code)",
     .repeats = true},
    {"inlining", "on|off", "calls of a launched command: let the JIT inline them (default off)",
     .choices = inlining_names},
    {"sampled", NULL, "calls of a launched command: sample the times, which costs less"},
    {"max-nodes", "N", "heap: keep at most N objects (default: all)"},
    {"dump-type", "TYPE", "dump: mini, triage, with-heap (default) or full",
     .choices = dump_type_names},
    {"heap-graph", NULL, "dump: also keep its object graph, which has no field values"},
    {"force", NULL, "heap, dump: go ahead although memory or disk space looks too short"},
    {0},
};

const OptionSpec record_options[] = {
    {"pid", "N", "the process to capture"},
    {"name", "NAME", "the one process with this process or service name"},
    {"children", NULL, "with -- COMMAND: record the processes that it starts too"},
    {"host-wide", NULL, "cpu: capture every process of this host"},
    {"only", "SELECTOR", "with --host-wide: keep only the processes that match"},
    {"output", "FILE", "where to write the capture; - is stdout", .letter = 'o'},
    {"label", "KEY=VALUE", "add a label to the capture", .repeats = true},
    {0},
};

Error *record_command(const Options *options, char ***ret)
{
    unsigned words = MAX(options->arguments->len, 1) - 1;
    if (words > options->literal)
        return error_hint(
            error_new(ERROR_MISUSE, "unexpected argument '%s'", options_argument(options, 1)),
            "put -- before a command to run, and quote values that hold spaces");
    *ret = words ? g_new0(char *, words + 1) : NULL;
    for (unsigned i = 0; i < words; i++)
        (*ret)[i] = g_strdup(options_argument(options, i + 1));
    return NULL;
}

const CaptureKind *kind_find(const char *name)
{
    for (const CaptureKind *kind = capture_kinds; kind->name; kind++)
        if (g_strcmp0(name, kind->name) == 0)
            return kind;
    return NULL;
}

static Error *find_kind(const char *name, const CaptureKind **ret)
{
    *ret = kind_find(name);
    if (*ret)
        return NULL;
    g_autoptr(GString) known = g_string_new(NULL);
    for (const CaptureKind *kind = capture_kinds; kind->name; kind++)
        text_list_add(known, kind->name);
    Error *error = name ? error_new(ERROR_MISUSE, "unknown capture kind '%s'", name)
                        : error_new(ERROR_MISUSE, "the kind of capture is missing");
    return error_hint(error, "the kinds are: %s", known->str);
}

static Error *parse_trigger(const Options *options, CaptureSpec *spec)
{
    TRY(trigger_spec_parse(options, spec_pauses(spec), &spec->trigger));
    bool waits = trigger_is_set(&spec->trigger);
    if (!waits && spec->kind->pauses && options_has(options, "duration"))
        return error_new(
            ERROR_MISUSE,
            "a capture of kind %s takes no --duration, unless it waits for a condition",
            spec->kind->name);
    if (waits && options_has(options, "manual"))
        return error_hint(error_new(ERROR_MISUSE, "--manual takes no --stop-on or --start-on"),
                          "a snapshot also cuts a capture that is armed with --stop-on");
    if (waits && options_has(options, "host-wide"))
        return error_new(ERROR_MISUSE, "a condition watches one process, and takes no --host-wide");
    if (waits && options_has(options, "malloc"))
        return error_new(ERROR_MISUSE, "--malloc slows every allocation, and cannot wait for a "
                                       "condition");
    if (waits && !spec->kind->pauses && spec->trigger.after_ms == 0 && !spec->ring_bytes)
        return error_new(ERROR_MISUSE, "--start-on with --after 0 would record nothing");
    return NULL;
}

static Error *parse_duration(const Options *options, CaptureSpec *spec)
{
    bool waits = trigger_is_set(&spec->trigger);
    spec->manual = options_has(options, "manual");
    int64_t ns =
        (spec->manual || spec->ring_bytes ? DEFAULT_MANUAL_S : DEFAULT_DURATION_S) * NS_PER_S;
    ns = waits ? NS_PER_DAY : ns;
    TRY(options_duration(options, "duration", &ns));
    bool lasts_days = spec->kind->lasts_days && !spec->samples_stacks && !spec->walks_heap &&
                      !options_has(options, "kernel-events");
    int64_t max_s = lasts_days ? MAX_DAYS * S_PER_DAY : MAX_DURATION_S;
    spec->snapshot_limit_ms = max_s * 1000;
    if (spec->trigger.after_ms > spec->snapshot_limit_ms)
        return error_new(ERROR_MISUSE, "--after must be at most %s, not '%s'",
                         lasts_days ? "30d" : "10m", options_text(options, "after"));
    max_s =
        spec->ring_bytes || waits ? MAX_DAYS * S_PER_DAY : MAX(max_s, spec->manual ? S_PER_DAY : 0);
    bool in_days = max_s >= S_PER_DAY;
    if (ns < MIN_DURATION_S * NS_PER_S || ns > max_s * NS_PER_S)
        return error_new(ERROR_MISUSE, "--duration must be from %ds to %d%c, not '%s'",
                         MIN_DURATION_S, (int)(in_days ? max_s / S_PER_DAY : max_s),
                         in_days ? 'd' : 's', options_text(options, "duration"));
    spec->until_exit = spec->launched && !options_has(options, "duration");
    spec->duration_ms = (spec->until_exit ? INT64_MAX : ns) / NS_PER_MS;
    return NULL;
}

static bool kind_shows_stacks(const CaptureKind *kind)
{
    return !kind->lasts_days && strcmp(kind->name, "events") != 0;
}

static Error *parse_buffer(const Options *options, CaptureSpec *spec)
{
    uint64_t bytes = DEFAULT_BUFFER_MIB * MIB;
    TRY(options_size(options, "buffer", &bytes));
    bool shows_stacks = spec->samples_stacks || kind_shows_stacks(spec->kind);
    int min_mib = shows_stacks ? MIN_BUFFER_MIB : 1;
    if (bytes < min_mib * MIB || bytes > MAX_BUFFER_MIB * MIB)
        return error_new(ERROR_MISUSE, "--buffer must be from %dM to %dM, not '%s'", min_mib,
                         MAX_BUFFER_MIB, options_text(options, "buffer"));
    spec->buffer_mib = bytes / MIB;
    return NULL;
}

static Error *parse_engine(const Options *options, CaptureSpec *spec)
{
    int engine = ENGINE_AUTO;
    int64_t rate_hz = DEFAULT_RATE_HZ;
    TRY(options_choice(options, "engine", engine_names, &engine));
    TRY(options_integer(options, "rate", 1, MAX_RATE_HZ, &rate_hz));
    if (engine == ENGINE_RUNTIME && options_has(options, "rate"))
        return error_hint(error_new(ERROR_MISUSE, "--rate needs the kernel engine"),
                          "the runtime engine samples about once a millisecond");
    spec->engine = engine;
    spec->rate_hz = rate_hz;
    return NULL;
}

bool kind_takes(const CaptureKind *kind, const char *option)
{
    g_auto(GStrv) taken = g_strsplit(kind->takes, " ", 0);
    return g_strv_contains((const char *const *)taken, option);
}

static Error *refuse_foreign_options(const Options *options, const CaptureKind *kind)
{
    for (const OptionSpec *option = spec_options; option->name; option++)
        if (options_has(options, option->name) && !kind_takes(kind, option->name))
            return error_new(ERROR_MISUSE, "a capture of kind %s takes no --%s", kind->name,
                             option->name);
    return NULL;
}

static Error *parse_kernel(const Options *options, CaptureSpec *spec)
{
    KernelSpec *kernel = &spec->kernel;
    TRY(kernel_spec_parse(options, kernel));
    kernel->waits = spec->kind->follows_waits;
    kernel->native_memory = spec->kind->native_memory;
    kernel->needs_runtime = spec->kind->providers != cpu_providers && spec->providers->count > 0;
    kernel->needs_runtime |= spec->given->count > 0;
    kernel->relays = kernel->needs_runtime || (spec->launched && spec->providers->count > 0);
    if (kernel->events && spec->engine == ENGINE_RUNTIME)
        return error_new(ERROR_MISUSE, "--kernel-events needs the kernel engine");
    if (kernel->malloc && spec->duration_ms > MAX_MALLOC_S * 1000 && !spec->until_exit)
        return error_new(ERROR_MISUSE, "--malloc slows every allocation, and lasts at most %ds",
                         MAX_MALLOC_S);
    if (kernel->malloc && spec->until_exit) {
        spec->until_exit = false;
        spec->duration_ms = MAX_MALLOC_S * INT64_C(1000);
    }
    if (kernel->host_wide &&
        (strcmp(spec->kind->name, "cpu") != 0 || kernel->relays || kernel->events ||
         spec->interval_ms || spec->engine == ENGINE_RUNTIME))
        return error_new(ERROR_MISUSE, "--host-wide is for kind cpu with the kernel engine, and "
                                       "takes no command, providers, kernel events or counters");
    return NULL;
}

static Error *parse(const char *kind, const Options *options, bool launched, CaptureSpec **ret)
{
    g_autoptr(CaptureSpec) spec = g_new0(CaptureSpec, 1);
    spec->launched = launched;
    TRY(find_kind(kind, &spec->kind));
    TRY(refuse_foreign_options(options, spec->kind));
    if (launched && spec->kind->pauses)
        return error_hint(error_new(ERROR_MISUSE, "a %s is taken of a running process", kind),
                          "start the command, and name it with --pid or --name");
    TRY(tracing_parse(options, spec));
    TRY(ring_spec_parse(options, spec));
    TRY(parse_trigger(options, spec));
    TRY(parse_duration(options, spec));
    TRY(parse_buffer(options, spec));
    TRY(parse_engine(options, spec));
    TRY(parse_kernel(options, spec));
    if (spec->kind->loads_code)
        TRY(counting_spec_parse(kind, options, launched, &spec->counting));
    TRY(pause_spec_parse(options, &spec->pause));
    spec->pause.size_buffer &= spec->kind->pauses;
    if (spec->pause.force && !spec_pauses(spec))
        return error_new(ERROR_MISUSE, "--force is only for a heap or a dump, or for providers "
                                       "that walk the heap of a running process");
    if (spec->manual && spec_pauses(spec))
        return error_new(ERROR_MISUSE, "--manual starts all its targets at once, and takes no "
                                       "providers that walk the heap");
    *ret = g_steal_pointer(&spec);
    return NULL;
}

Error *spec_parse(const char *kind, const Options *options, CaptureSpec **ret)
{
    return parse(kind, options, false, ret);
}

Error *spec_parse_launch(const char *kind, const Options *options, CaptureSpec **ret)
{
    return parse(kind, options, true, ret);
}

void spec_free(CaptureSpec *spec)
{
    if (!spec)
        return;
    provider_list_free(spec->providers);
    provider_list_free(spec->given);
    g_free(spec->counters);
    g_free(spec->counting.methods);
    trigger_spec_clear(&spec->trigger);
    kernel_spec_clear(&spec->kernel);
    g_free(spec);
}

/* Takes `value`. */
static void put_setting(json_t *settings, const CaptureSpec *spec, const char *name, char *value)
{
    if (kind_takes(spec->kind, name))
        json_object_set_new(settings, name, json_text(value));
    g_free(value);
}

json_t *spec_settings(const CaptureSpec *spec)
{
    json_t *settings = json_object();
    put_setting(settings, spec, "engine", g_strdup(engine_names[spec->engine]));
    if (spec->engine != ENGINE_RUNTIME)
        put_setting(settings, spec, "rate", g_strdup_printf("%u", spec->rate_hz));
    if (!spec->until_exit && (!spec->kind->pauses || trigger_is_set(&spec->trigger)))
        put_setting(settings, spec, "duration", duration_format(spec->duration_ms * NS_PER_MS));
    if (spec->manual)
        put_setting(settings, spec, "manual", g_strdup("true"));
    put_setting(settings, spec, "buffer", g_strdup_printf("%uM", spec->buffer_mib));
    if (spec_pauses(spec))
        pause_spec_settings(&spec->pause, spec->kind->name, settings);
    if (spec->kind->loads_code)
        counting_spec_settings(&spec->counting,
                               spec->launched && kind_takes(spec->kind, "inlining"), settings);
    ring_spec_settings(spec, settings);
    trigger_spec_settings(&spec->trigger, settings);
    tracing_describe(spec, settings);
    kernel_spec_settings(&spec->kernel, settings);
    return settings;
}
