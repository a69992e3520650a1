#include "lib/dotnet/queries.h"

#include <inttypes.h>
#include <math.h>

#include "lib/base/json_sum.h"
#include "lib/dotnet/counters.h"
#include "lib/dotnet/event_rows.h"
#include "lib/dotnet/gc_stats.h"
#include "lib/dotnet/intervals.h"

typedef struct {
    Profile *profile;
    BestRows rows, requests;
    json_t *sums;
} Gathering;

static void gathering_clear(Gathering *gathering)
{
    best_rows_clear(&gathering->rows);
    best_rows_clear(&gathering->requests);
    json_decref(gathering->sums);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Gathering, gathering_clear)

static Gathering gathering_new(const Survey *survey)
{
    const json_t *query = survey->profile->options.query;
    return (Gathering){survey->profile, best_rows_new(json_get_integer(query, "limit")),
                       best_rows_new(json_get_integer(query, "requests")), json_object()};
}

static json_t *member_object(json_t *object, const char *key)
{
    if (!json_object_get(object, key))
        json_object_set_new_nocheck(object, key, json_object());
    return json_object_get(object, key);
}

static double length_ms(const Interval *interval)
{
    return (double)(interval->end_ns - interval->start_ns) / NS_PER_MS;
}

static const char *name_of(const Profile *profile, const Interval *interval)
{
    return *interval->name ? interval->name : profile_leaf(profile, interval->stack)->name;
}

static json_t *row_of(const Profile *profile, const Interval *interval)
{
    return json_pack("{so so ss sI so* so so* so*}", "time_ms",
                     json_milliseconds(interval->start_ns), "duration_ms",
                     interval->untimed ? json_null() : json_real(length_ms(interval)), "kind",
                     interval_kind_names[interval->kind], "pid", (json_int_t)interval->pid, "tid",
                     interval->tid ? json_integer((json_int_t)interval->tid) : NULL, "name",
                     json_text(name_of(profile, interval)), "detail",
                     interval->detail ? json_text(interval->detail) : NULL, "unfinished",
                     interval->unfinished ? json_true() : NULL);
}

static Error *add_method(const Interval *method, void *context)
{
    Gathering *gathering = context;
    json_t *tier = member_object(gathering->sums, method->detail);
    json_add(tier, "methods", 1);
    json_add(tier, "untimed", method->untimed);
    json_add(tier, "duration_ms", length_ms(method));
    json_add(tier, "background_ms", method->in_background ? length_ms(method) : 0);
    json_add(tier, "il_bytes", method->il_bytes);
    json_add(tier, "native_bytes", method->native_bytes);

    bool longest_first = json_get_flag(gathering->profile->options.query, "longest_first");
    double key = longest_first ? -length_ms(method) : (double)method->start_ns;
    if (!best_rows_offer(&gathering->rows, key))
        return NULL;
    json_t *row = row_of(gathering->profile, method);
    json_object_del(row, "kind");
    json_object_del(row, "detail");
    json_object_update_new(row,
                           json_pack("{ss so sI}", "tier", method->detail, "il_bytes",
                                     method->untimed ? json_null() : json_integer(method->il_bytes),
                                     "native_bytes", (json_int_t)method->native_bytes));
    best_rows_add(&gathering->rows, key, row);
    return NULL;
}

static Error *answer_jit(const Survey *survey, json_t *answer)
{
    g_auto(Gathering) gathering = gathering_new(survey);
    TRY(intervals_read(survey, INTERVALS_OF(INTERVAL_JIT), false, add_method, &gathering));
    best_rows_finish(&gathering.rows, answer);
    json_object_set(answer, "tiers", gathering.sums);
    return NULL;
}

static Error *add_throw(const Interval *thrown, void *context)
{
    Gathering *gathering = context;
    const char *method = profile_leaf(gathering->profile, thrown->stack)->name;
    g_autofree char *key = g_strconcat(thrown->name, "\n", method, NULL);
    json_t *site = member_object(gathering->sums, key);
    if (json_object_size(gathering->sums) > MAX_THROW_SITES)
        return error_new(ERROR_LIMIT, "exceptions are thrown in over %d places", MAX_THROW_SITES);
    if (json_object_size(site) == 0)
        json_object_update_new(site,
                               json_pack("{so so so}", "type", json_text(thrown->name), "method",
                                         json_text(method), "message", json_text(thrown->detail)));
    json_add(site, "count", 1);
    return NULL;
}

