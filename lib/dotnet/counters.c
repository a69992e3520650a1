#include "lib/dotnet/counters.h"

#include <math.h>

#include "lib/dotnet/best_rows.h"
#include "lib/dotnet/event_pass.h"
#include "lib/dotnet/intervals.h"
#include "lib/dotnet/readings.h"
#include "lib/spec/provider.h"

#define COUNTER_MEANINGS MEANINGS_FROM(MEANS_EVENT_COUNTER, MEANS_PROC_COUNTERS)
#define MAX_READING 1e100 /* so that sums stay finite */

/* In the order of AGENT_PROC_COUNTER_FIELDS in agent_events.h. */
static const struct {
    const char *name, *unit;
    double per_second; /* what a total's growth is multiplied by; 0 for a level */
} proc_counters[] = {
    {"resident", "bytes"},     {"swapped", "bytes"},      {"threads", ""},
    {"open-files", ""},        {"user-cpu", "%", 1e-7},   {"system-cpu", "%", 1e-7},
    {"minor-faults", "/s", 1}, {"major-faults", "/s", 1}, {"read", "bytes/s", 1},
    {"written", "bytes/s", 1},
};
enum { PROC_COUNTERS = G_N_ELEMENTS(proc_counters) };

typedef struct {
    json_t *counter;
    double readings, min, max, sum, last;
    double sums[WHEN_BUCKETS], counts[WHEN_BUCKETS];
} Series;

/* What a rate is measured from. */
typedef struct {
    double meter_seconds;
    int64_t proc_ns;
    uint64_t proc_totals[PROC_COUNTERS];
    bool has_proc;
} Process;

typedef struct {
    EventPass pass;
    Profile *profile;
    const json_t *names; /* or NULL */
    json_t *counters;
    json_t *providers; /* a set: those with any reading */
    GHashTable *series, *processes;
    BestRows *rows; /* or NULL */
} Counters;

static bool is_wanted(const Counters *counters, const char *key)
{
    g_autofree char *folded = g_utf8_casefold(key, -1);
    const char *name;
    for (size_t i = 0; (name = json_nth_text(counters->names, i)); i++) {
        g_autofree char *part = g_utf8_casefold(name, -1);
        g_autofree char *pattern = g_strconcat("*", part, "*", NULL);
        if (g_pattern_match_simple(pattern, folded))
            return true;
    }
    return json_array_size(counters->names) == 0;
}

static json_t *describe(const Counters *counters, const Reading *reading)
{
    const char *tags = counters->profile->options.hides_payloads ? HIDDEN_TEXT : reading->tags;
    return json_pack("{so so so* so}", "provider", json_text(reading->provider), "name",
                     json_text(reading->name), "tags", *reading->tags ? json_text(tags) : NULL,
                     "unit", json_text(reading->unit));
}

static Series *series_of(Counters *counters, const Reading *reading)
{
    const char *open = *reading->tags ? "{" : NULL;
    g_autofree char *key =
        g_strconcat(reading->provider, "/", reading->name, open, reading->tags, "}", NULL);
    Series *series = g_hash_table_lookup(counters->series, key);
    if (series)
        return series;
    g_autofree char *untagged = g_strconcat(reading->provider, "/", reading->name, NULL);
    if (!is_wanted(counters, counters->profile->options.hides_payloads ? untagged : key))
        return NULL;
    if (g_hash_table_size(counters->series) == MAX_COUNTERS) {
        json_append_once(counters->profile->origin.warnings,
                         "left out the counters past the limit of %d; --name chooses some",
                         MAX_COUNTERS);
        return NULL;
    }
    series = g_new(Series, 1);
    *series = (Series){describe(counters, reading), .min = INFINITY, .max = -INFINITY};
    json_object_set_new_nocheck(counters->counters, key, series->counter);
    g_hash_table_insert(counters->series, g_steal_pointer(&key), series);
    return series;
}

static void add(Counters *counters, const Event *event, Reading reading)
{
    const Profile *profile = counters->profile;
    if (!(fabs(reading.value) < MAX_READING))
        return;
    if (json_object_size(counters->providers) < MAX_COUNTERS)
        json_object_set_new(counters->providers, reading.provider, json_true());
    Series *series = window_holds(profile, event->time_ns) ? series_of(counters, &reading) : NULL;
    if (!series)
        return;
    series->readings++;
    series->min = fmin(series->min, reading.value);
    series->max = fmax(series->max, reading.value);
    series->sum += series->last = reading.value;
    int bucket = window_stretch(profile, event->time_ns, WHEN_BUCKETS);
    series->sums[bucket] += reading.value;
    series->counts[bucket]++;

    if (counters->rows && best_rows_offer(counters->rows, (double)event->time_ns)) {
        json_t *row = describe(counters, &reading);
        json_object_set_new(row, "time_ms", json_milliseconds(event->time_ns));
        json_object_set_new(row, "value", json_amount(reading.value));
        best_rows_add(counters->rows, (double)event->time_ns, row);
    }
}

