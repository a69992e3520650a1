/*
 * Label selectors with Prometheus's meaning: {service="orders",host=~"web-.*"}, or without braces
 * and quotes. A missing label equals "", and a regular expression must match the whole value.
 * Matching is safe in several threads at once.
 */
#pragma once

#include "lib/base/json.h"

enum { MAX_SELECTOR_BYTES = 8192 };

typedef struct {
    char *name, *value;
    bool negated;
    GRegex *regex; /* NULL for = and != */
} Matcher;

typedef struct {
    GPtrArray *matchers;
} Selector;

Error *selector_parse(const char *text, Selector **ret);
Selector *selector_everything(void);
void selector_free(Selector *selector);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Selector, selector_free)

/** Whether `text` starts like a selector, as opposed to a file name. */
bool selector_is_likely(const char *text);

bool selector_matches(const Selector *selector, const json_t *labels);

/** Narrows the selector to where the label `name` has `value`. */
void selector_require(Selector *selector, const char *name, const char *value);

/** Whether any matcher tests the label `name`. */
bool selector_mentions(const Selector *selector, const char *name);

/** The labels that every match must have: a superset filter that an index can answer. */
json_t *selector_required_labels(const Selector *selector);
