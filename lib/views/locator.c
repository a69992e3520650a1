#include "lib/views/locator.h"

#include "lib/profile/compact_homes.h"

static const char *const gap_reasons[GAP_COUNT] = {
    [GAP_NONE] = "the capture does not say where in the method it was",
    [GAP_PRECOMPILED] = "precompiled (ReadyToRun) code, for which the runtime gives no map to IL",
    [GAP_NO_MAP] = "the trace has no map from this compilation of the method to IL",
    [GAP_UNMAPPED] = "code that the JIT compiler ties to no statement",
    [GAP_REWRITTEN] = "a profiler rewrote the method, so its offsets are not the PDB's",
    [GAP_NO_PDB_ID] = "no PDB: the method was generated, or its assembly was built without one",
    [GAP_NO_DWARF] = "no DWARF lines: build with -g, or install the debug file",
};

/* What came of the search for one PDB. */
typedef struct {
    Error *absence;
    GHashTable *tables; /* by token; the methods that were asked for together share one */
} Found;

/* The homes that one name has in one part. */
typedef struct {
    uint64_t part;
    Sites *sites;
    GArray *ids;
} Homes;

static void found_free(void *data)
{
    Found *found = data;
    error_free(found->absence);
    g_hash_table_unref(found->tables);
    g_free(found);
}

static void homes_free(void *data)
{
    Homes *homes = data;
    sites_unref(homes->sites);
    g_array_unref(homes->ids);
    g_free(homes);
}

static void prepare(Locator *locator)
{
    if (locator->own)
        return;
    locator->own = sites_new();
    locator->pdbs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, found_free);
    locator->homes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, homes_free);
}

void locator_clear(Locator *locator)
{
    g_clear_pointer(&locator->own, sites_unref);
    g_clear_pointer(&locator->pdbs, g_hash_table_unref);
    g_clear_pointer(&locator->homes, g_hash_table_unref);
}

static const json_t *table_of(const Found *found, uint32_t token)
{
    return g_hash_table_lookup(found->tables, GUINT_TO_POINTER(token));
}

/*
 * Each search opens the PDB anew, so one serves all of the assembly's methods in the part. A table
 * has little room for text, and that is kept for the one method.
 */
static json_t *list_tokens(const Locator *locator, const Found *found, const Sites *sites,
                           Site first)
{
    json_t *tokens = json_pack("[I]", (json_int_t)first.token);
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    for (SiteId id = 1; !locator->with_text && id < sites->sites->len; id++) {
        Site site = sites_get(sites, id);
        if (site.unit == first.unit && !site.line && !table_of(found, site.token) &&
            g_hash_table_add(listed, GUINT_TO_POINTER(site.token)))
            json_array_append_new(tokens, json_integer(site.token));
    }
    return tokens;
}

static Found *find_lines(Locator *locator, const Sites *sites, Site site)
{
    const json_t *unit = site_unit(sites, site);
    const char *id = json_get_text(unit, "pdb_id");
    Found *found = g_hash_table_lookup(locator->pdbs, id);
    if (!found) {
        found = g_new0(Found, 1);
        found->tables = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)json_decref);
        g_hash_table_insert(locator->pdbs, g_strdup(id), found);
    }
    if (found->absence || table_of(found, site.token))
        return found;
    PdbQuery query = {.name = json_get_text_or(unit, "pdb_name", ""),
                      .assembly_path = json_get_text(unit, "path")};
    g_autoptr(json_t) tokens = list_tokens(locator, found, sites, site), table = NULL;
    found->absence = pdb_id_parse(id, &query.id)
                         ? locator->resolver->find_lines(locator->resolver, &query, tokens,
                                                         locator->with_text, &table)
                         : error_new(ERROR_BAD_DATA, "the capture has a malformed PDB id");
    for (size_t i = 0; table && i < json_array_size(tokens); i++)
        g_hash_table_insert(found->tables,
                            GUINT_TO_POINTER(json_integer_value(json_array_get(tokens, i))),
                            json_incref(table));
    return found;
}

static char *explain(Site site, const json_t *unit, const Found *found)
{
    const char *problem = json_get_text(unit, "problem");
    if (site.gap || !unit)
        return g_strdup(gap_reasons[site.gap < GAP_COUNT ? site.gap : GAP_NONE]);
    if (found && table_of(found, site.token))
        return g_strdup("the PDB has no lines for the method, which the compiler wrote");
    if (!found)
        return problem ? g_strconcat("no DWARF lines: ", problem, NULL)
                       : g_strdup("the file's DWARF has no line for this code");
    const Error *absence = found->absence;
    if (problem || absence->code != ERROR_NOT_FOUND)
        return g_strconcat("no usable PDB: ", problem ?: absence->message, NULL);
    return g_strconcat("no PDB: ", absence->message, absence->hint ? "; " : NULL, absence->hint,
                       NULL);
}

Site locator_find(Locator *locator, const Sites *sites, Site site, char **ret_reason)
{
    prepare(locator);
    const json_t *document = site_document(sites, site), *unit = site_unit(sites, site);
    if (site.line && json_get_text(document, "path")) {
        site.document = sites_document(
            locator->own, json_get_text(document, "path"), json_get_text(document, "checksum"),
            json_get_text(document, "link"), json_get_text(document, "text"));
        return site;
    }
    site.document = site.line = 0;
    Found *found =
        !site.gap && json_get_text(unit, "pdb_id") ? find_lines(locator, sites, site) : NULL;
    if (found)
        sites_locate(locator->own, table_of(found, site.token), &site);
    if (!site.line && ret_reason)
        *ret_reason = explain(site, unit, found);
    return site;
}

Error *locator_watch_homes(CallTree *tree, void *context)
{
    Locator *locator = context;
    const Profile *part = tree->profile;
    if (!part->homes)
        return NULL;
    prepare(locator);
    locator->parts++;
    for (uint32_t i = 0; i < part->homes->len; i++) {
        Home home = g_array_index(part->homes, Home, i);
        Site site = sites_get(part->sites, home.site);
        /* A table of every method must not download the PDB of every framework assembly. */
        if (!site.line && (!site.unit || (!locator->with_text &&
                                          unit_is_framework(site_unit(part->sites, site)))))
            continue;
        const char *name = part->frames->frames[home.frame].name;
        Homes *homes = g_hash_table_lookup(locator->homes, name);
        if (!homes) {
            homes = g_memdup2(&(Homes){.ids = g_array_new(false, false, sizeof(SiteId))},
                              sizeof(Homes));
            g_hash_table_insert(locator->homes, g_strdup(name), homes);
        }
        if (homes->part != locator->parts) {
            sites_unref(homes->sites);
            *homes =
                (Homes){locator->parts, sites_ref(part->sites), g_array_set_size(homes->ids, 0)};
        }
        g_array_append_val(homes->ids, home.site);
    }
    return NULL;
}

Site locator_find_home(Locator *locator, const char *name)
{
    const Homes *homes = locator->homes ? g_hash_table_lookup(locator->homes, name) : NULL;
    Site first = {0};
    for (uint32_t i = 0; homes && i < homes->ids->len; i++) {
        Site site = sites_get(homes->sites, g_array_index(homes->ids, SiteId, i));
        site = locator_find(locator, homes->sites, site, NULL);
        site.line = site.line ? site.first_line ?: site.line : 0;
        if (site.line && (!first.line || site.line < first.line))
            first = site;
    }
    return first;
}
