#include "collector/policy/watch.h"

#include <inttypes.h>
#include <string.h>

#include "collector/control/targets.h"
#include "collector/ingest/history.h"
#include "collector/ingest/selection.h"
#include "collector/policy/versions.h"
#include "collector/store/findings.h"
#include "collector/store/watches.h"
#include "lib/base/clock.h"
#include "lib/base/labels.h"
#include "lib/base/units.h"
#include "lib/spec/cadence.h"
#include "lib/views/stored.h"
#include "lib/views/view.h"

enum { TICK_MS = 1000, RETRY_MS = 10000, MAX_METHODS_SHOWN = 20 };

typedef struct {
    Store *store;
    Db *transaction;
    const json_t *claim;
    json_t *verdicts;
} Watch;

typedef struct {
    const char *service; /* or NULL */
    const char *words;   /* the same from run to run, so that it tells known findings from new */
    const char *base, *test;
} Comparison;

static json_t *add_verdict(const Watch *watch, const char *service, const char *gate,
                           const char *reason)
{
    g_autofree char *now = clock_now_text();
    json_t *verdict = json_pack("{ss? ss so ss}", "service", service, "gate", gate, "reason",
                                json_text(reason), "checked_at", now);
    json_array_append_new(watch->verdicts, verdict);
    return verdict;
}

static char *command_of(const Watch *watch, const Comparison *comparison)
{
    g_autofree char *base = g_shell_quote(comparison->base);
    g_autofree char *test = g_shell_quote(comparison->test);
    GString *command = g_string_new(NULL);
    g_string_printf(command, "fleetprof diff %s %s --gate", base, test);
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(watch->claim, "criteria"), name, value) {
        g_autofree char *quoted = g_shell_quote(json_string_value(value));
        g_string_append_printf(command, " --%s %s", name, quoted);
    }
    return g_string_free(command, false);
}

static Error *run_gate(const Watch *watch, const Comparison *comparison, json_t **ret)
{
    const View *diff = view_find("diff");
    g_autoptr(Options) options = options_new();
    TRY(options_add(options, diff->options, "gate", NULL));
    TRY(options_add(options, diff->options, "limit", "0"));
    TRY(options_add_json(options, diff->options, json_object_get(watch->claim, "criteria")));
    History history = history_resolver(watch->store, options, false);
    return view_run(
        diff, &(ViewRequest){comparison->test, comparison->base, options, &history.resolver}, ret);
}

/* Retention judges a finding by the labels of what it quotes. `sets` gets each under its text. */
static Error *add_label_sets(Store *store, const char *source, json_t *sets)
{
    g_autoptr(Options) defaults = options_new();
    g_autoptr(json_t) report = json_pack("{s[]}", "warnings");
    g_autoptr(json_t) rows = NULL;
    TRY(selection_find(store, source, "cpu", defaults, report, &rows));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *labels = json_object_get(json_array_get(rows, i), "labels");
        g_autofree char *text = json_to_text(labels);
        json_object_set(sets, text, labels);
    }
    return NULL;
}

static Error *find_label_sets(Store *store, const Comparison *comparison, json_t **ret)
{
    g_autoptr(json_t) sets = json_object();
    TRY(add_label_sets(store, comparison->base, sets));
    TRY(add_label_sets(store, comparison->test, sets));
    *ret = json_array();
    const char *text;
    json_t *labels;
    json_object_foreach (sets, text, labels)
        json_array_append(*ret, labels);
    return NULL;
}

