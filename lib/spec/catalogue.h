/* The providers that .NET and its frameworks bring, and the names of their keywords. */
#pragma once

#include "lib/base/error.h"

#define PROVIDER_RUNTIME "Microsoft-Windows-DotNETRuntime"
#define PROVIDER_SAMPLER "Microsoft-DotNETCore-SampleProfiler"
#define PROVIDER_TASKS "System.Threading.Tasks.TplEventSource"
#define PROVIDER_METRICS "System.Diagnostics.Metrics"
#define PROVIDER_HOSTING "Microsoft.AspNetCore.Hosting"
#define PROVIDER_LOGGING "Microsoft-Extensions-Logging"
#define PROVIDER_DIAGNOSTICS "Microsoft-Diagnostics-DiagnosticSource"

enum { LEVEL_CRITICAL = 1, LEVEL_ERROR = 2, LEVEL_INFORMATIONAL = 4, LEVEL_VERBOSE = 5 };

enum { KEYWORD_METER_VALUES = 0x2 }; /* of PROVIDER_METRICS */

/* Of the runtime's provider. */
enum {
    KEYWORD_GC = 0x1,
    KEYWORD_LOADER = 0x8,
    KEYWORD_JIT = 0x10,
    KEYWORD_CONTENTION = 0x4000,
    KEYWORD_EXCEPTION = 0x8000,
    KEYWORD_THREADING = 0x10000,
    KEYWORD_TYPE = 0x80000,
    KEYWORD_HEAP_DUMP = 0x100000,
    KEYWORD_HEAP_COLLECT = 0x800000,
    KEYWORD_TYPE_NAMES = 0x1000000,
    KEYWORDS_EVERY_ALLOCATION = 0x2200000,
    KEYWORDS_HEAP_WALK = KEYWORD_HEAP_DUMP | KEYWORD_HEAP_COLLECT,
    /* Addresses are reused, so names need the time at which code came and went. */
    KEYWORDS_CODE = KEYWORD_LOADER | KEYWORD_JIT,
};
#define KEYWORD_WAIT_HANDLE UINT64_C(0x40000000000)
#define KEYWORD_ALLOCATION_SAMPLING UINT64_C(0x80000000000)

typedef struct {
    const char *name;
    uint64_t bits;
    const char *summary; /* NULL for another spelling of a listed keyword */
} Keyword;

typedef struct {
    const char *name, *summary;
    const Keyword *keywords; /* ends with an empty row; may be NULL */
    const char *alias, *guid;
    bool filters; /* enabling it without arguments also resets what it reports */
} KnownProvider;

/** Ends with an empty row. */
extern const KnownProvider known_providers[];

/** By name, alias or GUID, in any case; NULL for a program's own provider. */
const KnownProvider *catalogue_find(const char *name);

/** In any case. `provider` may be NULL. */
const Keyword *catalogue_find_keyword(const KnownProvider *provider, const char *name);
