/* What analysis.c, which reads, takes from analysis_options.c and analysis_checks.c. */
#pragma once

#include "lib/views/analysis.h"

static inline bool is_by_thread(const Analysis *analysis)
{
    return g_strcmp0(analysis->by, "thread") == 0;
}

/* The reader then gives each request's path a thread. */
static inline bool is_by_request(const Analysis *analysis)
{
    return g_strcmp0(analysis->by, "request") == 0;
}

/** Sets `filter` and `names`. It waits for the reading, since a view may change what it needs. */
Error *analysis_make_filter(Analysis *analysis);

/** Refuses a part that the options cannot apply to, or that does not go with the earlier ones. */
Error *analysis_check_part(const Analysis *analysis, const Profile *part);

/** The part's column to weigh by. Refuses one that measures something else than the others. */
Error *analysis_choose_metric(Analysis *analysis, const Profile *part, uint32_t *ret);
