#include "collector/ingest/history.h"

#include "collector/ingest/ingest.h"
#include "collector/ingest/selection.h"
#include "collector/ingest/worker.h"
#include "collector/store/baselines.h"
#include "collector/store/captures.h"
#include "collector/store/symbols.h"
#include "lib/base/files.h"
#include "lib/profile/compact.h"
#include "lib/symbols/symbol_path.h"

/* A view that only looks better with artefacts gets them while that is quick. */
enum { FEW_ARTEFACTS = 16, MAX_ARTEFACTS = 1000, PROFILES_PER_FETCH = 256 };
#define FEW_ARTEFACT_BYTES (512 * MIB)

typedef struct {
    History *history;
    const ReadOptions *options;
    PartVisitor visit;
    void *context;
    json_t *warnings;
    DictionaryReader *dictionary;
    size_t vanished; /* captures that were erased after they had been selected */
} Reading;

static bool needs_artefacts(const ReadOptions *options)
{
    return options->raw || options->windowed || options->threads;
}

/* A baseline reads the same for as long as it exists, so it uses artefacts only where it must. */
static bool is_baseline(const json_t *rows)
{
    return json_get_text(json_array_get(rows, 0), "part") != NULL;
}

static bool prefers_artefacts(const ReadOptions *options, const json_t *rows)
{
    if (json_array_size(rows) > FEW_ARTEFACTS || is_baseline(rows))
        return false;
    uint64_t bytes = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        bytes += json_get_integer(json_array_get(rows, i), "bytes");
    return (options->when || options->details || options->every_sample) &&
           bytes <= FEW_ARTEFACT_BYTES;
}

/* The name of a counter's figure ends in its tags, which the program wrote. */
static void drop_tagged_figures(const Reading *reading, Origin *origin)
{
    json_t *kept = json_object(), *value;
    const char *name;
    json_object_foreach (origin->figures, name, value) {
        if (!strchr(name, '{'))
            json_object_set(kept, name, value);
        else if (reading->options->figures)
            json_append_once(reading->warnings,
                             "left out the counters with tags, which only an admin may see");
    }
    json_decref(origin->figures);
    origin->figures = kept;
}

static void drop_source_text(const Sites *sites)
{
    for (size_t i = 0; sites && i < json_array_size(sites->documents); i++)
        json_object_del(json_array_get(sites->documents, i), "text");
}

/* The row has the last word on what an uploader could override. */
static Error *visit_part(const Reading *reading, const json_t *row, Profile *part)
{
    TRY(tick_call(reading->history->tick));
    Origin *origin = &part->origin;
    json_decref(origin->labels);
    origin->labels = json_copy(json_object_get(row, "labels"));
    json_object_set(origin->labels, "capture", json_object_get(row, "id"));
    g_free(origin->kind);
    origin->kind = g_strdup(json_get_text(row, "kind"));
    origin->started_at_us = time_from_rfc3339(json_get_text(row, "started_at"));
    for (size_t i = 0;
         i < json_array_size(origin->processes) && !reading->history->shows_command_lines; i++)
        json_object_del(json_array_get(origin->processes, i), "command_line");
    if (reading->options->hides_payloads) {
        drop_tagged_figures(reading, origin);
        drop_source_text(part->sites);
        g_autoptr(json_t) whole = origin->trigger;
        origin->trigger = trigger_without_payload(whole);
    }
    Error *error = reading->visit(part, reading->context);
    if (error && error->code == ERROR_CONFLICT)
        return error_wrap(error, "at capture %s", json_get_text(row, "id"));
    return error;
}

static Error *fetch_compact(Store *store, const json_t *rows, size_t first, size_t end,
                            GHashTable **ret)
{
    g_autoptr(json_t) ids = json_array();
    for (size_t i = first; i < end; i++)
        json_array_append(
            ids, json_object_get(json_array_get(rows, i), is_baseline(rows) ? "part" : "id"));
    return (is_baseline(rows) ? store_read_parts : store_read_profiles)(store, ids, ret);
}

static Error *read_compact(Reading *reading, const json_t *rows, size_t first, size_t end)
{
    g_autoptr(GHashTable) blobs = NULL;
    TRY(fetch_compact(reading->history->store, rows, first, end, &blobs));
    for (size_t i = first; i < end; i++) {
        const json_t *row = json_array_get(rows, i);
        const char *id = json_get_text(row, "id");
        GBytes *blob = g_hash_table_lookup(blobs, id);
        reading->vanished += !blob;
        if (!blob)
            continue;
        g_autoptr(Profile) part = NULL;
        TRY(error_wrap(dictionary_expand(reading->dictionary, blob, &part), "capture %s", id));
        TRY(visit_part(reading, row, part));
    }
    return NULL;
}

static Error *open_artefact(const History *history, const char *id, bool *ret_continuous,
                            int *ret_fd)
{
    Store *store = history->store;
    g_autoptr(json_t) capture = NULL;
    TRY(store_get_capture(store, id, &capture));
    *ret_continuous = capture_is_continuous(capture);
    TRY(capture_check_artefact(capture));
    return artefacts_read(store->artefacts, id, history->tick, ret_fd);
}

static Error *repeat_ingest_warning(Store *store, const json_t *rows, size_t index, Origin *origin)
{
    g_autoptr(GHashTable) blobs = NULL;
    TRY(fetch_compact(store, rows, index, index + 1, &blobs));
    GBytes *blob = g_hash_table_lookup(blobs, json_get_text(json_array_get(rows, index), "id"));
    if (!blob)
        return NULL;
    g_autoptr(Profile) stored = NULL;
    TRY(compact_heading(blob, &stored));
    for (size_t i = 0; json_nth_text(stored->origin.warnings, i); i++)
        if (g_str_equal(json_nth_text(stored->origin.warnings, i), ENDED_IN_THE_FUTURE))
            json_append_once(origin->warnings, ENDED_IN_THE_FUTURE);
    return NULL;
}