static Error *record_regression(const Watch *watch, const Comparison *comparison,
                                const json_t *report, json_t *verdict)
{
    g_autoptr(json_t) label_sets = NULL;
    TRY(find_label_sets(watch->store, comparison, &label_sets));
    json_t *methods = json_array(), *names = json_array();
    size_t index;
    json_t *row;
    json_array_foreach (json_object_get(report, "rows"), index, row) {
        if (g_strcmp0(json_get_text(row, "verdict"), "regressed") != 0)
            continue;
        json_array_append(names, json_object_get(row, "name"));
        if (json_array_size(methods) < MAX_METHODS_SHOWN)
            json_array_append(methods, row);
    }
    g_autoptr(json_t) finding = json_pack(
        "{ss ss ss ss? ss ss ss ss? so so sO}", "schedule", json_get_text(watch->claim, "schedule"),
        "comparison", comparison->words, "found_at", json_get_text(verdict, "checked_at"),
        "service", comparison->service, "base", comparison->base, "test", comparison->test,
        "command", json_get_text(verdict, "command"), "unit", json_get_text(report, "unit"),
        "methods", methods, "names", names, "warnings", json_object_get(report, "warnings"));
    json_object_set(finding, "label_sets", label_sets);
    int64_t id = 0;
    TRY(store_record_finding(watch->transaction, finding, &id));
    json_object_set_new(verdict, "finding", json_sprintf("%" PRId64, id));
    return NULL;
}

static const char *engine_of(const json_t *report, const char *side)
{
    return json_get_text(json_object_get(json_object_get(report, side), "source"), "engine");
}

/* A person reads the diff's warning of this; a webhook would wake one for nothing. */
static Error *check_engines(const json_t *report)
{
    const char *base = engine_of(report, "base"), *test = engine_of(report, "test");
    if (!base || !test || (strcmp(base, test) == 0 && strcmp(base, "mixed") != 0))
        return NULL;
    return error_new(ERROR_CONFLICT,
                     "the engine is %s in the base and %s in the test, so the sides measure "
                     "different things; give the schedule an --engine, or renew the base",
                     base, test);
}

static Error *judge(const Watch *watch, const Comparison *comparison)
{
    g_autoptr(json_t) report = NULL;
    g_autoptr(Error) error = run_gate(watch, comparison, &report) ?: check_engines(report);
    if (error && error->code == ERROR_UNAVAILABLE)
        return g_steal_pointer(&error);
    const char *gate = json_get_text_or(error ? NULL : report, "gate", "inconclusive");
    json_t *verdict = add_verdict(watch, comparison->service, gate,
                                  error ? error->message : json_get_text(report, "reason"));
    g_autofree char *command = command_of(watch, comparison);
    json_object_update_new(verdict,
                           json_pack("{ss ss sO*}", "comparison", comparison->words, "command",
                                     command, "warnings", json_object_get(report, "warnings")));
    if (strcmp(gate, "regressed") == 0)
        return record_regression(watch, comparison, report, verdict);
    if (strcmp(gate, "passed") == 0)
        return store_record_pass(watch->transaction, json_get_text(watch->claim, "schedule"),
                                 comparison->words);
    return NULL;
}

static void append_matcher(GString *source, const char *name, const char *value)
{
    g_string_append_printf(source, "%c%s=\"", source->len ? ',' : '{', name);
    for (const char *at = value; *at; at++)
        g_string_append_printf(source, "%s%c", strchr("\"\\", *at) ? "\\" : "", *at);
    g_string_append_c(source, '"');
}

/* The schedule's captures in a span {since, until}, which may also name a service and a version. */
static char *source_of(const Watch *watch, const json_t *span)
{
    GString *source = g_string_new(NULL);
    append_matcher(source, "schedule", json_get_text(watch->claim, "schedule"));
    append_matcher(source, "kind", json_get_text(watch->claim, "kind"));
    append_matcher(source, LABEL_IMPORTED, "");
    if (json_get_text(span, "version")) {
        append_matcher(source, "service", json_get_text(span, "service"));
        append_matcher(source, "version", json_get_text(span, "version"));
    }
    g_string_append_printf(source, "}@%s..%s", json_get_text(span, "since"),
                           json_get_text(span, "until"));
    return g_string_free(source, false);
}