typedef struct {
    Counters *counters;
    const Event *event;
} ReadingSource;

static void add_reading(void *context, Reading reading)
{
    const ReadingSource *from = context;
    add(from->counters, from->event, reading);
}

/* The kernel counts CPU time in ticks, so a rate over a moment would be noise. */
enum { SHORTEST_RATE_NS = 50 * NS_PER_MS };

static void read_proc(Counters *counters, const Event *event, Process *process)
{
    Cursor in = event->payload;
    int64_t elapsed_ns = event->time_ns - process->proc_ns;
    bool has_rates = !process->has_proc || elapsed_ns >= SHORTEST_RATE_NS;
    for (size_t i = 0; i < PROC_COUNTERS; i++) {
        uint64_t value = cursor_u64(&in), before = process->proc_totals[i];
        Reading reading = {"proc", proc_counters[i].name, "", proc_counters[i].unit, (double)value};
        if (proc_counters[i].per_second)
            reading.value = process->has_proc && has_rates && value >= before
                                ? (double)(value - before) * proc_counters[i].per_second *
                                      NS_PER_S / (double)elapsed_ns
                                : NAN;
        if (has_rates)
            process->proc_totals[i] = value;
        if (value != UINT64_MAX && !cursor_failed(&in))
            add(counters, event, reading);
    }
    process->proc_ns = has_rates ? event->time_ns : process->proc_ns;
    process->has_proc = true;
}

static Error *read_event(const Event *event, void *context)
{
    Counters *counters = context;
    Meaning meaning = event_meaning(event->type);
    if (!(COUNTER_MEANINGS & MEANING(meaning)))
        return NULL;
    void *pid = GSIZE_TO_POINTER(event->thread->pid);
    Process *process = g_hash_table_lookup(counters->processes, pid);
    if (!process)
        g_hash_table_insert(counters->processes, pid, process = g_new0(Process, 1));
    if (meaning == MEANS_PROC_COUNTERS) {
        read_proc(counters, event, process);
        return NULL;
    }
    g_autoptr(json_t) fields = event_fields(counters->pass.stream, event);
    const char *trouble = readings_of(event->type, fields, &process->meter_seconds, add_reading,
                                      &(ReadingSource){counters, event});
    if (trouble)
        json_append_once(counters->profile->origin.warnings, "%s", trouble);
    return NULL;
}

static void finish_series(void *key, void *value, void *unused)
{
    const Series *series = value;
    json_t *over_time = json_array();
    for (int i = 0; i < WHEN_BUCKETS; i++)
        json_array_append_new(over_time, json_amount(series->sums[i] / series->counts[i]));
    json_object_update_new(
        series->counter, json_pack("{so so so so so so}", "readings", json_amount(series->readings),
                                   "min", json_amount(series->min), "max", json_amount(series->max),
                                   "sum", json_amount(series->sum), "last",
                                   json_amount(series->last), "over_time", over_time));
}

/* The runtime accepts any name, so a misspelt one shows only in this way. */
static void warn_of_silence(const Counters *counters)
{
    Origin *origin = &counters->profile->origin;
    g_auto(GStrv) names =
        g_strsplit(json_get_text_or(origin->settings, "counters", ""), ",", MAX_PROVIDERS);
    for (char **name = names; *name; name++)
        if (!json_object_get(counters->providers, *name))
            json_append_once(origin->warnings,
                             "--counters %s gave no readings: check its spelling and case, and "
                             "that the program used it during the capture",
                             *name);
}

/* Each counter is written by one thread, so the file's order is good enough. */
static Error *read_counters(const Survey *survey, const json_t *names, BestRows *rows, json_t **ret)
{
    g_autoptr(json_t) found = json_object();
    g_autoptr(json_t) providers = json_object();
    g_autoptr(GHashTable) series = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autoptr(GHashTable) processes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    Counters counters = {{survey, COUNTER_MEANINGS, .in_file_order = true},
                         survey->profile,
                         names,
                         found,
                         providers,
                         series,
                         processes,
                         rows};
    TRY(event_pass_run(&counters.pass, read_event, &counters));
    if (g_hash_table_size(processes) > 1)
        json_append_once(survey->profile->origin.warnings,
                         "the counters of several processes are taken together");
    warn_of_silence(&counters);
    g_hash_table_foreach(series, finish_series, NULL);
    *ret = g_steal_pointer(&found);
    return NULL;
}

Error *counters_read(const Survey *survey, json_t **ret)
{
    return read_counters(survey, NULL, NULL, ret);
}

Error *counters_answer(const Survey *survey, json_t *answer)
{
    const json_t *query = survey->profile->options.query;
    bool lists = json_get_flag(query, "readings");
    g_auto(BestRows) rows = best_rows_new(json_get_integer(query, "limit"));
    g_autoptr(json_t) counters = NULL;
    TRY(read_counters(survey, json_object_get(query, "names"), lists ? &rows : NULL, &counters));
    if (lists)
        best_rows_finish(&rows, answer);
    else
        json_object_set(answer, "counters", counters);
    return NULL;
}
