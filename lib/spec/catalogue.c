#include "lib/spec/catalogue.h"

static const Keyword runtime_keywords[] = {
    {"Default",
     KEYWORD_GC | KEYWORDS_CODE | KEYWORD_CONTENTION | KEYWORD_EXCEPTION | KEYWORD_THREADING,
     "GC+Loader+Jit+Contention+Exception+Threading; used when none is given"},
    {"GC", KEYWORD_GC, "collections; at level 5 also an allocation about every 100 kB"},
    {"GCHandle", 0x2, "handles made and freed"},
    {"Binder", 0x4, "how assemblies were looked for"},
    {"Fusion", 0x4},
    {"AssemblyLoader", 0x4},
    {"Loader", KEYWORD_LOADER, "assemblies and modules loaded"},
    {"Jit", KEYWORD_JIT, "methods compiled; names need level 5"},
    {"NGen", 0x20, "precompiled methods"},
    {"StartEnumeration", 0x40, "methods and modules present at the start"},
    {"EndEnumeration", 0x80, "methods and modules present at the end"},
    {"StopEnumeration", 0x80},
    {"Security", 0x400, "signature checks"},
    {"AppDomainResourceManagement", 0x800, "threads made and ended"},
    {"JitTracing", 0x1000, "inlining and tail-call decisions"},
    {"Interop", 0x2000, "stubs made for native calls"},
    {"Contention", KEYWORD_CONTENTION, "waits for a lock"},
    {"Exception", KEYWORD_EXCEPTION, "exceptions thrown and caught"},
    {"Threading", KEYWORD_THREADING, "the thread pool"},
    {"JittedMethodILToNativeMap", 0x20000, "maps from machine code to IL"},
    {"OverrideAndSuppressNGenEvents", 0x40000, "leaves out precompiled methods"},
    {"SupressNGen", 0x40000},
    {"SuppressNGen", 0x40000},
    {"Type", KEYWORD_TYPE, "descriptions of types"},
    {"GCHeapDump", KEYWORD_HEAP_DUMP, "every object at each full collection; counts as kind heap"},
    {"GCSampledObjectAllocationHigh", 0x200000, "about 100 allocations a second; needs a launch"},
    {"GCHeapSurvivalAndMovement", 0x400000, "what each collection kept and moved"},
    {"GCHeapCollect", KEYWORD_HEAP_COLLECT, "forces a full collection; counts as kind heap"},
    {"ManagedHeapCollect", KEYWORD_HEAP_COLLECT},
    {"GCHeapAndTypeNames", KEYWORD_TYPE_NAMES, "names in descriptions of types"},
    {"GCSampledObjectAllocationLow", 0x2000000, "about 5 allocations a second; needs a launch"},
    {"GCAllObjectAllocation", KEYWORDS_EVERY_ALLOCATION, "every allocation; needs a launch"},
    {"GCHeapSnapshot", KEYWORD_GC | KEYWORDS_HEAP_WALK | KEYWORD_TYPE | KEYWORD_TYPE_NAMES,
     "one walk of the heap; counts as kind heap"},
    {"JITSymbols", KEYWORDS_CODE | 0x60080, "all that names compiled code"},
    {"PerfTrack", 0x20000000, "address ranges of modules"},
    {"Stack", 0x40000000, "no effect on Linux, where events always have stacks"},
    {"ThreadTransfer", 0x80000000, "work passed to the thread pool"},
    {"Debugger", 0x100000000, "the debugger's work"},
    {"Monitoring", 0x200000000, "events meant for monitoring tools"},
    {"CodeSymbols", 0x400000000, "symbols of code made in memory"},
    {"EventSource", 0x800000000, "EventSource events passed through the runtime"},
    {"Compilation", 0x1000000000, "tiered compilation"},
    {"CompilationDiagnostic", 0x2000000000, "precompiled methods as they are first used"},
    {"MethodDiagnostic", 0x4000000000, "generic arguments of methods"},
    {"TypeDiagnostic", 0x8000000000, "types loaded"},
    {"JitInstrumentationData", 0x10000000000, "the profile that guided the JIT"},
    {"Profiler", 0x20000000000, "messages of an attached profiler"},
    {"WaitHandle", KEYWORD_WAIT_HANDLE, "waits on handles, at level 5; .NET 9 and later"},
    {"AllocationSampling", KEYWORD_ALLOCATION_SAMPLING, "random allocations; .NET 10 and later"},
    {0},
};

