/* Retention rules, and the one function that decides by them how long a capture is kept. */
#pragma once

#include "lib/base/selector.h"

/** As a duration or as a time. */
#define FOREVER INT64_MAX

#define DEFAULT_RULE "default"

enum { MAX_KEEP_LAST = 10000 };

/* Each is 0 where the rule omits it. */
typedef struct {
    int64_t artefacts_ms, profiles_ms, max_bytes, keep_last;
} Limits;

typedef struct {
    const char *name;
    Selector *selector; /* NULL for the default */
    Limits limits;
    bool ceiling;
} RetentionRule;

/* The first is the default, which has both durations. Among equals, the earlier rule is named. */
typedef struct {
    RetentionRule *rules;
    size_t count;
} Retention;

typedef struct {
    const json_t *labels;
    int64_t ended_at_us;
    int64_t ttl_ms;  /* or 0 */
    bool pinned;     /* as a baseline's copy is too */
    bool unreadable; /* it has no profile, and must not push a good capture out of the newest */
} Candidate;

typedef enum { BY_RULE, BY_PIN, BY_TTL, BY_KEEP_LAST, BY_CEILING } Cause;

typedef struct {
    int64_t at_us;
    Cause cause;
    const RetentionRule *rule; /* NULL for a pin or a TTL */
} Expiry;

typedef struct {
    Expiry artefact, profile;      /* the artefact's is never the later one */
    const RetentionRule *governor; /* that keeps the artefact, ceilings aside; NULL if overridden */
    bool among_newest;
} Fate;

/** `newer` has, for each rule, the count of retention_count over newer captures; NULL is none. */
Fate retention_fate(const Retention *retention, const Candidate *capture, const int64_t *newer);

/** Counts the capture in `newer`, which belongs to its service and kind. */
void retention_count(const Retention *retention, const Candidate *capture, int64_t *newer);

/** Whether the rule has a say about captures with these labels. */
bool retention_applies(const Retention *retention, const RetentionRule *rule, const json_t *labels);

/** The rule's limits, filled in from the default unless it is a ceiling. */
Limits retention_limits(const Retention *retention, const RetentionRule *rule);

/** Whether the rule has a --max-bytes that the capture's artefact counts towards. */
bool retention_budgets(const Retention *retention, const RetentionRule *rule,
                       const Candidate *capture, const Fate *fate);

/** "pin", "ttl", or a cause and a rule's name: "rule heaps", "keep-last x", "ceiling dumps". */
char *expiry_why(const Expiry *expiry);

/** A duration or `forever`. 0 is refused, since people mean both "at once" and "never" by it. */
Error *lifetime_parse(const char *text, int64_t *ret_ms);

/** What lifetime_parse reads; null for 0. */
json_t *lifetime_to_json(int64_t ms);

/** Refuses a rule that contradicts itself or sets no limit. */
Error *retention_check_rule(const RetentionRule *rule);
