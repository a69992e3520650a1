#include "lib/profile/compact_homes.h"

#include "lib/profile/compact_layout.h"
#include "lib/profile/compact_v1.h"

/* The methods of one document, or of one assembly whose PDB may yet turn up. */
typedef struct {
    uint32_t document, unit;
    uint32_t number; /* the line, or the token */
    uint32_t place;
} Entry;

bool unit_is_framework(const json_t *unit)
{
    const char *name = json_get_text_or(unit, "name", "");
    return g_str_has_prefix(name, "System.") || g_str_has_prefix(name, "Microsoft.");
}

static int compare_entries(const void *left, const void *right)
{
    const uint32_t *a = left, *b = right;
    for (size_t i = 0; i < sizeof(Entry) / sizeof(uint32_t); i++)
        if (a[i] != b[i])
            return a[i] < b[i] ? -1 : 1;
    return 0;
}

static GArray *list_entries(const Profile *profile, const uint32_t *places, const FrameId *used,
                            uint32_t count)
{
    GArray *entries = g_array_new(false, false, sizeof(Entry));
    g_auto(IdMap) seen = {0};
    for (uint32_t i = 0; profile->homes && i < profile->homes->len; i++) {
        Home home = g_array_index(profile->homes, Home, i);
        Site site = sites_get(profile->sites, home.site);
        uint32_t place = places[home.frame];
        const json_t *unit = site_unit(profile->sites, site);
        if (place >= count || used[place] != home.frame ||
            idmap_intern(&seen, idmap_pair(home.frame, home.site), i + 1) != i + 1)
            continue;
        if (site_document(profile->sites, site))
            g_array_append_vals(entries,
                                &(Entry){site.document, 0, site.first_line ?: site.line, place}, 1);
        else if (json_get_text(unit, "pdb_id") && !unit_is_framework(unit))
            g_array_append_vals(entries, &(Entry){0, site.unit, site.token, place}, 1);
    }
    g_array_sort(entries, compare_entries);
    return entries;
}

void compact_homes_encode(GByteArray *out, const Profile *profile, const uint32_t *places,
                          const FrameId *used, uint32_t count)
{
    g_autoptr(GArray) all = list_entries(profile, places, used, count);
    const Entry *entries = (const Entry *)all->data;
    for (uint32_t first = 0, end = 0; first < all->len; first = end) {
        Site owner = {.unit = entries[first].unit, .document = entries[first].document};
        while (end < all->len && entries[end].unit == owner.unit &&
               entries[end].document == owner.document)
            end++;
        const json_t *unit = site_unit(profile->sites, owner);
        append_text(out, json_get_text_or(unit, "pdb_id", ""));
        append_text(out, json_get_text_or(unit ?: site_document(profile->sites, owner),
                                          unit ? "pdb_name" : "path", ""));
        append_varint(out, end - first);
        for (uint32_t i = first; i < end; i++) {
            append_varint(out, entries[i].number - (i > first ? entries[i - 1].number : 0));
            append_varint(out, entries[i].place);
        }
    }
}

static char *take_valid_text(Cursor *in)
{
    Cursor text = cursor_sub(in, cursor_varint(in));
    return g_utf8_make_valid((const char *)text.at, (gssize)cursor_left(&text));
}

Error *compact_homes_decode(Cursor *in, const FrameId *used, uint32_t count, Profile *profile)
{
    while (cursor_more(in)) {
        Sites *sites = profile_sites(profile);
        g_autofree char *pdb_id = take_valid_text(in);
        g_autofree char *name = take_valid_text(in);
        Site site = {0};
        if (*pdb_id)
            site.unit = sites_add_unit(
                sites, json_pack("{ss ss ss}", "name", name, "pdb_id", pdb_id, "pdb_name", name));
        else
            site.document = sites_document(sites, name, NULL, NULL, NULL);
        for (uint64_t left = cursor_varint(in); left > 0; left--) {
            *(site.unit ? &site.token : &site.line) += cursor_varint(in);
            uint64_t place = cursor_varint(in);
            if (place >= count || cursor_failed(in))
                return compact_damaged("source lines");
            profile_add_home(profile, used[place], sites_intern(sites, site));
        }
    }
    return cursor_failed(in) ? compact_damaged("source lines") : NULL;
}
