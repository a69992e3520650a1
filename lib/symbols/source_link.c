#include "lib/symbols/source_link.h"

#include "lib/base/json.h"
#include "lib/base/units.h"

enum { MAX_JSON_BYTES = MIB, MAX_RULES = 1024, MAX_URL_BYTES = 8192 };

struct SourceLink {
    json_t *documents; /* from a path to a URL; either both have a "*", or neither */
};

SourceLink *source_link_parse(const char *json, size_t size)
{
    if (size >= 3 && memcmp(json, "\xef\xbb\xbf", 3) == 0) {
        json += 3;
        size -= 3;
    }
    g_autoptr(json_t) root = size <= MAX_JSON_BYTES ? json_loadb(json, size, 0, NULL) : NULL;
    json_t *documents = json_object_get(root, "documents");
    if (!json_is_object(documents) || json_object_size(documents) > MAX_RULES)
        return NULL;
    SourceLink *link = g_new(SourceLink, 1);
    link->documents = json_incref(documents);
    return link;
}

void source_link_free(SourceLink *link)
{
    if (link)
        json_decref(link->documents);
    g_free(link);
}

/* The URL ends up as a link on a page, so it must be a web address and hold no secret. */
static char *make_safe(const char *url)
{
    if (strlen(url) > MAX_URL_BYTES ||
        !(g_str_has_prefix(url, "https://") || g_str_has_prefix(url, "http://")))
        return NULL;
    const char *host = strstr(url, "//") + 2;
    const char *user_end = memrchr(host, '@', strcspn(host, "/?#"));
    g_autofree char *rest =
        g_uri_escape_string(user_end ? user_end + 1 : host, "%:/?#[]@!$&()*+,;=", false);
    return g_strdup_printf("%.*s%s", (int)(host - url), url, rest);
}

/* Paths are compared without case, and the longest rule wins. */
char *source_link_url(const SourceLink *link, const char *path)
{
    const char *pattern, *best = NULL, *rest = NULL;
    json_t *value;
    json_object_foreach (link->documents, pattern, value) {
        const char *url = json_string_value(value);
        if (url && g_ascii_strcasecmp(pattern, path) == 0)
            return make_safe(url);
        if (!url || !strchr(url, '*') || !g_str_has_suffix(pattern, "*"))
            continue;
        size_t length = strlen(pattern) - 1;
        if (g_ascii_strncasecmp(pattern, path, length) == 0 && (!rest || path + length > rest)) {
            best = url;
            rest = path + length;
        }
    }
    if (!best)
        return NULL;
    g_autofree char *relative = g_strdelimit(g_strdup(rest), "\\", '/');
    g_autofree char *escaped = g_uri_escape_string(relative, "/", false);
    const char *star = strchr(best, '*');
    g_autofree char *url = g_strdup_printf("%.*s%s%s", (int)(star - best), best, escaped, star + 1);
    return make_safe(url);
}

#define COMMIT "([0-9a-f]{40}|[0-9a-f]{64})"

/* The URLs that each host's Source Link package writes. "LINE" stands for the line's number. */
static const struct {
    const char *raw, *page, *anchor;
} hosts[] = {
    {"^https://raw\\.githubusercontent\\.com/([^/]+/[^/]+)/(.+)$",
     "https://github.com/\\1/blob/\\2", "#LLINE"},
    /* GitHub Enterprise */
    {"^(https?://[^/]+)/raw/([^/]+/[^/]+)/" COMMIT "/(.+)$", "\\1/\\2/blob/\\3/\\4", "#LLINE"},
    /* GitLab, with "/-" since its version 12 */
    {"^(https?://[^?]+?)/raw/" COMMIT "/(.+)$", "\\1/blob/\\2/\\3", "#LLINE"},
    /* Gitea */
    {"^(https?://[^?]+?)/raw/commit/" COMMIT "/(.+)$", "\\1/src/commit/\\2/\\3", "#LLINE"},
    /* Azure DevOps, hosted or not */
    {"^(https?://[^?]+)/_apis/git/repositories/([^/?]+)/items\\?.*\\bversion=" COMMIT
     "&path=([^&]+)$",
     "\\1/_git/\\2?path=\\4&version=GC\\3",
     "&line=LINE&lineEnd=LINE&lineStartColumn=1&lineEndColumn=1000"},
    {"^https://api\\.bitbucket\\.org/2\\.0/repositories/(.+)$", "https://bitbucket.org/\\1",
     "#lines-LINE"},
    /* Bitbucket Server */
    {"^(https?://[^?]+?/repos/[^/?]+)/raw/([^?]+\\?at=" COMMIT ")$", "\\1/browse/\\2", "#LINE"},
};

char *source_link_page(const char *url, uint32_t line)
{
    static GRegex *patterns[G_N_ELEMENTS(hosts)];
    g_autofree char *safe = make_safe(url);
    for (size_t i = 0; safe && i < G_N_ELEMENTS(hosts); i++) {
        if (g_once_init_enter(&patterns[i]))
            g_once_init_leave(&patterns[i], g_regex_new(hosts[i].raw, 0, 0, NULL));
        g_autoptr(GMatchInfo) match = NULL;
        if (!g_regex_match(patterns[i], safe, 0, &match))
            continue;
        g_autofree char *page = g_match_info_expand_references(match, hosts[i].page, NULL);
        g_autofree char *number = g_strdup_printf("%u", line);
        g_autoptr(GString) anchor = g_string_new(line ? hosts[i].anchor : "");
        g_string_replace(anchor, "LINE", number, 0);
        return g_strconcat(page, anchor->str, NULL);
    }
    return g_steal_pointer(&safe);
}
