#include "lib/dotnet/event_rows.h"

#include <inttypes.h>

#include "lib/dotnet/best_rows.h"
#include "lib/dotnet/event_pass.h"

/* In a type's memo. */
enum { TYPE_DROPPED = 1, TYPE_KEPT };

struct EventFilter {
    const json_t *query;
    GPtrArray *providers, *names, *threads, *texts; /* of GPatternSpec */
    bool hides_payloads;
    Meanings unasked; /* what shows only when it is asked for */
};

/* Any part of the text, in any case; `*` and `?` are wildcards. */
static GPtrArray *patterns_of(const json_t *query, const char *key)
{
    GPtrArray *patterns = g_ptr_array_new_with_free_func((GDestroyNotify)g_pattern_spec_free);
    for (const char *text; (text = json_nth_text(json_object_get(query, key), patterns->len));) {
        g_autofree char *folded = g_utf8_casefold(text, -1);
        g_autofree char *pattern = g_strconcat("*", folded, "*", NULL);
        g_ptr_array_add(patterns, g_pattern_spec_new(pattern));
    }
    return patterns;
}

EventFilter *event_filter_new(const json_t *query, bool hides_payloads)
{
    EventFilter filter = {query,
                          patterns_of(query, "providers"),
                          patterns_of(query, "names"),
                          patterns_of(query, "threads"),
                          patterns_of(query, "texts"),
                          hides_payloads,
                          MEANING(MEANS_BOOKKEEPING)};
    return g_memdup2(&filter, sizeof(filter));
}

void event_filter_free(EventFilter *filter)
{
    if (!filter)
        return;
    g_ptr_array_unref(filter->providers);
    g_ptr_array_unref(filter->names);
    g_ptr_array_unref(filter->threads);
    g_ptr_array_unref(filter->texts);
    g_free(filter);
}

static unsigned count_matches(const GPtrArray *patterns, const char *text)
{
    g_autofree char *folded = g_utf8_casefold(text, -1);
    unsigned matches = 0;
    for (unsigned i = 0; i < patterns->len; i++)
        matches += g_pattern_spec_match_string(patterns->pdata[i], folded);
    return matches;
}

static char *name_of(EventType *type)
{
    return *event_name(type) ? g_strdup(event_name(type))
                             : g_strdup_printf("EventID(%u)", type->id);
}

static bool keeps_type(const EventFilter *filter, EventType *type)
{
    if (G_LIKELY(type->memo))
        return type->memo == TYPE_KEPT;
    g_autofree char *name = name_of(type);
    bool named = filter->providers->len > 0 || filter->names->len > 0;
    bool kept = (!filter->providers->len || count_matches(filter->providers, type->provider)) &&
                (!filter->names->len || count_matches(filter->names, name)) &&
                (named || json_get_flag(filter->query, "all") ||
                 !(filter->unasked & MEANING(event_meaning(type))));
    type->memo = kept ? TYPE_KEPT : TYPE_DROPPED;
    return kept;
}

/* A number is a thread's id, and anything else a part of its name. */
static bool keeps_thread(const EventFilter *filter, uint64_t tid, const char *name)
{
    const json_t *asked = json_object_get(filter->query, "threads");
    for (unsigned i = 0; i < filter->threads->len; i++) {
        guint64 number = 0;
        g_autofree char *folded = g_utf8_casefold(name ?: "", -1);
        if (g_ascii_string_to_unsigned(json_nth_text(asked, i), 10, 0, UINT64_MAX, &number, NULL)
                ? number == tid
                : g_pattern_spec_match_string(filter->threads->pdata[i], folded))
            return true;
    }
    return filter->threads->len == 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): JSON's depth is limited */
static void append_fields(GString *out, const char *prefix, const json_t *fields, bool quoted)
{
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)fields, name, value) {
        g_autofree char *path = g_strconcat(prefix, name, json_is_object(value) ? "." : "", NULL);
        if (json_is_object(value)) {
            append_fields(out, path, value, quoted);
            continue;
        }
        const char *text = json_string_value(value);
        bool bare = text && (!quoted || (*text && !strpbrk(text, " \"=\n\r\t")));
        g_autofree char *encoded = bare ? NULL : json_to_text(value);
        g_string_append_printf(out, "%s%s=%s", out->len ? " " : "", path, bare ? text : encoded);
    }
}

char *event_fields_format(const json_t *fields)
{
    GString *text = g_string_new(NULL);
    append_fields(text, "", fields, true);
    return g_string_free(text, false);
}

/* A column is a field's name, or a path to a nested one. */
static json_t *find_column(json_t *fields, const char *column)
{
    while (fields && !json_object_get(fields, column) && strchr(column, '.')) {
        fields = json_object_getn(fields, column, strcspn(column, "."));
        column = strchr(column, '.') + 1;
    }
    return json_object_get(fields, column);
}

static json_t *choose_columns(const json_t *columns, json_t *fields)
{
    if (json_array_size(columns) == 0)
        return json_incref(fields);
    json_t *chosen = json_object();
    const char *column;
    for (size_t i = 0; (column = json_nth_text(columns, i)); i++)
        json_object_set(chosen, column, find_column(fields, column));
    return chosen;
}

