/* Source Link: a PDB's map from the paths of a build to URLs at its commit. Nothing is fetched. */
#pragma once

#include "lib/base/error.h"

typedef struct SourceLink SourceLink;

/** NULL when `json` is not such a map. */
SourceLink *source_link_parse(const char *json, size_t size);
void source_link_free(SourceLink *link);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SourceLink, source_link_free)

/** The raw file's URL, which is always http or https and has no password; or NULL. */
char *source_link_url(const SourceLink *link, const char *path);

/**
 * For a browser: the page that shows that file at `line` (0 for none) on GitHub, GitLab, Azure
 * DevOps, Bitbucket or Gitea. For another host, `url` itself. NULL unless it is http or https.
 */
char *source_link_page(const char *url, uint32_t line);
