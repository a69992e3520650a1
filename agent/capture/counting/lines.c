/*
 * The kind lines: a counter at each visible sequence point. A line's count is that of its most-run
 * statement, so a `for` over n items counts n + 1, as its condition does.
 */
#include "agent/capture/counting/counting.h"
#include "agent/capture/counting/statements.h"
#include "lib/dotnet/counts.h"

typedef struct {
    Statements *statements;
    GPtrArray *plans; /* each method's `data`: a GArray with a Site for each offset */
} Lines;

static void *create(Capture *capture)
{
    Lines *lines = g_new(Lines, 1);
    *lines = (Lines){statements_new(capture),
                     g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref)};
    return lines;
}

static void free_lines(void *self)
{
    Lines *lines = self;
    statements_free(lines->statements);
    g_ptr_array_unref(lines->plans);
    g_free(lines);
}

static Error *plan(void *self, CountedMethod *method, const char **ret_skip)
{
    Lines *lines = self;
    GArray *sites = method->data = g_array_new(false, false, sizeof(Site));
    g_ptr_array_add(lines->plans, sites);
    TRY(statements_find(lines->statements, method, sites, ret_skip));
    for (uint32_t i = 0; i < sites->len; i++)
        g_array_append_val(method->offsets, g_array_index(sites, Site, i).offset);
    return NULL;
}

static void describe(void *self, Profile *profile)
{
    const Lines *lines = self;
    profile_add_metric(profile, METRIC_HITS, METRIC_HITS);
    sites_unref(profile->sites);
    profile->sites = sites_ref(statements_sites(lines->statements));
}

typedef struct {
    Site site;
    uint64_t hits;
} StatementCount;

static int compare_lines(const Site *left, const Site *right)
{
    uint64_t first = idmap_pair(left->document, left->line);
    uint64_t second = idmap_pair(right->document, right->line);
    return (first > second) - (first < second);
}

static int compare_most_run_first(const void *a, const void *b)
{
    const StatementCount *left = a, *right = b;
    return compare_lines(&left->site, &right->site)
               ?: (left->hits < right->hits) - (left->hits > right->hits);
}

/* Lines that never ran get a sample too, which tells them from lines without code. */
static void add(void *self, const CountedMethod *method, FrameId frame, const uint64_t *counts,
                Profile *profile)
{
    const GArray *sites = method->data;
    g_autofree StatementCount *sorted = g_new(StatementCount, sites->len);
    for (uint32_t i = 0; i < sites->len; i++)
        sorted[i] = (StatementCount){g_array_index(sites, Site, i), counts[i]};
    profile_add_home(profile, frame, sites_intern(profile->sites, sorted[0].site));
    qsort(sorted, sites->len, sizeof(*sorted), compare_most_run_first);
    for (uint32_t i = 0; i < sites->len; i++) {
        if (i > 0 && compare_lines(&sorted[i - 1].site, &sorted[i].site) == 0)
            continue;
        SiteId site = sites_intern(profile->sites, sorted[i].site);
        profile_add(profile,
                    &(Sample){profile_stack_at(profile, 0, frame, site), .time_ns = NO_TIME,
                              .values = (double[]){sorted[i].hits, sorted[i].hits}});
    }
}

const CountingKind lines_counting = {create,   free_lines, plan,
                                     describe, add,        .takes_inner_methods = true};
