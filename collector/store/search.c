#include "collector/store/search.h"

#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/json_sum.h"
#include "lib/base/text.h"
#include "lib/profile/compact.h"

enum { CAPTURES_PER_FETCH = 256 };

static Error *find_frames(Store *store, const char *part, IdMap *frames)
{
    static const char sql[] = "SELECT id\n"
                              "  FROM frame\n"
                              " WHERE strpos(concat_ws('!', nullif(module, ''), function), $1) > 0";
    g_autoptr(json_t) rows = NULL;
    TRY(db_rows(store->db, sql, DB_ARGS(part), &rows));
    for (size_t i = 0; i < json_array_size(rows); i++)
        idmap_intern(frames, json_get_integer(json_array_get(rows, i), "id"), 1);
    return NULL;
}

static Error *keep_containing(Store *store, const json_t *rows, const IdMap *frames, json_t *kept)
{
    g_autoptr(json_t) ids = json_array();
    for (size_t i = 0; i < json_array_size(rows); i++)
        json_array_append(ids, json_object_get(json_array_get(rows, i), "id"));
    g_autoptr(GHashTable) blobs = NULL;
    TRY(store_read_profiles(store, ids, &blobs));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        GBytes *blob = g_hash_table_lookup(blobs, json_nth_text(ids, i));
        if (!blob)
            continue;
        g_autoptr(GArray) used = NULL;
        TRY(error_wrap(compact_frames(blob, &used), "capture %s", json_nth_text(ids, i)));
        bool found = false;
        for (unsigned at = 0; at < used->len && !found; at++)
            found = idmap_get(frames, g_array_index(used, int64_t, at));
        if (found)
            json_array_append(kept, json_array_get(rows, i));
    }
    return NULL;
}

Error *store_search_captures(Store *store, const CaptureQuery *query, const char *part,
                             const Page *page, json_t **ret)
{
    g_auto(IdMap) frames = {0};
    TRY(find_frames(store, part, &frames));
    g_autoptr(json_t) kept = json_array();
    g_autofree char *cursor = g_strdup(page->cursor);
    size_t limit = page->limit;
    for (bool more = frames.used > 0; more && json_array_size(kept) <= limit; more = cursor) {
        g_autoptr(json_t) batch = NULL;
        TRY(store_list_captures(store, query, &(Page){cursor, CAPTURES_PER_FETCH}, &batch));
        TRY(keep_containing(store, json_object_get(batch, "captures"), &frames, kept));
        g_free(cursor);
        cursor = g_strdup(json_get_text(batch, "next_cursor"));
    }
    g_autofree char *next =
        json_array_size(kept) > limit ? capture_cursor(json_array_get(kept, limit - 1)) : NULL;
    while (json_array_size(kept) > limit)
        json_array_remove(kept, json_array_size(kept) - 1);
    *ret = json_pack("{sO ss?}", "captures", kept, "next_cursor", next);
    return NULL;
}

/* `counts` maps a label's name to an object that maps each value to its number of captures. */
static void count_labels(json_t *counts, const json_t *row)
{
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(row, "labels"), name, value) {
        if (!json_object_get(counts, name))
            json_object_set_new(counts, name, json_object());
        json_t *values = json_object_get(counts, name);
        const char *text = json_string_value(value) ?: "";
        json_add(values, text, json_get_integer(row, "count"));
    }
}

static json_t *describe_name(const char *name, json_t *values)
{
    json_int_t captures = 0;
    const char *value;
    json_t *count;
    json_object_foreach (values, value, count)
        captures += json_integer_value(count);
    return json_pack("{ss sI sI}", "name", name, "values", (json_int_t)json_object_size(values),
                     "captures", captures);
}

static json_t *describe_value(const char *value, json_t *count)
{
    return json_pack("{ss sO}", "value", value, "captures", count);
}

static json_t *sorted_rows(json_t *object, json_t *(*describe)(const char *, json_t *))
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new();
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        g_ptr_array_add(keys, (void *)json_object_iter_key(at));
    g_ptr_array_sort(keys, text_compare_elements);
    json_t *rows = json_array();
    for (unsigned i = 0; i < keys->len; i++)
        json_array_append_new(rows,
                              describe(keys->pdata[i], json_object_get(object, keys->pdata[i])));
    return rows;
}

Error *store_list_labels(Store *store, const CaptureQuery *query, const char *name, json_t **ret)
{
    static const char sql[] = "SELECT labels, count(*)\n"
                              "  FROM capture\n"
                              " WHERE ($1::jsonb = '{}' OR labels @> $1) AND expires_at > $4\n"
                              "   AND ($2::timestamptz IS NULL OR started_at >= $2)\n"
                              "   AND ($3::timestamptz IS NULL OR started_at <= $3)\n"
                              " GROUP BY labels";
    g_autoptr(json_t) required = selector_required_labels(query->selector);
    g_autofree char *required_text = json_to_text(required);
    g_autofree char *now = clock_now_text();
    g_autoptr(json_t) rows = NULL;
    TRY(db_rows(store->db, sql, DB_ARGS(required_text, query->since, query->until, now), &rows));
    g_autoptr(json_t) counts = json_object();
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (selector_matches(query->selector, json_object_get(json_array_get(rows, i), "labels")))
            count_labels(counts, json_array_get(rows, i));
    *ret = name ? sorted_rows(json_object_get(counts, name), describe_value)
                : sorted_rows(counts, describe_name);
    return NULL;
}
