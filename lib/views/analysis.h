/*
 * What every stack view does first: reads the shared options, runs each part of a source through
 * the filter, refuses parts that measure different things, and keeps what the warnings need.
 */
#pragma once

#include "lib/profile/filter.h"
#include "lib/profile/merge.h"
#include "lib/profile/outline.h"
#include "lib/profile/tally.h"
#include "lib/views/trust.h"
#include "lib/views/view.h"

enum { DEFAULT_LIMIT = 25 };

/** For a view's OptionGroups: the pipeline's, --by, and those of a view that draws a tree. */
extern const OptionSpec stack_options[], by_options[], outline_options[];

/* In a view that compares, the two sources are its slices. */
enum { SLICE_BASE = 1, SLICE_TEST };

typedef struct {
    Trust trust;
    double samples, total; /* after filtering; the total is in the profiles' unit */
    json_t *report;        /* what the resolver had to say */
    json_t *settings;      /* see settings.h */
} Reading;

/** Sees each part's tree before it is counted, and may give it slices. A base's is negated. */
typedef Error *(*TreeWatcher)(CallTree *tree, void *context);

typedef struct {
    /* A view may change these before it reads. */
    ReadOptions read;
    bool keep_recursion;
    TreeWatcher watch;
    void *watch_context;
    struct Census *census; /* if set, heap snapshots go into it, and nowhere else */

    const char *by;     /* the label, "thread", or NULL */
    FrameTable *slices; /* named "LABEL=VALUE" */
    FrameTable *names;  /* borrowed from the filter once reading has begun */
    Reading test, base; /* the second only in a view that compares */

    /* Private. */
    const ViewRequest *request;
    Filter *filter;
    json_t *heap_query;
    double fold_percent;
    char *metric, *unit;
    bool metric_is_settled, has_label;
} Analysis;

/** Every error is misuse. Clear the analysis also after one. */
Error *analysis_init(Analysis *analysis, const ViewRequest *request);
void analysis_clear(Analysis *analysis);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Analysis, analysis_clear)

/** Adds to what heap snapshots are asked; see heap/query.h. Asking takes their artefacts. */
void analysis_ask_heaps(Analysis *analysis, json_t *query);

/** Whether what was read went into the census. */
bool analysis_read_heaps(const Analysis *analysis);

/*
 * Call one of these, once. Each reads the request's source, and its base source negated if there is
 * one. It sets "unit", "metric", "total", "samples" and "captures" and adds the warnings.
 */
Error *analysis_tally(Analysis *analysis, Tally *tally, json_t *report);
Error *analysis_merge(Analysis *analysis, Merge *merge, json_t *report);

/** A cost in the report's unit. */
json_t *analysis_amount(const Analysis *analysis, double cost);

/** How many nanoseconds one of the profiles' units is; 0 when it is no time. */
double analysis_unit_ns(const Analysis *analysis);

/** Sets `key` to the cost and "KEY_percent" to its share of the total. */
void analysis_set_cost(const Analysis *analysis, json_t *row, const char *key, double cost);

/** The names from the root down to `node`. */
json_t *analysis_stack(const CallTree *tree, StackId node);

/** Reads --limit. 0 becomes UINT32_MAX; *limit is the default. */
Error *analysis_limit(const Options *options, uint32_t *limit);

/** Reads outline_options and --limit; outline->limit is the default. */
Error *analysis_outline_options(const Options *options, OutlineOptions *outline);