static Error *answer_exceptions(const Survey *survey, json_t *answer)
{
    g_auto(Gathering) gathering = gathering_new(survey);
    TRY(intervals_read(survey, INTERVALS_OF(INTERVAL_EXCEPTION), true, add_throw, &gathering));
    json_object_set(answer, "throws", gathering.sums);
    return NULL;
}

/* A thread in a WaitHandle is most often idle, and the background compiler holds nobody up. */
static bool is_stall(const Interval *interval)
{
    return interval->kind <= INTERVAL_TASK_WAIT && !interval->in_background && !interval->untimed;
}

static Error *add_stall(const Interval *interval, void *context)
{
    Gathering *gathering = context;
    const char *kind = interval_kind_names[interval->kind];
    json_t *total = member_object(member_object(gathering->sums, "kinds"), kind);
    json_add(total, "count", 1);
    json_add(total, "duration_ms", length_ms(interval));
    if (interval->tid && interval->kind <= INTERVAL_TASK_WAIT) {
        g_autofree char *key =
            g_strdup_printf("%" PRIu64 "/%" PRIu64, interval->pid, interval->tid);
        json_add(member_object(member_object(gathering->sums, "threads"), key), kind,
                 length_ms(interval));
    }
    BestRows *rows = interval->kind == INTERVAL_REQUEST ? &gathering->requests : &gathering->rows;
    if ((is_stall(interval) || interval->kind == INTERVAL_REQUEST) &&
        best_rows_offer(rows, -length_ms(interval)))
        best_rows_add(rows, -length_ms(interval), row_of(gathering->profile, interval));
    return NULL;
}

static Error *answer_timeline(const Survey *survey, json_t *answer)
{
    g_auto(Gathering) gathering = gathering_new(survey);
    TRY(intervals_read(survey, ALL_INTERVALS, true, add_stall, &gathering));
    best_rows_finish(&gathering.rows, answer);
    json_object_set_new(answer, "requests", best_rows_list(&gathering.requests));
    json_object_set(answer, "totals", gathering.sums);
    return NULL;
}

static Error *add_interval(const Interval *interval, void *context)
{
    Gathering *gathering = context;
    if (best_rows_offer(&gathering->rows, -length_ms(interval)))
        best_rows_add(&gathering->rows, -length_ms(interval), row_of(gathering->profile, interval));
    return NULL;
}

static Error *answer_intervals(const Survey *survey, json_t *answer)
{
    if (g_strcmp0(survey->profile->origin.kind, "timeline") != 0 &&
        !json_get_flag(survey->profile->options.query, "any_kind"))
        return NULL;
    g_auto(Gathering) gathering = gathering_new(survey);
    TRY(intervals_read(survey, ALL_INTERVALS, true, add_interval, &gathering));
    json_t *intervals = best_rows_list(&gathering.rows);
    json_object_set_new(answer, "intervals", intervals);
    if (json_array_size(intervals) < gathering.rows.count)
        json_append_once(survey->profile->origin.warnings,
                         "kept the %zu longest of %" PRIu64 " intervals; --from-offset and "
                         "--to-offset choose a part",
                         json_array_size(intervals), gathering.rows.count);
    return NULL;
}

static Error *answer_gc(const Survey *survey, json_t *answer)
{
    g_auto(GcStats) stats;
    gc_stats_init(&stats);
    return gc_stats_read(survey, &stats, answer);
}

static Error *answer_events(const Survey *survey, json_t *answer)
{
    Profile *profile = survey->profile;
    if (profile->options.hides_payloads)
        json_append_once(profile->origin.warnings,
                         "the events' fields are left out, since only an admin may see them");
    return event_rows_read(survey, profile->options.query, answer);
}

static const struct {
    const char *about;
    Error *(*answer)(const Survey *survey, json_t *answer);
} queries[] = {
    {"events", answer_events},         {"gc", answer_gc},
    {"counters", counters_answer},     {"jit", answer_jit},
    {"exceptions", answer_exceptions}, {"timeline", answer_timeline},
    {"intervals", answer_intervals},
};

Error *query_answer(const Survey *survey)
{
    const char *about = json_get_text_or(survey->profile->options.query, "about", "");
    for (size_t i = 0; i < G_N_ELEMENTS(queries); i++)
        if (strcmp(about, queries[i].about) == 0)
            return queries[i].answer(survey, survey->profile->origin.answer);
    return error_new(ERROR_MISUSE, "there is no query about '%s'", about);
}