/* With absolute times, so that a finding's command reads the same captures next week. */
static Error *pin_source(const char *text, char **ret)
{
    g_autoptr(StoredSource) source = NULL;
    TRY(stored_source_parse(text, &source));
    if (source->type != STORED_SELECTION) {
        *ret = g_strdup(text);
        return NULL;
    }
    int64_t now_us = clock_now_us(), since_us = 0, until_us = 0;
    TRY(time_parse(source->since ?: "24h", now_us, &since_us));
    TRY(time_parse(source->until ?: "now", now_us, &until_us));
    g_autofree char *since = time_format(since_us);
    g_autofree char *until = time_format(until_us);
    *ret = g_strdup_printf("%s@%s..%s", source->name, since, until);
    return NULL;
}

static Error *watch_source(const Watch *watch, const char *source)
{
    g_autoptr(json_t) span = NULL;
    TRY(store_find_recent_range(watch->store, watch->claim, &span));
    if (!json_get_text(span, "since"))
        return NULL;
    g_autofree char *base = NULL;
    TRY(pin_source(source, &base));
    g_autofree char *test = source_of(watch, span);
    g_autofree char *words = g_strconcat("recent captures against ", source, NULL);
    return judge(watch, &(Comparison){NULL, words, base, test});
}

static bool any_is_recent(const json_t *versions)
{
    for (size_t i = 0; i < json_array_size(versions); i++)
        if (json_get_flag(json_array_get(versions, i), "recent"))
            return true;
    return false;
}

static Error *watch_service(const Watch *watch, const char *service, const json_t *versions)
{
    VersionPair pair = versions_pick(versions);
    const char *newest = json_get_text(pair.newest, "version");
    if (!pair.previous) {
        g_autofree char *reason =
            newest
                ? g_strdup_printf("no version of %s before %s has been captured", service, newest)
                : g_strdup_printf("the captures of %s have no version label", service);
        if (any_is_recent(versions))
            add_verdict(watch, service, "inconclusive", reason);
        return NULL;
    }
    g_autofree char *base = source_of(watch, pair.previous);
    g_autofree char *test = source_of(watch, pair.newest);
    g_autofree char *words = g_strdup_printf("%s %s against %s", service, newest,
                                             json_get_text(pair.previous, "version"));
    return judge(watch, &(Comparison){service, words, base, test});
}

static Error *watch_versions(const Watch *watch)
{
    g_autoptr(json_t) rows = NULL;
    TRY(store_list_versions(watch->store, watch->claim, &rows));
    g_autoptr(json_t) versions = json_array();
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        const char *service = json_get_text(row, "service");
        json_array_append(versions, row);
        if (g_strcmp0(service, json_get_text(json_array_get(rows, index + 1), "service")) != 0) {
            TRY(watch_service(watch, service, versions));
            json_array_clear(versions);
        }
    }
    return NULL;
}

/* The claim is a row lock, so a collector that dies gives it back at once, with nothing recorded.
 */
static Error *watch_next(Store *store, bool *ret_found)
{
    g_autoptr(Db) transaction = NULL;
    g_autoptr(json_t) claim = NULL;
    TRY(db_begin(store->db, &transaction));
    TRY(store_claim_watch(transaction, &claim));
    *ret_found = claim != NULL;
    if (!claim)
        return NULL;

    g_autoptr(json_t) verdicts = json_array();
    Watch watch = {store, transaction, claim, verdicts};
    const char *watched = json_get_text(claim, "watch");
    g_autoptr(Error) error = strcmp(watched, WATCH_PREVIOUS_VERSION) == 0
                                 ? watch_versions(&watch)
                                 : watch_source(&watch, watched);
    if (error && error->code == ERROR_UNAVAILABLE)
        return g_steal_pointer(&error);
    if (error || json_array_size(verdicts) == 0)
        add_verdict(&watch, NULL, "inconclusive",
                    error ? error->message : "the captures of the recent runs are gone");
    TRY(store_finish_watch(transaction, claim, verdicts));
    return db_commit(transaction);
}

static int64_t step(void *store)
{
    bool found = false;
    if (log_failure("a watch failed, will retry", watch_next(store, &found)))
        return RETRY_MS;
    return found ? 0 : TICK_MS;
}