static json_t *fields_of(const EventFilter *filter, const EventStream *stream, const Event *event)
{
    return filter->hides_payloads ? json_object() : event_fields(stream, event);
}

static bool keeps_text(const EventFilter *filter, const EventStream *stream, const Event *event)
{
    if (filter->texts->len == 0)
        return true;
    g_autoptr(json_t) fields = fields_of(filter, stream, event);
    g_autoptr(GString) text = g_string_new(event_name(event->type));
    append_fields(text, "", fields, false);
    return count_matches(filter->texts, text->str) == filter->texts->len;
}

static json_t *row_of(const EventFilter *filter, const EventStream *stream, const Event *event)
{
    g_autoptr(json_t) fields = fields_of(filter, stream, event);
    g_autofree char *name = name_of(event->type);
    json_t *row =
        json_pack("{so sI sI so so so}", "time_ms", json_milliseconds(event->time_ns), "pid",
                  (json_int_t)event->thread->pid, "tid", (json_int_t)event->thread->tid, "provider",
                  json_text(event->type->provider), "name", json_text(name), "fields",
                  choose_columns(json_object_get(filter->query, "columns"), fields));
    if (activity_is_set(event->activity))
        json_object_set_new(row, "activity", guid_to_json(event->activity));
    if (activity_is_set(event->related_activity))
        json_object_set_new(row, "related_activity", guid_to_json(event->related_activity));
    return row;
}

json_t *event_filter_row(EventFilter *filter, const EventStream *stream, const Event *event)
{
    bool kept = keeps_type(filter, event->type) &&
                keeps_thread(filter, event->thread->tid, event->thread->name) &&
                keeps_text(filter, stream, event);
    return kept ? row_of(filter, stream, event) : NULL;
}

typedef struct {
    EventPass pass;
    EventFilter *filter;
    BestRows *rows;
    json_t *types;      /* by provider and name */
    GHashTable *counts; /* an EventType to the count in its entry */
    bool last;
} Listing;

static void count_type(Listing *listing, EventType *type)
{
    json_t *count = g_hash_table_lookup(listing->counts, type);
    if (!count) {
        g_autofree char *name = name_of(type);
        g_autofree char *key = g_strconcat(type->provider, "/", name, NULL);
        if (!json_object_get(listing->types, key))
            json_object_set_new_nocheck(listing->types, key,
                                        json_pack("{so so si}", "provider",
                                                  json_text(type->provider), "name",
                                                  json_text(name), "count", 0));
        count = json_object_get(json_object_get(listing->types, key), "count");
        g_hash_table_insert(listing->counts, type, count);
    }
    json_integer_set(count, json_integer_value(count) + 1);
}

static Error *add_stack(Listing *listing, const Event *event, json_t *row)
{
    const Profile *profile = listing->pass.survey->profile;
    StackId stack = 0;
    TRY(event_pass_stack(&listing->pass, event, &stack));
    json_t *names = json_array();
    for (; stack; stack = profile->stacks[stack].caller)
        if (strcmp(profile_leaf(profile, stack)->name, NO_STACK_MARKER) != 0)
            json_array_insert_new(names, 0, json_text(profile_leaf(profile, stack)->name));
    json_object_set_new(row, "stack", names);
    return NULL;
}

static Error *list_event(const Event *event, void *context)
{
    Listing *listing = context;
    EventFilter *filter = listing->filter;
    Profile *profile = listing->pass.survey->profile;
    if (!keeps_type(filter, event->type) || !window_holds(profile, event->time_ns))
        return NULL;
    ThreadId thread = survey_thread(profile, event->thread);
    if (!keeps_thread(filter, event->thread->tid, profile->threads[thread].name) ||
        !keeps_text(filter, listing->pass.stream, event))
        return NULL;
    count_type(listing, event->type);
    double key = (double)(listing->last ? -event->time_ns : event->time_ns);
    if (!best_rows_offer(listing->rows, key))
        return NULL;
    json_t *row = row_of(filter, listing->pass.stream, event);
    best_rows_add(listing->rows, key, json_incref(row));
    Error *error = listing->pass.with_stacks ? add_stack(listing, event, row) : NULL;
    json_decref(row);
    return error;
}

Error *event_rows_read(const Survey *survey, const json_t *query, json_t *answer)
{
    const ReadOptions *options = &survey->profile->options;
    g_autoptr(EventFilter) filter = event_filter_new(query, options->hides_payloads);
    if (survey->samples[SAMPLE_RUNTIME] > 0) /* which suspends the runtime at every tick */
        filter->unasked |= MEANINGS_FROM(MEANS_SUSPEND_BEGIN, MEANS_RESTART_END);
    g_auto(BestRows) rows = best_rows_new(json_get_integer(query, "limit"));
    g_autoptr(json_t) types = json_object();
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    Listing listing = {
        {survey, ALL_MEANINGS, json_get_flag(query, "stacks"), .in_file_order = true},
        filter,
        &rows,
        types,
        counts,
        json_get_flag(query, "last"),
    };
    TRY(event_pass_run(&listing.pass, list_event, &listing));
    best_rows_finish(&rows, answer);
    json_object_set(answer, "types", types);
    return NULL;
}
