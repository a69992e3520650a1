/*
 * Where in the source a profile's code lies. A site is one place in one method. It has a document
 * and a line once those are known, and keeps its unit, token and offset, so that a PDB that turns
 * up later can name it. Frames stay the same between builds, and sites do not. Not thread-safe.
 *
 * A reader with counts for lines adds each as a sample of its own:
 *
 *   Site site = {.document = sites_document(sites, path, checksum, link, text), .line = 42};
 *   StackId stack = profile_stack_at(profile, 0, frame, sites_intern(sites, site));
 *
 * where `sites` is profile_sites(profile). profile_add_home gives `top` the method's file and line.
 */
#pragma once

#include "lib/base/json.h"
#include "lib/profile/idmap.h"

enum { MAX_SITES = 4000000 };

/* The offsets of what comes before and after a method's own instructions. */
enum { OFFSET_OF_ENTRY = 0, OFFSET_OF_EXIT = INT32_MAX };

typedef uint32_t SiteId; /* 0 is no site */

/* Why a site has no offset. Passes between programs: never renumber. */
typedef enum {
    GAP_NONE,
    GAP_PRECOMPILED,
    GAP_NO_MAP,
    GAP_UNMAPPED,
    GAP_REWRITTEN,
    GAP_NO_PDB_ID,
    GAP_NO_DWARF,
    GAP_COUNT,
} Gap;

/* Units and documents count from 1, and 0 is unknown throughout. */
typedef struct {
    uint32_t unit, token; /* native code has the token 0 */
    uint32_t offset;      /* in the method's IL, or in the native file */
    uint32_t gap;
    uint32_t document, line;
    uint32_t first_line, last_line; /* of the whole method */
} Site;

typedef struct {
    GArray *sites; /* by id */

    /*
     * An assembly is {name, path, pdb_id, pdb_name}, with the id as pdb_id_format spells it. A
     * native file is {name, path}. Either may have a "problem", which says why the files that the
     * host had for it gave no lines.
     */
    json_t *units;
    json_t *documents; /* {path}, and any of checksum ("sha256:HEX", "sha1:HEX"), link and text */

    IdMap index, document_index;
} Sites;

/** Reference-counted. */
Sites *sites_new(void);
Sites *sites_ref(Sites *sites);
void sites_unref(Sites *sites);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sites, sites_unref)

/** Gives 0 past MAX_SITES. */
SiteId sites_intern(Sites *sites, Site site);

/** Interns by path and checksum. All but the path may be NULL. */
uint32_t sites_document(Sites *sites, const char *path, const char *checksum, const char *link,
                        const char *text);

/** Takes `unit`, and gives its number. */
uint32_t sites_add_unit(Sites *sites, json_t *unit);

/** Gives the site the line that `table` has for it, if any; see symbols/line_table.h. */
void sites_locate(Sites *sites, const json_t *table, Site *site);

/** `sites` may be NULL. An unknown id gives a site of zeros. */
Site sites_get(const Sites *sites, SiteId id);

static inline json_t *site_unit(const Sites *sites, Site site)
{
    return site.unit ? json_array_get(sites->units, site.unit - 1) : NULL;
}

static inline json_t *site_document(const Sites *sites, Site site)
{
    return site.document ? json_array_get(sites->documents, site.document - 1) : NULL;
}
