/* What a capture asks of the kernel engine. Only spec.c parses it. */
#pragma once

#include "lib/base/options.h"
#include "lib/base/selector.h"

#define KERNEL_EVENT_FAULTS "page-faults"
#define KERNEL_EVENT_SWITCHES "context-switches"

enum { MAX_MALLOC_S = 60, MAX_KERNEL_EVENTS = 32 };

typedef struct {
    bool waits;         /* the time that threads spend off the CPU, with stacks */
    bool native_memory; /* mmap, brk and page faults */
    bool malloc;
    char **events;      /* those two names and GROUP:EVENT, each once; NULL for none */
    bool relays;        /* the runtime's events go into the file too */
    bool needs_runtime; /* and are not only those of its compiler */
    bool host_wide;
    Selector *only;  /* the processes of a host-wide capture; NULL for all */
    char *only_text; /* as it was given */
} KernelSpec;

/** Reads the options; the fields that follow from the kind are the caller's. */
Error *kernel_spec_parse(const Options *options, KernelSpec *spec);
void kernel_spec_clear(KernelSpec *spec);
void kernel_spec_settings(const KernelSpec *spec, json_t *settings);

/** Whether no other engine could take the capture. */
static inline bool kernel_spec_is_needed(const KernelSpec *spec)
{
    return spec->native_memory || spec->events || spec->host_wide;
}
