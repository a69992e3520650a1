/*
 * The figures (lib/profile/figures.h) of a view's sources, for trend and diff. The log is a
 * resolver that stands before the request's own, and notes each part's figures as it passes.
 */
#pragma once

#include "lib/profile/figures.h"
#include "lib/profile/verdict.h"
#include "lib/views/trust.h"
#include "lib/views/view.h"

/** Without a --metric that names one, only the first so many figures are noted. */
enum { MAX_NOTED_FIGURES = 256 };

typedef struct {
    int64_t start_us;
    double value;
    uint32_t host, run; /* numbered from 1; a host of 0 is none */
    bool in_test;
} FigureValue;

typedef struct {
    Resolver resolver;
    ViewRequest request; /* the caller's, reading through the log */
    const char *chosen;  /* the figure that --metric names, or NULL */
    GPtrArray *names;    /* in the order of their first appearance */
    bool in_test;        /* otherwise the base source is being read */

    /* Private. */
    Resolver *inner;
    GHashTable *values; /* by name, a GArray of FigureValue */
    json_t *numbers;    /* of hosts and runs */
    json_t *absent;     /* the names that were not chosen, for a hint */
    PartVisitor visit;
    void *context;
} FigureLog;

void figure_log_init(FigureLog *log, const ViewRequest *request);
void figure_log_clear(FigureLog *log);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FigureLog, figure_log_clear)

/** NULL when no capture had it. */
GArray *figure_log_values(const FigureLog *log, const char *name);

/** Reads a source for the chosen figure alone. Sets "captures", and adds the warnings. */
Error *figure_log_read(FigureLog *log, const char *source, json_t *report);

/**
 * The trend of the chosen figure. Without one, it is of the first that was noted, and takes the
 * place of what the report has.
 */
Error *figure_trend(FigureLog *log, int64_t step_us, json_t *report);

/** The diff of the chosen figure, with a verdict. More is worse. */
Error *figure_diff(FigureLog *log, Criteria criteria, json_t *report);

/** Sets "figures" [{name, unit, base, test, change_percent}], if the sides share any. */
void figures_compare(const FigureLog *log, json_t *report);

/* For the reports of those, which have "figure". */
Column figure_column(const json_t *trend);
extern const Table figure_verdict_table;

extern const Table figures_table;
