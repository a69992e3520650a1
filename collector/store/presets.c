#include "collector/store/presets.h"

#include "lib/spec/preset.h"

#define PRESET_COLUMNS "name, kind, options, description, false AS built_in, set_by, set_at"

static Error *no_such_preset(const char *name)
{
    return error_hint(error_new(ERROR_NOT_FOUND, "there is no preset '%.300s'", name),
                      "'fleetprof preset list' shows them");
}

Error *store_set_preset(Store *store, const json_t *preset)
{
    static const char sql[] =
        "INSERT INTO preset (name, kind, options, description, set_by, set_at)\n"
        "SELECT name, kind, options, description, set_by, now()\n"
        "  FROM jsonb_populate_record(NULL::preset, $1)\n"
        "    ON CONFLICT (name) DO UPDATE\n"
        "   SET kind = excluded.kind, options = excluded.options,\n"
        "       description = excluded.description, set_by = excluded.set_by, set_at = now()";
    g_autofree char *text = json_to_text(preset);
    return db_execute(store->db, sql, DB_ARGS(text));
}

Error *store_get_preset(Store *store, const char *name, json_t **ret)
{
    *ret = preset_find_built_in(name);
    if (!*ret)
        TRY(db_row(store->db, "SELECT " PRESET_COLUMNS " FROM preset WHERE name = $1",
                   DB_ARGS(name), ret));
    return *ret ? NULL : no_such_preset(name);
}

Error *store_remove_preset(Store *store, const char *name)
{
    g_autoptr(json_t) built_in = preset_find_built_in(name);
    g_autoptr(json_t) row = NULL;
    if (built_in)
        return error_new(ERROR_MISUSE, "the preset '%s' is built in, and cannot be removed", name);
    TRY(db_row(store->db, "DELETE FROM preset WHERE name = $1 RETURNING name", DB_ARGS(name),
               &row));
    return row ? NULL : no_such_preset(name);
}

Error *store_list_presets(Store *store, const Page *page, json_t **ret)
{
    static const char sql[] = "SELECT name AS cursor, " PRESET_COLUMNS "\n"
                              "  FROM preset\n"
                              " WHERE $1::text IS NULL OR name > $1\n"
                              " ORDER BY name\n"
                              " LIMIT $2";
    TRY(db_page(store->db, sql, DB_NO_ARGS, page, "presets", ret));
    json_t *all = page->cursor ? json_array() : presets_built_in();
    json_array_extend(all, json_object_get(*ret, "presets"));
    json_object_set_new(*ret, "presets", all);
    return NULL;
}
