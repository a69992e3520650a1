/* The options of the kinds that count, and for that load the tracer library into their target. */
#pragma once

#include "lib/base/options.h"

/** Said before such a capture of a running process. */
#define COUNTING_NOTICE                                                                            \
    "a library is loaded into the process for good, and keeps other profilers out until it "       \
    "restarts"

typedef struct {
    char *methods; /* patterns between semicolons */
    bool inlining, sampled;
} CountingSpec;

extern const char *const inlining_names[];

Error *counting_spec_parse(const char *kind, const Options *options, bool launched,
                           CountingSpec *spec);
void counting_spec_settings(const CountingSpec *spec, bool is_tree, json_t *settings);
