#include "collector/ingest/selection.h"

#include <string.h>

#include "collector/ingest/engines.h"
#include "collector/ingest/overlaps.h"
#include "collector/store/baselines.h"
#include "collector/store/captures.h"
#include "collector/store/hours.h"
#include "collector/store/jobs.h"
#include "collector/store/search.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/views/stored.h"

static int64_t start_of(const json_t *row)
{
    return time_from_rfc3339(json_get_text(row, "started_at"));
}

static int64_t end_of(const json_t *row)
{
    return start_of(row) + json_get_integer(row, "duration_ms") * 1000;
}

static Error *list(Store *store, const CaptureQuery *query, json_t **ret)
{
    g_autoptr(json_t) page = NULL;
    TRY(store_select_captures(store, query, &(Page){.limit = MAX_SELECTED_CAPTURES}, &page));
    if (json_get_text(page, "next_cursor"))
        return error_hint(
            error_new(ERROR_LIMIT, "more than %d captures match", MAX_SELECTED_CAPTURES),
            "narrow the selector or the range");
    const json_t *newest_first = json_object_get(page, "captures");
    *ret = json_array();
    for (size_t i = json_array_size(newest_first); i-- > 0;)
        json_array_append(*ret, json_array_get(newest_first, i));
    return NULL;
}

static Error *find_capture(Store *store, const char *id, json_t **ret)
{
    json_t *row = NULL;
    TRY(store_get_capture(store, id, &row));
    *ret = json_pack("[o]", row);
    return NULL;
}

/* Views can read the graphs of a job's dumps, and not the dumps. */
static void prefer_heaps(json_t *rows)
{
    g_autoptr(json_t) heaps = json_array();
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row)
        if (g_strcmp0(json_get_text(row, "kind"), "heap") == 0)
            json_array_append(heaps, row);
    if (json_array_size(heaps) > 0 && json_array_clear(rows) == 0)
        json_array_extend(rows, heaps);
}

static Error *find_job(Store *store, const char *name, json_t *warnings, json_t **ret)
{
    CaptureQuery query = {0};
    g_autoptr(json_t) job = NULL;
    TRY(job_id_parse(name, &query.job_id));
    TRY(store_get_job(store, query.job_id, &job));
    g_autoptr(Selector) everything = selector_everything();
    query.selector = everything;
    g_autoptr(json_t) rows = NULL;
    TRY(list(store, &query, &rows));
    if (json_object_get(json_object_get(job, "settings"), "heap-graph"))
        prefer_heaps(rows);

    size_t found = json_array_size(rows), targets = json_get_integer(job, "targets");
    if (found == 0)
        return error_hint(error_new(ERROR_NOT_FOUND, "job %s has no captures; its state is '%s'",
                                    name, json_get_text(job, "state")),
                          "see 'fleetprof job show %s'", name);
    if (found < targets)
        json_append_once(
            warnings,
            "only %zu of the job's %zu targets have a capture; see 'fleetprof job show %s'", found,
            targets, name);
    /* The cuts of one ring may hold the same time. */
    bool has_ring = json_object_get(json_object_get(job, "settings"), "ring");
    *ret = has_ring ? overlaps_remove(rows, warnings) : g_steal_pointer(&rows);
    return NULL;
}

static Error *read_range(const StoredSource *source, const Options *options, json_t *described)
{
    int64_t now_us = clock_now_us(), since_us = 0, until_us = 0;
    TRY(time_parse(source->until ?: options_text(options, "until") ?: "now", now_us, &until_us));
    TRY(time_parse(source->since ?: options_text(options, "since") ?: "24h", now_us, &since_us));
    g_autofree char *since = time_format(since_us);
    g_autofree char *until = time_format(until_us);
    if (since_us > until_us)
        return error_hint(
            error_new(ERROR_MISUSE, "the range starts at %s, after its end at %s", since, until),
            "the earlier time comes first, as in @7d..6d; --since is 24h unless given");
    json_object_set_new(described, "since", json_string(since));
    json_object_set_new(described, "until", json_string(until));
    return NULL;
}

/* A view assumes a kind, so the captures that its user meant are often of another. */
static Error *explain_no_match(Store *store, const char *selector_text, CaptureQuery query,
                               Error *error)
{
    g_autoptr(Selector) as_written = NULL;
    g_autoptr(json_t) kinds = NULL;
    g_autoptr(Error) unknown = selector_parse(selector_text, &as_written);
    query.selector = as_written;
    unknown = unknown ?: store_list_labels(store, &query, "kind", &kinds);
    const char *kind = json_get_text(json_array_get(kinds, 0), "value");
    if (!kind)
        return error_hint(
            error, "widen the range with --since; 'fleetprof captures' shows what is stored");
    return error_hint(error, "captures of another kind do: add kind=%s to the selector", kind);
}

