/* Sums of collections, in a form that adds up over captures. */
#pragma once

#include "lib/dotnet/best_rows.h"
#include "lib/dotnet/event_pass.h"
#include "lib/dotnet/gc_log.h"

enum { GC_SIZE_POINTS = 12 };

typedef struct {
    double count, induced, pause_ns, longest_ns, promoted, heap_max;
    GTree *pauses; /* their lengths in microseconds, to three digits, to how many there were */
} GenerationStats;

typedef struct {
    GenerationStats generations[GENERATIONS + 1]; /* the last is of all */
    json_t *reasons;                              /* name to count */
    double background, large_max, suspension_max_ns;
    double process_ns;               /* the capture's length, for each process that collected */
    double collecting_ns;            /* from the first pause to the end of the last */
    double allocated, allocating_ns; /* as far as the collections tell */
} GcStats;

void gc_stats_init(GcStats *stats);
void gc_stats_clear(GcStats *stats);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GcStats, gc_stats_clear)

/**
 * Sums a trace. With an `answer` it also sets "rows", "row_count", "sizes" and, for gc_stats_add,
 * "sums". The query may have "limit" and "longest_first".
 */
Error *gc_stats_read(const Survey *survey, GcStats *stats, json_t *answer);

void gc_stats_add(GcStats *stats, const json_t *sums);

/** The pause that `percent` of them do not exceed, in milliseconds; NAN without any. */
double gc_pause_percentile(const GenerationStats *generation, double percent);
