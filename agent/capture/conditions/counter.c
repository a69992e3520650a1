/* EventCounters and Meters, with the values that the counters view shows. */
#include <math.h>
#include <string.h>

#include "agent/capture/conditions/watch.h"
#include "lib/base/units.h"
#include "lib/dotnet/readings.h"

enum { MAX_SERIES = 1000, MAX_TAGS_BYTES = 1024, MAX_NAMES_BYTES = 1024, SILENCE_S = 10 };

/* A reading comes each second. After a longer gap, the series may have been anywhere. */
enum { MAX_GAP_MS = 2500 };

typedef struct {
    int64_t since_ns, read_at_ns;
} Series;

typedef struct {
    GHashTable *series; /* by their tags; only those that are past the limit */
    double meter_seconds;
    int64_t at_ns;    /* of the event that is being read */
    int64_t heard_ns; /* of the latest reading, or else the start */
    bool was_read, was_missed;
    GString *other_names; /* that the provider has reported */
} Counter;

/* A histogram's name ends in .p50, .p95 or .p99. */
static char *instrument_of(const char *name)
{
    bool is_quantile = g_regex_match_simple("\\.p(50|95|99)$", name, 0, 0);
    return g_strndup(name, strlen(name) - (is_quantile ? strlen(".p50") : 0));
}

/* .NET's own instruments have dots in their names, and its EventCounters have none. */
static Error *start(Watch *watch, Needs *needs)
{
    Counter *counter = watch->state;
    const Condition *condition = watch->condition;
    counter->series = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    counter->other_names = g_string_new(NULL);
    bool is_known = catalogue_find(condition->provider), has_dots = strchr(condition->name, '.');
    if (!is_known || has_dots) {
        g_autofree char *instrument = instrument_of(condition->name);
        needs_add_instrument(needs, condition->provider, instrument);
    }
    return is_known && has_dots ? NULL : needs_add_event_counters(needs, condition->provider);
}

static bool may_hold_readings(Watch *watch, EventType *type)
{
    if (event_meaning(type) != MEANS_EVENT_COUNTER)
        return event_meaning(type) == MEANS_METER;
    if (g_ascii_strcasecmp(type->provider, watch->condition->provider) != 0)
        return false;
    watch_warn(watch,
               "%s has one interval for its EventCounters, so any other reader now gets them each "
               "second too",
               watch->condition->provider);
    return true;
}

static bool has_tags(const char *tags, const char *wanted)
{
    g_auto(GStrv) present = g_strsplit(tags, ",", 0), needed = g_strsplit(wanted, ",", 0);
    for (char **tag = needed; *tag; tag++)
        if (!g_strv_contains((const char **)present, g_strstrip(*tag)))
            return false;
    return true;
}

static void note_other_name(Counter *counter, const char *name)
{
    g_autofree char *listed = g_strconcat(" ", name, ",", NULL);
    if (counter->other_names->len + strlen(listed) < MAX_NAMES_BYTES &&
        !strstr(counter->other_names->str, listed))
        g_string_append(counter->other_names, listed);
}

static Series *series_of(Watch *watch, const char *tags)
{
    Counter *counter = watch->state;
    Series *series = g_hash_table_lookup(counter->series, tags);
    if (series)
        return series;
    if (g_hash_table_size(counter->series) == MAX_SERIES || strlen(tags) > MAX_TAGS_BYTES) {
        watch_warn(watch, "the counter has too many tags to follow; choose some with {KEY=VALUE}");
        return NULL;
    }
    g_hash_table_insert(counter->series, g_strdup(tags), series = g_new0(Series, 1));
    return series;
}

static void judge(void *context, Reading reading)
{
    Watch *watch = context;
    Counter *counter = watch->state;
    const Condition *condition = watch->condition;
    if (g_ascii_strcasecmp(reading.provider, condition->provider) != 0)
        return;
    if (g_ascii_strcasecmp(reading.name, condition->name) != 0) {
        note_other_name(counter, reading.name);
        return;
    }
    if (!isfinite(reading.value) || (condition->tags && !has_tags(reading.tags, condition->tags)))
        return;
    counter->was_read = true;
    counter->heard_ns = counter->at_ns;
    if (!condition_holds(condition, reading.value)) {
        g_hash_table_remove(counter->series, reading.tags);
        return;
    }
    Series *series = series_of(watch, reading.tags);
    if (!series)
        return;
    series->read_at_ns = counter->at_ns;
    if (!watch_sustains(watch, reading.value, counter->at_ns, counter->at_ns, &series->since_ns))
        return;
    g_autofree char *tags = *reading.tags ? g_strconcat("{", reading.tags, "}", NULL) : NULL;
    g_autofree char *message =
        g_strdup_printf("%s%s was %g%s%s", reading.name, tags ?: "", reading.value,
                        *reading.unit && *reading.unit != '/' ? " " : "", reading.unit);
    watch_fire(watch,
               (Sighting){counter->at_ns, message, .value = reading.value, .unit = reading.unit});
}

static void read_counters(Watch *watch, const LiveEvent *event)
{
    Counter *counter = watch->state;
    g_autoptr(json_t) fields = live_event_fields(event);
    counter->at_ns = event->at_ns;
    const char *trouble = readings_of(event->type, fields, &counter->meter_seconds, judge, watch);
    if (trouble)
        watch_warn(watch, "%s", trouble);
}

static gboolean is_stale(void *tags, void *series, void *until_ns)
{
    return *(int64_t *)until_ns - ((Series *)series)->read_at_ns > MAX_GAP_MS * NS_PER_MS;
}

/* The runtime accepts any name, so a misspelt one shows only as silence. */
static void notice_silence(Watch *watch, int64_t until_ns)
{
    Counter *counter = watch->state;
    g_hash_table_foreach_remove(counter->series, is_stale, &until_ns);
    counter->heard_ns = counter->heard_ns ?: until_ns;
    if (counter->was_missed || until_ns - counter->heard_ns < SILENCE_S * NS_PER_S)
        return;
    counter->was_missed = true;
    const GString *others = counter->other_names;
    if (counter->was_read)
        watch_warn(watch, "its readings have stopped for %ds, and it cannot fire without them",
                   SILENCE_S);
    else if (others->len)
        watch_warn(watch, "no reading came in %ds; the provider has%.*s", SILENCE_S,
                   (int)others->len - 1, others->str);
    else
        watch_warn(watch,
                   "no reading came in %ds: check its spelling and case, and that the program "
                   "uses it; a capture of kind counters lists them",
                   SILENCE_S);
}

static void clear(Watch *watch)
{
    Counter *counter = watch->state;
    g_clear_pointer(&counter->series, g_hash_table_unref);
    if (counter->other_names)
        g_string_free(counter->other_names, true);
}

const Watcher counter_watcher = {sizeof(Counter),
                                 start,
                                 .wants = may_hold_readings,
                                 .event = read_counters,
                                 .caught_up = notice_silence,
                                 .clear = clear};
