#include "lib/views/fired.h"

#include <math.h>

#include "lib/base/terminal.h"
#include "lib/spec/trigger.h"
#include "lib/views/table.h"

typedef struct {
    PartVisitor visit;
    void *context;
    uint64_t parts;
    json_t *trigger; /* of the first */
} Visit;

static Error *note_trigger(const Profile *part, void *context)
{
    Visit *visit = context;
    if (visit->parts++ == 0 && json_object_size(part->origin.trigger) > 0)
        visit->trigger = json_deep_copy(part->origin.trigger);
    return visit->visit(part, visit->context);
}

static Error *read_source(Resolver *self, const char *source, const ReadOptions *options,
                          PartVisitor visitor, void *context, json_t *report)
{
    Resolver *inner = ((FiredResolver *)self)->inner;
    Visit visit = {visitor, context};
    Error *error = inner->read(inner, source, options, note_trigger, &visit, report);
    if (visit.parts == 1)
        json_object_set(report, "trigger", visit.trigger);
    json_decref(visit.trigger);
    return error;
}

static Error *find_lines(Resolver *self, const PdbQuery *query, const json_t *tokens,
                         bool with_text, json_t **ret_table)
{
    Resolver *inner = ((FiredResolver *)self)->inner;
    Error *none = NULL;
    return inner->find_lines ? inner->find_lines(inner, query, tokens, with_text, ret_table)
                             : pdb_search_failure(query, &none);
}

FiredResolver fired_resolver(Resolver *inner)
{
    return (FiredResolver){{read_source, inner->reads_files, find_lines}, inner};
}

static bool has_offset(const json_t *trigger)
{
    return json_is_number(json_object_get(trigger, "offset_ms"));
}

char *fired_describe(const json_t *report)
{
    const json_t *trigger = json_object_get(report, "trigger");
    g_autofree char *cause = trigger_word_cause(trigger);
    if (!cause)
        return NULL;
    GString *text = g_string_new(cause);
    g_autofree char *at = table_format_cell(CELL_TIME, json_object_get(trigger, "at"), NULL);
    if (*at)
        g_string_append_printf(text, " at %s", at);
    double offset_s = json_get_number(trigger, "offset_ms") / 1e3;
    if (has_offset(trigger))
        g_string_append_printf(text, ", %.1fs %s the capture", fabs(offset_s),
                               offset_s > 0 ? "into" : "before");
    return g_string_free(text, false);
}

void fired_print_heading(FILE *out, const json_t *report)
{
    g_autofree char *text = fired_describe(report);
    if (text)
        terminal_print_prose(out, "Fired by %s", text);
}

/* An idle or dead process has no samples up to the moment, which then lies just past the range. */
int fired_bucket(const json_t *trigger, double start_ms, double end_ms)
{
    double part = (json_get_number(trigger, "offset_ms") - start_ms) / (end_ms - start_ms);
    double bucket = floor(part * WHEN_BUCKETS);
    if (!has_offset(trigger) || !(end_ms > start_ms) || !(bucket >= -1 && bucket <= WHEN_BUCKETS))
        return -1;
    return (int)CLAMP(bucket, 0, WHEN_BUCKETS - 1);
}

json_t *fired_add_caret(const json_t *report, const char *member)
{
    json_t *copy = json_copy((json_t *)report), *rows = json_object_get(report, member);
    const json_t *range = json_object_get(report, "when");
    int bucket = fired_bucket(json_object_get(report, "trigger"),
                              json_get_number(range, "start_ms"), json_get_number(range, "end_ms"));
    if (bucket < 0 || json_array_size(rows) == 0)
        return copy;
    rows = json_copy(rows);
    json_array_append_new(
        rows, json_pack("{so ss}", "when", json_sprintf("%*s^", bucket, ""), "name", "(fired)"));
    json_object_set_new(copy, member, rows);
    return copy;
}

json_t *fired_add_distances(const json_t *report, const char *member)
{
    json_t *copy = json_copy((json_t *)report), *row;
    const json_t *trigger = json_object_get(report, "trigger");
    if (!has_offset(trigger))
        return copy;
    json_t *rows = json_array();
    size_t index;
    json_array_foreach (json_object_get(report, member), index, row) {
        json_t *placed = json_copy(row);
        if (json_is_number(json_object_get(row, "time_ms")))
            json_object_set_new(placed, FIRED_DISTANCE,
                                json_amount(json_get_number(row, "time_ms") -
                                            json_get_number(trigger, "offset_ms")));
        json_array_append_new(rows, placed);
    }
    json_object_set_new(copy, member, rows);
    return copy;
}
