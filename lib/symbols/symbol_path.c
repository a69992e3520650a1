#include "lib/symbols/symbol_path.h"

#include <unistd.h>

#include "lib/base/config.h"
#include "lib/symbols/symbol_server.h"

#define DEFAULT_CACHE_BYTES GIB

const OptionSpec symbol_path_options[] = {
    {"symbol-path", "PLACE",
     "a file, directory or symbol server with PDBs, or FLEETPROF_SYMBOL_PATH", .repeats = true},
    {"symbol-cache", "DIR",
     "where PDBs from servers are kept (default ~/.cache/fleetprof/symbols)"},
    {"symbol-cache-size", "SIZE", "the most that they may take (default 1G)"},
    {0},
};

typedef struct {
    char *path;
    SymbolServer *server; /* in place of a path */
} Place;

static GArray *places;
static SymbolCache cache;

static void clear_place(void *place)
{
    g_free(((Place *)place)->path);
    symbol_server_free(((Place *)place)->server);
}

static Error *add_place(const char *text, bool must_exist)
{
    Place place = {0};
    if (strstr(text, "://"))
        TRY(symbol_server_new(text, &place.server));
    else if (must_exist && access(text, F_OK) < 0)
        return error_new(ERROR_MISUSE, "there is no file or directory %s", text);
    else
        place.path = g_canonicalize_filename(text, NULL);
    g_array_append_val(places, place);
    return NULL;
}

/* As in _NT_SYMBOL_PATH, whose own caches, as in srv*CACHE*URL, are read if they exist. */
static Error *add_places(const char *list)
{
    g_auto(GStrv) entries = g_strsplit(list, ";", 0);
    for (char **entry = entries; *entry; entry++) {
        g_strstrip(*entry);
        bool is_chain = g_ascii_strncasecmp(*entry, "srv*", 4) == 0 ||
                        g_ascii_strncasecmp(*entry, "cache*", 6) == 0;
        g_auto(GStrv) links = g_strsplit(*entry, "*", is_chain ? 0 : 1);
        for (char **link = links + is_chain; *link; link++)
            if (**link)
                TRY(add_place(*link, !is_chain));
    }
    return NULL;
}

static char *cache_directory(const Options *options)
{
    if (options_has(options, "symbol-cache"))
        return g_canonicalize_filename(options_text(options, "symbol-cache"), NULL);
    const char *of_service = environment_text("CACHE_DIRECTORY"); /* systemd's */
    return of_service ? g_build_filename(of_service, "symbols", NULL)
                      : g_build_filename(g_get_user_cache_dir(), "fleetprof", "symbols", NULL);
}

Error *symbol_path_configure(const Options *options)
{
    g_clear_pointer(&places, g_array_unref);
    places = g_array_new(false, false, sizeof(Place));
    g_array_set_clear_func(places, clear_place);
    for (size_t i = 0; i < options_count(options, "symbol-path"); i++)
        TRY(error_wrap(add_places(options_nth(options, "symbol-path", i)), "--symbol-path"));
    if (!options_has(options, "symbol-path"))
        TRY(error_wrap(add_places(environment_text("FLEETPROF_SYMBOL_PATH") ?: ""),
                       "FLEETPROF_SYMBOL_PATH"));

    g_free(cache.directory);
    cache = (SymbolCache){places->len ? cache_directory(options) : NULL, DEFAULT_CACHE_BYTES};
    return options_size(options, "symbol-cache-size", &cache.max_bytes);
}

/* A build's output, or a symbol store. Windows' tools keep the name's case and raise the id's. */
static GPtrArray *list_candidates(const char *path, const PdbId *id, const char *name)
{
    GPtrArray *candidates = g_ptr_array_new_with_free_func(g_free);
    if (!g_file_test(path, G_FILE_TEST_IS_DIR)) {
        g_ptr_array_add(candidates, g_strdup(path));
        return candidates;
    }
    g_autofree char *key = symbol_store_key(id, name), *lower_key = g_ascii_strdown(key, -1);
    g_autofree char *digits = pdb_id_format(id), *upper = g_ascii_strup(digits, -1);
    int stem = (int)((strrchr(name, '.') ?: strchr(name, '\0')) - name);
    g_ptr_array_add(candidates, g_build_filename(path, name, NULL));
    g_ptr_array_add(candidates, g_build_filename(path, key, NULL));
    g_ptr_array_add(candidates, g_build_filename(path, lower_key, NULL));
    g_ptr_array_add(candidates, g_strdup_printf("%s/%s/%sFFFFFFFF/%s", path, name, upper, name));
    g_ptr_array_add(candidates, g_strdup_printf("%s/%.*s.dll", path, stem, name));
    g_ptr_array_add(candidates, g_strdup_printf("%s/%.*s.exe", path, stem, name));
    return candidates;
}

/* A file that the user named is tried for every assembly, but is a mismatch only for its own. */
static bool is_named_for(const char *path, const char *name)
{
    const char *base = strrchr(path, '/') + 1;
    size_t stem = (strrchr(name, '.') ?: strchr(name, '\0')) - name;
    return g_ascii_strncasecmp(base, name, stem) == 0 && strrchr(base, '.') == base + stem;
}

static bool find_at(const Place *place, const PdbId *id, const char *name, Error **reason,
                    Pdb **ret)
{
    if (place->server) {
        Pdb *cached = symbol_cache_get(&cache, id);
        if (cached)
            *ret = cached;
        return cached ||
               pdb_search_ends(symbol_server_fetch(place->server, &cache, id, name, ret), reason);
    }
    g_autoptr(GPtrArray) candidates = list_candidates(place->path, id, name);
    for (size_t i = 0; i < candidates->len; i++) {
        Error *outcome = pdb_read(candidates->pdata[i], id, ret);
        if (outcome && outcome->code == ERROR_CONFLICT && !is_named_for(candidates->pdata[i], name))
            outcome->code = ERROR_NOT_FOUND;
        if (pdb_search_ends(outcome, reason))
            return true;
    }
    return false;
}

Error *symbol_path_find(const PdbQuery *query, Pdb **ret)
{
    g_autoptr(Error) reason = NULL;
    g_autofree char *name = pdb_file_name(query->name ?: "");
    for (size_t i = 0; name && places && i < places->len; i++)
        if (find_at(&g_array_index(places, Place, i), &query->id, name, &reason, ret))
            return NULL;
    return pdb_search_failure(query, &reason);
}

Error *pdb_find_locally(const PdbQuery *query, Pdb **ret)
{
    g_autoptr(Error) reason = NULL;
    if (pdb_search_ends(pdb_find_beside(query, ret), &reason) ||
        pdb_search_ends(symbol_path_find(query, ret), &reason))
        return NULL;
    return pdb_search_failure(query, &reason);
}