Loop *watches_start(Store *store)
{
    return loop_start("watches", step, store);
}

static Error *stop_at_first(const Profile *part, void *found)
{
    *(bool *)found = true;
    return error_new(ERROR_LIMIT, "one is enough");
}

/* Without a target, all that is known of the schedule's captures is the labels that it adds. */
static bool may_match_without_target(const Selector *selector, const json_t *added)
{
    for (unsigned i = 0; i < selector->matchers->len; i++) {
        Matcher *matcher = selector->matchers->pdata[i];
        g_autoptr(GPtrArray) alone = g_ptr_array_new();
        g_ptr_array_add(alone, matcher);
        if (json_object_get(added, matcher->name) && !selector_matches(&(Selector){alone}, added))
            return false;
    }
    return true;
}

static Error *may_match_own(Store *store, const json_t *schedule, const Selector *selector,
                            bool *ret)
{
    g_autoptr(json_t) added = json_copy(json_object_get(schedule, "labels"));
    json_object_set(added, "schedule", json_object_get(schedule, "name"));
    json_object_set(added, "kind", json_object_get(schedule, "kind"));
    g_autoptr(json_t) targets = json_array();
    TRY(targets_match(store, &(TargetQuery){json_get_text(schedule, "selector")}, targets,
                      targets));
    TRY(targets_label(targets, json_get_text(schedule, "kind"),
                      json_object_get(schedule, "settings"), added, true));
    *ret = json_array_size(targets) == 0 && may_match_without_target(selector, added);
    for (size_t i = 0; i < json_array_size(targets) && !*ret; i++)
        *ret = selector_matches(selector, json_object_get(json_array_get(targets, i), "labels"));
    return NULL;
}

static Error *warn_of_own_captures(Store *store, const json_t *schedule, json_t *warnings)
{
    g_autoptr(StoredSource) source = NULL;
    g_autoptr(Cadence) cadence = NULL;
    TRY(stored_source_parse(json_get_text(schedule, "watch"), &source));
    if (source->type != STORED_SELECTION)
        return NULL;
    int64_t now_us = clock_now_us(), until_us = 0;
    TRY(cadence_parse(schedule, &cadence));
    TRY(time_parse(source->until ?: "now", now_us, &until_us));
    if (!selector_mentions(source->selector, "kind"))
        selector_require(source->selector, "kind", "cpu");
    bool own = false;
    if ((now_us - until_us) / RECENT_RUNS < cadence->period_us)
        TRY(may_match_own(store, schedule, source->selector, &own));
    if (own)
        json_append_once(warnings,
                         "--watch can match the schedule's own last %d runs, and a regression that "
                         "is on both sides goes unseen; end its range before them, as in @7d..6d, "
                         "or add schedule!=%s",
                         RECENT_RUNS, json_get_text(schedule, "name"));
    return NULL;
}

Error *watch_check(Store *store, const json_t *schedule, json_t *warnings)
{
    const char *watch = json_get_text(schedule, "watch");
    if (strcmp(watch, WATCH_PREVIOUS_VERSION) == 0)
        return NULL;
    if (!source_is_stored(watch))
        return error_hint(error_new(ERROR_MISUSE, "--watch cannot read '%.300s'", watch),
                          "it takes " WATCH_PREVIOUS_VERSION ", baseline:NAME, job:ID, capture:ID "
                          "or a selector; import a file first");
    g_autoptr(Options) defaults = options_new();
    g_autoptr(json_t) report = json_pack("{s[]}", "warnings");
    History history = history_resolver(store, defaults, false);
    bool found = false;
    g_autoptr(Error) error = history.resolver.read(&history.resolver, watch, &(ReadOptions){0},
                                                   stop_at_first, &found, report);
    if (error && error->code == ERROR_MISUSE)
        return error_wrap(g_steal_pointer(&error), "--watch");
    if (error && !found)
        json_append_once(warnings, "the watch has nothing to compare with yet: %s", error->message);
    return warn_of_own_captures(store, schedule, warnings);
}
