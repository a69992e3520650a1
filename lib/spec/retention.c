#include "lib/spec/retention.h"

#include <string.h>

#include "lib/base/units.h"

#define FOR_EACH_RULE(rule, retention)                                                             \
    for (const RetentionRule *rule = (retention)->rules; /* NOLINT: rule is a name */              \
         (rule) < (retention)->rules + (retention)->count; (rule)++)

bool retention_applies(const Retention *retention, const RetentionRule *rule, const json_t *labels)
{
    if (rule->selector)
        return selector_matches(rule->selector, labels);
    /* A ceiling keeps nothing, so it does not displace the default. */
    FOR_EACH_RULE (other, retention) {
        if (other->selector && !other->ceiling && selector_matches(other->selector, labels))
            return false;
    }
    return true;
}

Limits retention_limits(const Retention *retention, const RetentionRule *rule)
{
    const Limits *own = &rule->limits, *rest = rule->ceiling ? own : &retention->rules[0].limits;
    return (Limits){own->artefacts_ms ?: rest->artefacts_ms, own->profiles_ms ?: rest->profiles_ms,
                    own->max_bytes ?: rest->max_bytes, own->keep_last ?: rest->keep_last};
}

static Expiry after(const Candidate *capture, int64_t ms, Cause cause, const RetentionRule *rule)
{
    return (Expiry){ms == FOREVER ? FOREVER : capture->ended_at_us + ms * 1000, cause, rule};
}

/* Of two rules that allow the same age, the one with more room keeps an artefact longer. */
static bool keeps_longer(Limits a, Limits b)
{
    if (a.artefacts_ms != b.artefacts_ms)
        return a.artefacts_ms > b.artefacts_ms;
    return (a.max_bytes ?: INT64_MAX) > (b.max_bytes ?: INT64_MAX);
}

static Fate by_longest_rule(const Retention *retention, const Candidate *capture)
{
    Fate fate = {0};
    FOR_EACH_RULE (rule, retention) {
        if (rule->ceiling || !retention_applies(retention, rule, capture->labels))
            continue;
        Limits limits = retention_limits(retention, rule);
        Expiry profile = after(capture, limits.profiles_ms, BY_RULE, rule);
        if (!fate.governor || profile.at_us > fate.profile.at_us)
            fate.profile = profile;
        if (!fate.governor || keeps_longer(limits, retention_limits(retention, fate.governor))) {
            fate.artefact = after(capture, limits.artefacts_ms, BY_RULE, rule);
            fate.governor = rule;
        }
    }
    return fate;
}

static bool takes_a_place(const Retention *retention, const RetentionRule *rule,
                          const Candidate *capture)
{
    return !capture->unreadable && !capture->ttl_ms &&
           retention_limits(retention, rule).keep_last &&
           retention_applies(retention, rule, capture->labels);
}

void retention_count(const Retention *retention, const Candidate *capture, int64_t *newer)
{
    for (size_t i = 0; i < retention->count; i++)
        newer[i] += takes_a_place(retention, &retention->rules[i], capture);
}

static void override(Fate *fate, Expiry expiry)
{
    fate->artefact = fate->profile = expiry;
    fate->governor = NULL;
}

static void shorten(Expiry *expiry, Expiry limit)
{
    if (limit.at_us < expiry->at_us)
        *expiry = limit;
}

Fate retention_fate(const Retention *retention, const Candidate *capture, const int64_t *newer)
{
    Fate fate = by_longest_rule(retention, capture);
    for (size_t i = 0; i < retention->count && !fate.among_newest; i++) {
        const RetentionRule *rule = &retention->rules[i];
        fate.among_newest = takes_a_place(retention, rule, capture) &&
                            (newer ? newer[i] : 0) < retention_limits(retention, rule).keep_last;
        if (fate.among_newest)
            override(&fate, (Expiry){FOREVER, BY_KEEP_LAST, rule});
    }
    if (capture->ttl_ms)
        override(&fate, after(capture, capture->ttl_ms, BY_TTL, NULL));
    if (capture->pinned)
        override(&fate, (Expiry){FOREVER, BY_PIN, NULL});

    FOR_EACH_RULE (rule, retention) {
        if (!rule->ceiling || !retention_applies(retention, rule, capture->labels))
            continue;
        shorten(&fate.artefact,
                after(capture, rule->limits.artefacts_ms ?: FOREVER, BY_CEILING, rule));
        shorten(&fate.profile,
                after(capture, rule->limits.profiles_ms ?: FOREVER, BY_CEILING, rule));
    }
    shorten(&fate.artefact, fate.profile);
    return fate;
}

bool retention_budgets(const Retention *retention, const RetentionRule *rule,
                       const Candidate *capture, const Fate *fate)
{
    return retention_limits(retention, rule).max_bytes &&
           (rule->ceiling ? retention_applies(retention, rule, capture->labels)
                          : rule == fate->governor);
}

char *expiry_why(const Expiry *expiry)
{
    static const char *const causes[] = {"rule", "pin", "ttl", "keep-last", "ceiling"};
    return g_strjoin(" ", causes[expiry->cause], expiry->rule ? expiry->rule->name : NULL, NULL);
}

Error *lifetime_parse(const char *text, int64_t *ret_ms)
{
    if (strcmp(text, "forever") == 0) {
        *ret_ms = FOREVER;
        return NULL;
    }
    int64_t ns = 0;
    TRY(error_hint(duration_parse(text, &ns), "write it like 12h, 7d or forever"));
    if (ns < NS_PER_S)
        return error_hint(
            error_new(ERROR_MISUSE, "'%s' would delete everything as soon as it arrives", text),
            "write 'forever' for no limit; the shortest limit is 1s");
    *ret_ms = ns / NS_PER_MS;
    return NULL;
}

json_t *lifetime_to_json(int64_t ms)
{
    if (ms == 0 || ms == FOREVER)
        return json_text(ms ? "forever" : NULL);
    g_autofree char *text = duration_format(ms * NS_PER_MS);
    return json_text(text);
}

Error *retention_check_rule(const RetentionRule *rule)
{
    const Limits *limits = &rule->limits;
    bool is_default = strcmp(rule->name, DEFAULT_RULE) == 0;
    if (is_default && (rule->selector || rule->ceiling))
        return error_hint(
            error_new(ERROR_MISUSE, "the rule 'default' takes no selector, and is no ceiling"),
            "for a maximum on everything, give a rule of another name the selector '{}'");
    if (!is_default && !rule->selector)
        return error_hint(error_new(ERROR_MISUSE, "every rule but 'default' needs a selector"),
                          "write it like service=orders; '{}' matches everything");
    if (!limits->artefacts_ms && !limits->profiles_ms && !limits->max_bytes && !limits->keep_last)
        return error_hint(error_new(ERROR_MISUSE, "the rule sets no limit"),
                          "give --artefacts, --profiles, --max-bytes or --keep-last");
    if (rule->ceiling && limits->keep_last)
        return error_new(ERROR_MISUSE, "a ceiling keeps nothing, so it takes no --keep-last");
    if (limits->profiles_ms && limits->artefacts_ms > limits->profiles_ms)
        return error_hint(error_new(ERROR_MISUSE, "--artefacts is longer than --profiles"),
                          "a capture goes when its profile expires, and its artefact with it");
    return NULL;
}
