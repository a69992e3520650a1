/* The options of the kinds that stop their target for a while: heap and dump. */
#pragma once

#include "lib/base/options.h"

/* Numbered as the diagnostics protocol numbers them. */
typedef enum { DUMP_MINI = 1, DUMP_WITH_HEAP, DUMP_TRIAGE, DUMP_FULL } DumpType;

/** In that order, ending with NULL. */
extern const char *const dump_type_names[];

/** What only the host may say: in the agent's config, or to `record`. */
extern const OptionSpec pause_host_options[];

/** --dry-run, as `record` and an agent's orders take it. */
extern const OptionSpec pause_dry_options[];

typedef struct {
    int64_t max_nodes; /* 0 for no limit */
    DumpType dump_type;
    bool force;        /* go ahead without the headroom */
    bool size_buffer;  /* from the target's heap, since no --buffer was given */
    bool heap_graph;   /* a dump also gets its .gcdump */
    bool uncompressed; /* `record` sets it for a dump whose name does not end in .zst */
} PauseSpec;

Error *pause_spec_parse(const Options *options, PauseSpec *ret);

/** Adds the settings of a `kind` that pauses, and removes a buffer that is yet to be sized. */
void pause_spec_settings(const PauseSpec *pause, const char *kind, json_t *settings);

/** Whether a capture with these spec_settings stops its target. False when they are invalid. */
bool settings_pause_target(const char *kind, const json_t *settings);