static Error *read_artefact(Reading *reading, const json_t *rows, size_t index)
{
    const json_t *row = json_array_get(rows, index);
    const char *id = json_get_text(row, "id");
    AUTO_FD fd = -1;
    bool continuous = false;
    g_autoptr(Error) missing = open_artefact(reading->history, id, &continuous, &fd);
    if (missing && missing->code != ERROR_NOT_FOUND &&
        (needs_artefacts(reading->options) || reading->options->query))
        return g_steal_pointer(&missing);
    if (missing && needs_artefacts(reading->options))
        return error_hint(
            g_steal_pointer(&missing),
            "history keeps no raw names, threads or times; leave out the option that needs them");
    if (continuous && !reading->options->query) /* nothing has been lost */
        return read_compact(reading, rows, index, index + 1);
    if (missing) {
        if (!reading->options->query) /* or else the view says what it lacks */
            json_append_once(reading->warnings, "%s, so its %s are unknown", missing->message,
                             reading->options->lines ? "lines" : "threads and times");
        return read_compact(reading, rows, index, index + 1);
    }
    g_autoptr(Profile) part = NULL;
    TRY(error_wrap(worker_read(fd, reading->options, reading->history->tick, &part), "capture %s",
                   id));
    TRY(repeat_ingest_warning(reading->history->store, rows, index, &part->origin));
    return visit_part(reading, row, part);
}

static Error *check_artefact_count(size_t count)
{
    if (count <= MAX_ARTEFACTS)
        return NULL;
    return error_hint(
        error_new(ERROR_LIMIT,
                  "lines, raw names, threads, times and events come from artefacts, and "
                  "a view reads at most %d of those, not %zu",
                  MAX_ARTEFACTS, count),
        "narrow the selector or the range");
}

/* Most of a selection may be continuous profiles, which never had an artefact. */
static Error *read_for_lines(Reading *reading, const json_t *rows)
{
    size_t count = json_array_size(rows);
    g_autoptr(json_t) ids = json_array(), whole = NULL;
    for (size_t i = 0; i < count; i++)
        json_array_append(ids, json_object_get(json_array_get(rows, i), "id"));
    TRY(store_find_artefacts(reading->history->store, ids, &whole));
    TRY(check_artefact_count(json_object_size(whole)));
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < MIN(count, first + PROFILES_PER_FETCH) &&
               !json_object_get(whole, json_nth_text(ids, end)))
            end++;
        TRY(end > first ? read_compact(reading, rows, first, end)
                        : read_artefact(reading, rows, end++));
    }
    return NULL;
}

static Error *read_source(Resolver *self, const char *source, const ReadOptions *asked,
                          PartVisitor visit, void *context, json_t *report)
{
    History *history = (History *)self;
    ReadOptions allowed = *asked;
    allowed.hides_payloads |= !history->shows_command_lines;
    const ReadOptions *options = &allowed;
    g_autoptr(json_t) rows = NULL;
    TRY(selection_find(history->store, source, options->kind ?: "cpu", history->options, report,
                       &rows));
    size_t count = json_array_size(rows);
    if (needs_artefacts(options) || options->query)
        TRY(check_artefact_count(count));

    g_autoptr(DictionaryReader) dictionary = dictionary_reader_new(history->store->db);
    Reading reading = {history,   options, visit, context, json_object_get(report, "warnings"),
                       dictionary};
    if (needs_artefacts(options) || options->query || prefers_artefacts(options, rows))
        for (size_t i = 0; i < count; i++)
            TRY(read_artefact(&reading, rows, i));
    else if (options->lines)
        TRY(read_for_lines(&reading, rows));
    else
        for (size_t i = 0; i < count; i += PROFILES_PER_FETCH)
            TRY(read_compact(&reading, rows, i, MIN(i + PROFILES_PER_FETCH, count)));

    if (reading.vanished == count)
        return error_new(ERROR_NOT_FOUND, "%s was deleted while it was being read", source);
    if (reading.vanished > 0)
        json_append_once(reading.warnings,
                         "left out %zu of %zu captures, which were deleted meanwhile",
                         reading.vanished, count);
    return NULL;
}

static Error *find_on_symbol_path(const PdbQuery *query, GBytes **ret)
{
    g_autoptr(Pdb) pdb = NULL;
    TRY(symbol_path_find(query, &pdb));
    *ret = g_bytes_ref(pdb_bytes(pdb));
    return NULL;
}

/* The paths in a capture are another host's, and must not choose among this one's files. */
static Error *find_lines(Resolver *self, const PdbQuery *query, const json_t *tokens,
                         bool with_text, json_t **ret_table)
{
    const History *history = (History *)self;
    g_autoptr(Error) reason = NULL;
    g_autoptr(GBytes) pdb = NULL;
    TRY(tick_call(history->tick));
    if (!pdb_search_ends(store_find_pdb(history->store, &query->id, &pdb), &reason) &&
        !pdb_search_ends(find_on_symbol_path(query, &pdb), &reason))
        return pdb_search_failure(query, &reason);
    return worker_read_lines(pdb, tokens, with_text && history->shows_command_lines, history->tick,
                             ret_table);
}

History history_resolver(Store *store, const Options *options, bool shows_command_lines)
{
    return (History){
        {.read = read_source, .find_lines = find_lines}, store, options, shows_command_lines};
}
