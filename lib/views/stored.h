/* How a source names stored captures: capture:ID, job:ID, baseline:NAME or SELECTOR[@RANGE]. */
#pragma once

#include "lib/base/options.h"
#include "lib/base/selector.h"

/** --since and --until, which bound a selector that has no range of its own. */
extern const OptionSpec range_options[];

typedef enum { STORED_CAPTURE, STORED_JOB, STORED_BASELINE, STORED_SELECTION } StoredType;

typedef struct {
    StoredType type;
    char *name; /* the id, the name, or the selector's text */
    Selector *selector;
    char *since, *until; /* as written; NULL without a range */
} StoredSource;

/** Whether `source` has one of these forms. */
bool source_is_stored(const char *source);

Error *stored_source_parse(const char *text, StoredSource **ret);
void stored_source_free(StoredSource *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StoredSource, stored_source_free)

/** The source with its times as time_pin gives them, to send to a collector. */
Error *stored_source_pin(const char *text, char **ret);
