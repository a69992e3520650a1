/*
 * What can be captured. The CLI, the collector and the agent all validate a request here, because
 * some bad values crash the runtime that receives them. Every error is misuse.
 */
#pragma once

#include "lib/base/options.h"
#include "lib/spec/pause.h"

/** An EventPipe provider to enable. */
typedef struct {
    const char *name;
    uint64_t keywords;
    uint32_t level;
} Provider;

/** The runtime's sampler alone; ends with an empty row. */
extern const Provider sampler_providers[];

typedef struct {
    const char *name, *summary;
    const Provider *providers; /* ends with an empty row */
    const char *takes;         /* which of spec_options, between spaces; others are refused */
    bool pauses;               /* stops the target, and ends by itself */
} CaptureKind;

/** Ends with an empty row. */
extern const CaptureKind capture_kinds[];

/** The options of a capture, wherever it is asked for. */
extern const OptionSpec spec_options[];

/** What `record` takes besides. */
extern const OptionSpec record_options[];

typedef enum { ENGINE_AUTO, ENGINE_KERNEL, ENGINE_RUNTIME } Engine;

typedef struct {
    const CaptureKind *kind;
    Engine engine;
    uint32_t rate_hz; /* of the kernel engine */
    int64_t duration_ms;
    uint32_t buffer_mib; /* the most that the target holds while the agent is not reading */
    PauseSpec pause;
} CaptureSpec;

/** Whether the kind takes this one of spec_options. */
bool kind_takes(const CaptureKind *kind, const char *option);

/** Reads the spec_options among `options`, and ignores the rest. `kind` may be NULL. */
Error *spec_parse(const char *kind, const Options *options, CaptureSpec **ret);

void spec_free(CaptureSpec *spec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CaptureSpec, spec_free)

/** Every setting, defaults included, as text that options_add_json reads back with spec_options. */
json_t *spec_settings(const CaptureSpec *spec);
