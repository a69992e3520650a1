#include "collector/api/route.h"

#include <inttypes.h>
#include <microhttpd.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/base/units.h"

enum { DEFAULT_PAGE_ROWS = 100, MAX_PAGE_ROWS = 10000, MAX_NAME_BYTES = 253 };

const OptionSpec page_options[] = {
    {"limit", "N", "rows on a page; 100 by default, at most 10000"},
    {"cursor", "TEXT", "next_cursor of the page before"},
    {0},
};

const OptionSpec selector_options[] = {{"selector", "SELECTOR", "which labels to match"}, {0}};

const OptionSpec source_options[] = {
    {"source", "SOURCE",
     "capture:ID, job:ID, baseline:NAME or a selector; for a comparison, the test side"},
    {"base", "SOURCE", "for a comparison, the base side"},
    {"file-name", "NAME", "for a view that writes a file, a name whose ending picks the format"},
    {0},
};

static bool path_matches(const char *pattern, const char *path, GPtrArray *names)
{
    g_ptr_array_set_size(names, 0);
    while (*pattern && *path) {
        size_t length = strcspn(path, "/");
        if (*pattern == '{' && length > 0) {
            g_ptr_array_add(names, g_strndup(path, length));
            pattern = strchr(pattern, '}') + 1;
            path += length;
        } else if (*pattern++ != *path++) {
            return false;
        }
    }
    return !*pattern && !*path;
}

Error *route_find(const char *method, const char *path, GPtrArray *names, const Route **ret)
{
    for (const Route *const *table = route_tables; *table; table++) {
        for (const Route *route = *table; route->method; route++) {
            if (strcmp(route->method, method) == 0 && path_matches(route->path, path, names)) {
                *ret = route;
                return NULL;
            }
        }
    }
    return error_hint(error_new(ERROR_NOT_FOUND, "there is no route %.20s %.200s", method, path),
                      "see " API_ROOT "/openapi.json");
}

const char *request_header(const Request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

Error *request_page(const Request *request, Page *ret)
{
    *ret = (Page){.cursor = options_text(request->options, "cursor"), .limit = DEFAULT_PAGE_ROWS};
    return options_integer(request->options, "limit", 1, MAX_PAGE_ROWS, &ret->limit);
}

Error *request_selector(const Request *request, Selector **ret)
{
    return selector_parse(options_text(request->options, "selector") ?: "{}", ret);
}

Error *request_time(const Request *request, const char *name, char **ret)
{
    int64_t unix_us = 0;
    TRY(options_time(request->options, name, clock_now_us(), &unix_us));
    *ret = options_has(request->options, name) ? time_format(unix_us) : NULL;
    return NULL;
}

Error *request_check_members(const Request *request, const char *const *known)
{
    const char *name;
    json_t *value;
    json_object_foreach (request->body, name, value) {
        if (g_strv_contains(known, name))
            continue;
        g_autofree char *list = g_strjoinv(", ", (char **)known);
        return error_hint(error_new(ERROR_MISUSE, "the body has the unknown member '%.100s'", name),
                          "it takes %s", list);
    }
    return NULL;
}

static const json_t *member_of(const Request *request, const char *member)
{
    const json_t *value = json_object_get(request->body, member);
    return json_is_null(value) ? NULL : value;
}

Error *request_text(const Request *request, const char *member, bool required, const char **value)
{
    const json_t *given = member_of(request, member);
    if ((given || required) && !json_is_string(given))
        return error_new(ERROR_MISUSE, "the body needs '%s' as a string", member);
    if (given)
        *value = json_string_value(given);
    return NULL;
}

Error *request_count(const Request *request, const char *member, int64_t max, int64_t *value)
{
    const json_t *given = member_of(request, member);
    if (!given)
        return NULL;
    if (!json_is_integer(given) || json_integer_value(given) < 0 || json_integer_value(given) > max)
        return error_new(ERROR_MISUSE, "'%s' must be a whole number from 0 to %" PRId64, member,
                         max);
    *value = json_integer_value(given);
    return NULL;
}

Error *request_lifetime(const Request *request, const char *member, int64_t *value_ms)
{
    const char *text = NULL;
    TRY(request_text(request, member, false, &text));
    return text ? error_wrap(lifetime_parse(text, value_ms), "%s", member) : NULL;
}

const OptionSpec consent_options[] = {
    {"dry-run", NULL, "only say what it would delete"},
    {"yes", NULL, "go ahead although it deletes stored data"},
    {0},
};

Consent request_consent(const Request *request)
{
    return (Consent){options_has(request->options, "dry-run"),
                     options_has(request->options, "yes")};
}

Error *request_audit(const Request *request, const char *action, const char *subject,
                     json_t *details)
{
    g_autoptr(json_t) owned = details;
    return store_audit(
        request->api->store,
        &(AuditEntry){request->principal->name, request->address, action, subject, details});
}

Error *request_audit_change(const Request *request, const char *action, const char *subject)
{
    if (request_consent(request).dry_run)
        return NULL;
    json_t *details = json_copy(json_object_get(request->answer, "deletes"));
    json_object_del(details, "groups");
    json_object_set(details, "rule", json_object_get(request->answer, "rule"));
    return request_audit(request, action, subject, details);
}

Error *check_name(const char *what, const char *name)
{
    size_t length = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-@:");
    if (g_ascii_isalnum(*name) && !name[length] && length <= MAX_NAME_BYTES)
        return NULL;
    return error_hint(
        error_new(ERROR_MISUSE, "'%.300s' is not a %s name", name, what),
        "a name has up to %d letters, digits and . _ - @ :, and starts with a letter or digit",
        MAX_NAME_BYTES);
}
