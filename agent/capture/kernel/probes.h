/* The probes that one capture's spec calls for, handled as one. Zeroed memory has none. */
#pragma once

#include "agent/capture/kernel/probe.h"

enum { MAX_PROBES = 3 };

typedef struct {
    const ProbeType *type;
    Stage stage;
    void *self;
} Probe;

/* It must not move while it has probes. */
typedef struct {
    Probe all[MAX_PROBES];
    size_t count;
} Probes;

/** `stage` lacks the file, the sampler and the channel. Call probes_clear after a failure too. */
Error *probes_open(Probes *probes, Stage stage);

Error *probes_start(Probes *probes, UniversalWriter *file);

/* Each calls that member of the types; see probe.h. */
void probes_notice(Probes *probes, const Record *record);
void probes_tick(Probes *probes);
void probes_take(Probes *probes, const Record *record);
void probes_finish(Probes *probes, int64_t end_ns);

/** Moves what their samplers hold into the feed. */
void probes_drain(Probes *probes);

/** Drains them, and warns in the file if the kernel has lost records without saying so yet. */
void probes_check_losses(Probes *probes);

/** Ends their samplers. They still take what is in the feed. */
void probes_stop(Probes *probes);

void probes_clear(Probes *probes);
