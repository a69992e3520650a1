#include "collector/ingest/engines.h"

#include <string.h>

#include "lib/base/text.h"

static const char *engine_of(const json_t *row)
{
    return json_get_text(json_object_get(row, "labels"), "engine");
}

static const char *commonest_engine(const json_t *rows)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
    const char *commonest = NULL;
    size_t most = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const char *engine = engine_of(row);
        if (!engine || !json_get_text(row, "format"))
            continue;
        size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, engine)) + 1;
        g_hash_table_insert(counts, (char *)engine, GSIZE_TO_POINTER(count));
        if (count >= most) {
            commonest = engine;
            most = count;
        }
    }
    return commonest;
}

json_t *engines_keep_one(const json_t *rows, json_t *warnings)
{
    if (g_strcmp0(engines_describe(rows), "mixed") != 0)
        return json_incref((json_t *)rows);
    const char *chosen = commonest_engine(rows), *other = NULL;
    json_t *kept = json_array();
    size_t index;
    json_t *row;
    json_array_foreach (rows, index, row) {
        const char *engine = engine_of(row);
        if (!engine || !chosen || strcmp(engine, chosen) == 0)
            json_array_append(kept, row);
        else
            other = engine;
    }
    size_t dropped = json_array_size(rows) - json_array_size(kept);
    if (dropped > 0)
        json_append_once(warnings,
                         "read the %s engine's captures, and left out %zu capture%s of another, "
                         "which measures something else; add engine=%s to the selector for those",
                         chosen, dropped, text_plural(dropped), other);
    return kept;
}

const char *engines_describe(const json_t *rows)
{
    const char *found = NULL;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *engine = engine_of(json_array_get(rows, i));
        if (engine && found && strcmp(engine, found) != 0)
            return "mixed";
        found = engine ?: found;
    }
    return found;
}