static Error *find_selection(Store *store, StoredSource *source, const char *kind,
                             const Options *options, json_t *described, json_t *warnings,
                             json_t **ret)
{
    TRY(read_range(source, options, described));
    bool any_kind = selector_mentions(source->selector, "kind");
    if (!any_kind)
        selector_require(source->selector, "kind", kind);

    /* An open end also takes in a host whose clock runs ahead. */
    bool bounded = source->until || options_has(options, "until");
    CaptureQuery query = {source->selector, json_get_text(described, "since"),
                          bounded ? json_get_text(described, "until") : NULL};
    g_autoptr(json_t) rows = NULL;
    TRY(list(store, &query, &rows));
    bool splits = false;
    TRY(store_splits_hour(store, query.selector, query.since, &splits));
    if (!splits && query.until)
        TRY(store_splits_hour(store, query.selector, query.until, &splits));
    if (splits && json_array_size(rows) == 0)
        return error_hint(error_new(ERROR_NOT_FOUND, "continuous profiles of that age were merged "
                                                     "by the hour, and none begins in the range"),
                          "begin and end the range on a full hour of UTC");
    if (splits)
        json_append_once(warnings,
                         "the range cuts through profiles that were merged by the hour, and takes "
                         "each such hour whole if it begins in the range, else not at all");
    if (json_array_size(rows) == 0)
        return explain_no_match(store, source->name, query,
                                error_new(ERROR_NOT_FOUND,
                                          "no %s%scapture matches %s from %s to %s",
                                          any_kind ? "" : kind, any_kind ? "" : " ", source->name,
                                          query.since, json_get_text(described, "until")));
    bool chooses_engines = selector_mentions(source->selector, "engine") ||
                           g_strcmp0(options_text(options, "by"), "engine") == 0;
    g_autoptr(json_t) alike =
        chooses_engines ? json_incref(rows) : engines_keep_one(rows, warnings);
    *ret = overlaps_remove(alike, warnings);
    return NULL;
}

static Error *unreadable(const json_t *row)
{
    const char *id = json_get_text(row, "id");
    TRY(capture_check_ingested(row));
    return error_hint(error_new(ERROR_BAD_DATA, "capture %s could not be read: %s", id,
                                json_get_text(row, "error")),
                      "'fleetprof get %s -o FILE' still downloads it", id);
}

static Error *keep_readable(const json_t *rows, json_t *warnings, json_t **ret)
{
    g_autoptr(json_t) readable = json_array();
    const json_t *last_unreadable = NULL;
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        if (json_get_text(row, "format"))
            json_array_append(readable, row);
        else
            last_unreadable = row;
    }
    if (last_unreadable) {
        g_autoptr(Error) why = unreadable(last_unreadable);
        size_t count = json_array_size(rows) - json_array_size(readable);
        if (json_array_size(readable) == 0)
            return g_steal_pointer(&why);
        json_append_once(warnings, "left out %zu capture%s without a profile; %s", count,
                         text_plural(count), why->message);
    }
    *ret = g_steal_pointer(&readable);
    return NULL;
}

static void describe(json_t *described, const json_t *rows)
{
    const char *kind = json_get_text(json_array_get(rows, 0), "kind");
    int64_t end_us = 0;
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        end_us = MAX(end_us, end_of(row));
        if (strcmp(kind, json_get_text(row, "kind")) != 0)
            kind = "mixed";
    }
    g_autofree char *end = time_format(end_us);
    json_object_update_missing_new(
        described, json_pack("{ss ss ss}", "kind", kind, "since",
                             json_get_text(json_array_get(rows, 0), "started_at"), "until", end));
    if (engines_describe(rows))
        json_object_set_new(described, "engine", json_string(engines_describe(rows)));
}

Error *selection_find(Store *store, const char *source, const char *kind, const Options *options,
                      json_t *report, json_t **ret)
{
    g_autoptr(StoredSource) parsed = NULL;
    TRY(stored_source_parse(source, &parsed));
    json_t *warnings = json_object_get(report, "warnings");
    g_autoptr(json_t) described = json_object();
    g_autoptr(json_t) rows = NULL;
    if (parsed->type == STORED_CAPTURE)
        TRY(find_capture(store, parsed->name, &rows));
    else if (parsed->type == STORED_JOB)
        TRY(find_job(store, parsed->name, warnings, &rows));
    else if (parsed->type == STORED_BASELINE)
        TRY(store_find_baseline(store, parsed->name, warnings, &rows));
    else
        TRY(find_selection(store, parsed, kind, options, described, warnings, &rows));

    TRY(keep_readable(rows, warnings, ret));
    describe(described, *ret);
    json_object_set(report, "source", described);
    return NULL;
}
