/*
 * What can be captured. The CLI, the collector and the agent all validate a request here, because
 * some bad values crash the runtime that receives them. Every error is misuse.
 */
#pragma once

#include "lib/base/options.h"
#include "lib/spec/counting.h"
#include "lib/spec/kernel.h"
#include "lib/spec/pause.h"
#include "lib/spec/provider.h"
#include "lib/spec/trigger.h"

typedef struct {
    const char *name, *summary;
    /* Its runtime events, without the sample profiler; NULL for a kind that is no trace. */
    const Provider *providers;
    const char *takes;       /* which of spec_options, between spaces; others are refused */
    const char *view;        /* prints its report; NULL means top */
    bool pauses;             /* stops the target, and ends by itself */
    bool samples_stacks;     /* with one engine or the other */
    bool lasts_days;         /* so cheap that it may; it has no stacks, and so needs no rundown */
    bool keeps_debug_output; /* of a launched command */
    bool follows_waits;      /* of every thread, with stacks */
    bool native_memory;
    bool loads_code; /* into the target, for good; a host must allow that by name */
} CaptureKind;

/** What every trace kind takes. */
#define TRACE_OPTIONS                                                                              \
    "duration buffer provider interval kernel-events manual ring before force " TRIGGER_OPTIONS

/** Ends with an empty row. */
extern const CaptureKind capture_kinds[];

/** The options of a capture, wherever it is asked for. */
extern const OptionSpec spec_options[];

/** What `record` takes besides. */
extern const OptionSpec record_options[];

/** The words of `record KIND -- COMMAND`, ending with NULL; *ret is NULL when there are none. */
Error *record_command(const Options *options, char ***ret);

/** A manual capture ends after this many. */
enum { MAX_SNAPSHOTS = 1000 };

enum { DEFAULT_RATE_HZ = 99 }; /* not in step with timers that tick at 100 Hz */

typedef enum { ENGINE_AUTO, ENGINE_KERNEL, ENGINE_RUNTIME } Engine;

typedef struct {
    const CaptureKind *kind;
    Engine engine;
    uint32_t rate_hz; /* of the kernel engine */
    int64_t duration_ms;
    uint32_t buffer_mib; /* the most that the target holds while the agent is not reading */
    bool manual;         /* records on command; duration_ms is then how long it stays attached */
    int64_t snapshot_limit_ms; /* the longest that one of its files gets */
    uint64_t ring_bytes;       /* the agent's memory for the latest events; 0 for no ring */
    int64_t before_ms;   /* how much of the ring a file begins with; 0 for all that it holds */
    TriggerSpec trigger; /* if it is set, duration_ms is how long the capture waits */
    PauseSpec pause;
    KernelSpec kernel;
    CountingSpec counting;
    bool launched;   /* the process is started for the capture */
    bool until_exit; /* and has no --duration; duration_ms is then out of reach */

    /* The runtime events to record: the kind's and the user's, without the sample profiler. */
    ProviderList *providers;
    ProviderList *given; /* by --provider */
    char *counters;      /* given by --counters, between commas; or NULL */
    int64_t interval_ms; /* between readings of /proc counters; 0 for none */
    bool samples_stacks; /* the kind does, or --provider named the sample profiler */
    bool needs_rundown;  /* its events have stacks that will need names */
    bool walks_heap;     /* a provider's keywords do, so the rules for kind heap apply as well */
    bool all_allocations;
} CaptureSpec;

/** NULL when there is no such kind. */
const CaptureKind *kind_find(const char *name);

/** Whether the kind takes this one of spec_options. */
bool kind_takes(const CaptureKind *kind, const char *option);

/** Reads the spec_options among `options`, and ignores the rest. `kind` may be NULL. */
Error *spec_parse(const char *kind, const Options *options, CaptureSpec **ret);

/** The same, for a process that is started for the capture. */
Error *spec_parse_launch(const char *kind, const Options *options, CaptureSpec **ret);

/** Whether the safety rules of heaps and dumps apply. A launched process serves nobody yet. */
static inline bool spec_pauses(const CaptureSpec *spec)
{
    return spec->kind->pauses || (spec->walks_heap && !spec->launched);
}

void spec_free(CaptureSpec *spec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CaptureSpec, spec_free)

/** Every setting, defaults included, as text that options_add_json reads back with spec_options. */
json_t *spec_settings(const CaptureSpec *spec);
