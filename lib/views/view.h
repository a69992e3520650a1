/*
 * A view is one function from a source and options to a report. The CLI and the HTTP API both
 * dispatch from `views`, so a new view is one file and one row. Views keep no state between calls,
 * and the collector runs them on many threads at once.
 */
#pragma once

#include "lib/base/options.h"
#include "lib/views/source.h"
#include "lib/views/table.h"

typedef struct {
    const char *source;
    const char *base_source; /* BASE or --baseline, while `source` is TEST; or NULL */
    const Options *options;  /* checked against the view's tables; may hold others too */
    Resolver *resolver;

    /* For views that write a file. */
    FILE *out;
    const char *out_name; /* may suggest a format; NULL when there is none */
} ViewRequest;

typedef struct {
    const char *name;
    const char *summary;  /* one line, for the list of commands */
    const char *details;  /* more for --help, ending in a newline; or NULL */
    const char *examples; /* command lines, one a line */
    OptionGroups options;

    /** It takes two sources, BASE and TEST. */
    bool compares;

    /** It writes a file to `out`, and sets "media_type" and "extension" in the report. */
    bool writes_file;

    /** Fills `report`, which starts as {"warnings": []}. */
    Error *(*run)(const ViewRequest *request, json_t *report);

    /* Both print from the report alone, without its warnings. A file view has no CSV. */
    void (*print_text)(FILE *out, const json_t *report);
    void (*print_csv)(FILE *out, const json_t *report);

    /* What only the CLI takes and does, on the user's own machine, to a finished report; or NULL.
     */
    const OptionSpec *local_options;
    Error *(*finish_locally)(const Options *options, json_t *report);
} View;

/** --baseline, for a view whose second source is optional. Callers pass it as `base_source`. */
extern const OptionSpec baseline_options[];

/** Ends with NULL. */
extern const View *const views[];

const View *view_find(const char *name);

Error *view_run(const View *view, const ViewRequest *request, json_t **ret_report);
