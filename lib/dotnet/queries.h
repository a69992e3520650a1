/*
 * Questions about a trace's events. A view puts one into its ReadOptions as {"about": VIEW, ...},
 * and finds the answer in the origin of each part, so that it is worked out wherever the file is
 * read: in the CLI, or in one of the collector's workers. Every query may have "limit".
 *
 *   events      see event_rows.h
 *   gc          see gc_stats.h
 *   counters    see counters.h
 *   jit         "rows", "row_count" and "tiers"; takes "longest_first"
 *   exceptions  "throws": an object of {type, method, count, message}
 *   timeline    "rows" and "row_count" of stalls, "totals" by kind and by thread, and as many
 *               of the slowest "requests" as the query's member of that name says
 *   intervals   "intervals", for a Chromium trace; only of the kind timeline, unless "any_kind"
 */
#pragma once

#include "lib/dotnet/survey.h"

#define MAX_THROW_SITES 100000

/** Fills origin.answer from options.query. */
Error *query_answer(const Survey *survey);
