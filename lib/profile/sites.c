#include "lib/profile/sites.h"

#include <string.h>
#include <xxhash.h>

enum { POINT_OFFSET, POINT_DOCUMENT, POINT_LINE, POINT_WIDTH };

Sites *sites_new(void)
{
    Sites *sites = g_rc_box_new0(Sites);
    sites->sites = g_array_set_size(g_array_new(false, true, sizeof(Site)), 1);
    sites->units = json_array();
    sites->documents = json_array();
    return sites;
}

Sites *sites_ref(Sites *sites)
{
    return sites ? g_rc_box_acquire(sites) : NULL;
}

static void sites_clear(void *data)
{
    Sites *sites = data;
    g_array_unref(sites->sites);
    json_decref(sites->units);
    json_decref(sites->documents);
    idmap_clear(&sites->index);
    idmap_clear(&sites->document_index);
}

void sites_unref(Sites *sites)
{
    if (sites)
        g_rc_box_release_full(sites, sites_clear);
}

SiteId sites_intern(Sites *sites, Site site)
{
    uint64_t key = XXH3_64bits_withSeed(&site, sizeof(site), idmap_seed());
    SiteId id = idmap_get(&sites->index, key);
    if (id || sites->sites->len > MAX_SITES)
        return id;
    g_array_append_val(sites->sites, site);
    return idmap_intern(&sites->index, key, sites->sites->len - 1);
}

uint32_t sites_document(Sites *sites, const char *path, const char *checksum, const char *link,
                        const char *text)
{
    uint64_t key = XXH3_64bits_withSeed(path, strlen(path), idmap_seed());
    key = XXH3_64bits_withSeed(checksum, checksum ? strlen(checksum) : 0, key);
    uint32_t fresh = json_array_size(sites->documents) + 1;
    uint32_t id = idmap_intern(&sites->document_index, key, fresh);
    if (id != fresh)
        return id;
    json_t *document = json_pack("{so}", "path", json_text(path));
    const char *members[][2] = {{"checksum", checksum}, {"link", link}, {"text", text}};
    for (size_t i = 0; i < G_N_ELEMENTS(members); i++)
        if (members[i][1])
            json_object_set_new(document, members[i][0], json_text(members[i][1]));
    json_array_append_new(sites->documents, document);
    return id;
}

uint32_t sites_add_unit(Sites *sites, json_t *unit)
{
    json_array_append_new(sites->units, unit);
    return json_array_size(sites->units);
}

static uint32_t number_of(const json_t *value)
{
    return CLAMP(json_integer_value(value), 0, UINT32_MAX);
}

static uint32_t point_field(const json_t *points, size_t point, size_t field)
{
    return number_of(json_array_get(points, point * POINT_WIDTH + field));
}

void sites_locate(Sites *sites, const json_t *table, Site *site)
{
    char token[12];
    g_snprintf(token, sizeof(token), "%u", site->token);
    const json_t *method = json_object_get(json_object_get(table, "methods"), token);
    const json_t *points = json_object_get(method, "points");
    size_t low = 0, high = json_array_size(points) / POINT_WIDTH;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(point_field(points, middle, POINT_OFFSET) <= site->offset ? &low : &high) = middle;
    }
    /* Native code has a point for each offset that was asked about, and none for the others. */
    if (site->gap || (!site->token && point_field(points, low, POINT_OFFSET) != site->offset))
        return;
    const json_t *document = json_array_get(json_object_get(table, "documents"),
                                            point_field(points, low, POINT_DOCUMENT));
    uint32_t line = point_field(points, low, POINT_LINE);
    if (!line || !json_get_text(document, "path"))
        return;
    site->document =
        sites_document(sites, json_get_text(document, "path"), json_get_text(document, "checksum"),
                       json_get_text(document, "link"), json_get_text(document, "text"));
    site->line = line;
    if (point_field(points, low, POINT_DOCUMENT) != number_of(json_object_get(method, "document")))
        return;
    site->first_line = number_of(json_object_get(method, "first"));
    site->last_line = number_of(json_object_get(method, "last"));
}

Site sites_get(const Sites *sites, SiteId id)
{
    return sites && id < sites->sites->len ? g_array_index(sites->sites, Site, id) : (Site){0};
}
