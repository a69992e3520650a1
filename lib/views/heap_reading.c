#include "lib/views/heap_reading.h"

#include "lib/heap/graph.h"

const OptionSpec heap_options[] = {
    {"type", "NAME", "one type: its whole name, or any part that is unique"},
    {"generation", "0|1|2|loh|poh", "keep only the objects of this generation"},
    {"large", NULL, "keep only the objects of the large object heap"},
    {"pinned", NULL, "keep only pinned objects"},
    {"live", NULL, "in a dump's heap, leave out the objects that no root reaches"},
    {"include", "PATTERNS", "keep only objects whose path matches every pattern", .repeats = true},
    {"exclude", "PATTERNS", "drop objects whose path matches any pattern", .repeats = true},
    {"group", "RULES", "rename types: 'PATTERN->NAME'", .repeats = true},
    {"group-by", "KIND", "group types by module or namespace"},
    {"just-my-code", NULL, "charge framework objects to the object of yours that owns them"},
    {"fold", "PATTERNS", "charge matching objects to their owners", .repeats = true},
    {"priority", "RULES", "which type owns a shared object: 'PATTERN->NUMBER'", .repeats = true},
    {"raw", NULL, "take names as the file has them"},
    {"limit", "N", "show N rows; 0 for all (default 25)"},
    {0},
};

static Error *add_filters(const Options *options, json_t *query)
{
    int generation = -1;
    TRY(options_choice(options, "generation", heap_space_names, &generation));
    if (generation >= 0)
        json_object_set_new(query, "generation", json_integer(generation));
    if (options_has(options, "large"))
        json_object_set_new(query, "large", json_true());
    if (options_has(options, "pinned"))
        json_object_set_new(query, "pinned", json_true());
    if (options_has(options, "type") && !*options_text(options, "type"))
        return error_new(ERROR_MISUSE, "--type is empty (an unset shell variable?)");
    return NULL;
}

/* Figures of a whole heap must not pass for those of the objects that were asked for. */
static Error *check_answered(const Census *census, const json_t *filters)
{
    if (json_object_size(filters) == 0 ||
        json_array_size(census->answers) == census->snapshots->len)
        return NULL;
    return error_hint(error_new(ERROR_NOT_FOUND, "a snapshot's artefact has expired, and history "
                                                 "keeps types and paths, not single objects"),
                      "leave out --%s, or narrow the range",
                      json_object_iter_key(json_object_iter((json_t *)filters)));
}

Error *heap_read(HeapReading *reading, const ViewRequest *request, const json_t *asked,
                 json_t *report)
{
    Analysis *analysis = &reading->analysis;
    const char *typed = options_text(request->options, "type");
    reading->limit = DEFAULT_LIMIT;
    TRY(analysis_init(analysis, request) ?: analysis_limit(request->options, &reading->limit));
    g_autoptr(json_t) query = json_copy((json_t *)asked);
    TRY(add_filters(request->options, query));
    g_autoptr(json_t) needed = json_copy(query);
    json_object_del(needed, "references");
    if (typed && json_object_size(query) > 0)
        json_object_set_new(query, "type", json_text(typed));
    analysis_ask_heaps(analysis, query);
    analysis->read.kind = HEAP_KIND;
    analysis->census = &reading->census;
    g_auto(Tally) unused = {0};
    TRY(analysis_tally(analysis, &unused, report) ?: check_answered(&reading->census, needed));

    reading->means = census_means(&reading->census, SIDE_TEST, &reading->total);
    json_object_set_new(report, "objects", census_amount(reading->total.count));
    json_object_set_new(report, "bytes", census_amount(reading->total.bytes));
    json_object_set(report, "total", json_object_get(report, "bytes"));
    json_object_set_new(report, "complete",
                        json_boolean(analysis->test.trust.incomplete_parts == 0));
    if (typed) {
        TRY(census_find_type(&reading->census, "type", typed, &reading->type));
        json_object_set_new(report, "type",
                            json_text(census_name(&reading->census, reading->type)));
    }
    return NULL;
}

void heap_reading_clear(HeapReading *reading)
{
    analysis_clear(&reading->analysis);
    census_clear(&reading->census);
    g_free(reading->means);
}
