/* Where a profile came from and how far to trust it. Readers fill in what their format knows. */
#pragma once

#include "lib/base/json.h"

typedef struct {
    bool complete;   /* false when the file is cut off or the capture ended abnormally */
    double samples;  /* all that were read, waiting ones included; counted by profile_add */
    uint64_t events; /* event records of any kind; 0 where the format has none */
    uint64_t lost_events;
    double cut_stacks;     /* samples whose stack lost its outer frames */
    double frames;         /* stack entries over all samples, and */
    double unnamed_frames; /* those of them without a name; see profile_measure_quality */
    double sampled_cpu_ns; /* the CPU time that the samples account for, and */
    double kernel_cpu_ns;  /* the kernel's own count over the same time; 0 when unknown */
    int64_t pause_ms;      /* how long a heap or dump stopped the process; 0 when unknown */
} Quality;

typedef struct {
    char *format;          /* "nettrace", "pprof"… */
    char *kind;            /* "cpu"…, or NULL when the file does not say */
    int64_t started_at_us; /* Unix time of offset 0; 0 when unknown */
    int64_t duration_ns;   /* 0 when unknown */
    Quality quality;
    uint32_t merged; /* how many captures history has merged into this one; or 0 */

    /* Never NULL. */
    json_t *labels;
    json_t *settings;    /* how it was captured: name to scalar */
    json_t *providers;   /* name to number of events */
    json_t *processes;   /* array of {pid, name, command_line}; the last is for admins only */
    json_t *directories; /* module to the directory that it was loaded from */
    json_t *warnings;    /* strings: what only the reader can know, and Quality cannot say */
    json_t *figures;     /* name to number: what sums the capture up, such as gc-pause-max */
    json_t *answer;      /* to the query of the ReadOptions. Copies share it */
    /*
     * What fired the capture, or empty: {condition, at, offset_ms}, and any of value, unit, message
     * and path. The last two are for admins only. The offset is negative before the capture began.
     */
    json_t *trigger;
} Origin;

#define MAX_MERGED 4000 /* an hour of the shortest continuous profiles */

/** How many captures it counts as, so that figures per capture stay what they were. */
static inline uint32_t origin_captures(const Origin *origin)
{
    return MAX(origin->merged, 1);
}

/** Adds all but `complete`. */
void quality_add(Quality *sum, const Quality *quality);

void origin_init(Origin *origin);
void origin_clear(Origin *origin);

/** Takes what fired the capture, if `trigger` says that. */
void origin_set_trigger(Origin *origin, const json_t *trigger);

/** Gives a trigger that lies outside the recording its offset, from the two times of day. */
void origin_date_trigger(Origin *origin);

/** A copy without what the program wrote. */
json_t *trigger_without_payload(const json_t *trigger);

json_t *quality_to_json(const Quality *quality);
json_t *origin_to_json(const Origin *origin);

/** Replaces the content of an initialised `origin`. Members of the wrong type count as absent. */
void origin_from_json(Origin *origin, const json_t *object);

/** The same for a fresh `origin`, which then shares the members of `object`. */
void origin_share_json(Origin *origin, const json_t *object);

/** Replaces the content of `to` with a deep copy. */
void origin_copy(Origin *to, const Origin *from);
