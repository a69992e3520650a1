/* The options of the kinds that stop their target for a while: heap and dump. */
#pragma once

#include "lib/base/options.h"

/* Numbered as the diagnostics protocol numbers them. */
typedef enum { DUMP_MINI = 1, DUMP_WITH_HEAP, DUMP_TRIAGE, DUMP_FULL } DumpType;

typedef struct {
    int64_t max_nodes; /* 0 for no limit */
    DumpType dump_type;
    bool force;        /* go ahead without the headroom */
    bool size_buffer;  /* from the target's heap, since no --buffer was given */
    bool uncompressed; /* `record` sets it for a dump whose name does not end in .zst */
} PauseSpec;

Error *pause_spec_parse(const Options *options, PauseSpec *ret);

/** Adds the settings of `kind`, heap or dump, and removes a buffer that is yet to be sized. */
void pause_spec_settings(const PauseSpec *pause, const char *kind, json_t *settings);

/** Whether enabling this provider stops the process for a walk of its heap, as the kind does. */
bool keywords_walk_heap(const char *provider, uint64_t keywords);
