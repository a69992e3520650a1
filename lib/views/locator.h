/*
 * Gives the sites of any number of parts their lines, in one table of documents. Where a capture
 * has none, it asks the resolver, but not again after a failure. Zeroed memory is an empty one.
 */
#pragma once

#include "lib/profile/tree.h"
#include "lib/views/source.h"

typedef struct {
    /* Set before the first use. */
    Resolver *resolver;
    bool with_text; /* of embedded sources */

    Sites *own; /* holds the documents; NULL before the first use */

    /* Private. */
    GHashTable *pdbs, *homes;
    uint64_t parts;
} Locator;

/**
 * The site with a document of the locator's own. Without a line, *ret_reason says why and is the
 * caller's to free; `ret_reason` may be NULL.
 */
Site locator_find(Locator *locator, const Sites *sites, Site site, char **ret_reason);

/** A TreeWatcher, given the locator: notes where methods begin. The latest part counts. */
Error *locator_watch_homes(CallTree *tree, void *context);

/** Where the method of that name begins; without a line when that is unknown. */
Site locator_find_home(Locator *locator, const char *name);

void locator_clear(Locator *locator);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Locator, locator_clear)