static const Keyword task_keywords[] = {
    {"TaskTransfer", 0x1, "tasks scheduled and awaited"},
    {"Tasks", 0x2, "tasks started and waited for"},
    {"Parallel", 0x4, "parallel loops"},
    {"AsyncCausalityOperation", 0x8, "async operations begun and ended"},
    {"AsyncCausalityRelation", 0x10, "how async operations relate"},
    {"AsyncCausalitySynchronousWork", 0x20, "the stretches that async operations run"},
    {"TaskStops", 0x40, "tasks and waits ended"},
    {"TasksFlowActivityIds", 0x80, "makes activity ids follow an await"},
    {"AsyncMethod", 0x100, "async methods collected before they finished"},
    {0},
};

static const Keyword metrics_keywords[] = {
    {"Messages", 0x1, "its own messages"},
    {"TimeSeriesValues", 0x2, "the values"},
    {"InstrumentPublishing", 0x4, "instruments as they appear"},
    {0},
};

static const Keyword logging_keywords[] = {
    {"Meta", 0x1, "its own messages"},
    {"Message", 0x2, "messages with their arguments apart"},
    {"FormattedMessage", 0x4, "messages as text"},
    {"JsonMessage", 0x8, "messages as JSON"},
    {0},
};

static const Keyword diagnostics_keywords[] = {
    {"Messages", 0x1, "its own messages"},
    {"Events", 0x2, "what FilterAndPayloadSpecs selects"},
    {"IgnoreShortCutKeywords", 0x800, "turns off the two below"},
    {"AspNetCoreHosting", 0x1000, "requests"},
    {"EntityFrameworkCoreCommands", 0x2000, "database commands"},
    {0},
};

const KnownProvider known_providers[] = {
    {PROVIDER_RUNTIME, "the runtime: GC, JIT, locks, exceptions, threads", runtime_keywords, "clr",
     "e13c0d23-ccbc-4e12-931b-d9cc2eee27e4"},
    {PROVIDER_SAMPLER, "every managed thread's stack, each millisecond",
     .guid = "3c530d44-97ae-513a-1e6d-783e8f8e03a9"},
    {PROVIDER_TASKS, "tasks and awaits", task_keywords, "tasks",
     "2e5dba47-a3d2-4d16-8ee0-6671ffdcd7b5"},
    {"System.Runtime", "the runtime's counters; takes EventCounterIntervalSec=N"},
    {PROVIDER_METRICS, "Meters; see --counters", metrics_keywords, .filters = true},
    {PROVIDER_LOGGING, "ILogger messages; takes FilterSpecs=CATEGORY:LEVEL", logging_keywords,
     "logs", .filters = true},
    {PROVIDER_DIAGNOSTICS, "DiagnosticSource and Activity; takes FilterAndPayloadSpecs=...",
     diagnostics_keywords, .filters = true},
    {PROVIDER_HOSTING, "requests that ASP.NET Core serves"},
    {"Microsoft-AspNetCore-Server-Kestrel", "connections and TLS handshakes of Kestrel"},
    {"Microsoft.AspNetCore.Http.Connections", "SignalR connections"},
    {"System.Net.Http", "requests that HttpClient sends"},
    {"System.Net.NameResolution", "DNS look-ups"},
    {"System.Net.Security", "TLS handshakes"},
    {"System.Net.Sockets", "sockets connected and accepted"},
    {"System.Buffers.ArrayPoolEventSource", "buffers rented from ArrayPool"},
    {0},
};

static bool is_same(const char *known, const char *name)
{
    return known && g_ascii_strcasecmp(known, name) == 0;
}

const KnownProvider *catalogue_find(const char *name)
{
    for (const KnownProvider *known = known_providers; known->name; known++)
        if (is_same(known->name, name) || is_same(known->alias, name) || is_same(known->guid, name))
            return known;
    return NULL;
}

const Keyword *catalogue_find_keyword(const KnownProvider *provider, const char *name)
{
    for (const Keyword *each = provider ? provider->keywords : NULL; each && each->name; each++)
        if (is_same(each->name, name))
            return each;
    return NULL;
}
