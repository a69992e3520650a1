#include "cli/connection.h"

#include <string.h>
#include <unistd.h>

#include "lib/base/config.h"
#include "lib/base/files.h"
#include "lib/base/selector.h"
#include "lib/base/units.h"
#include "lib/spec/retention.h"

enum { PAGE_ROWS = 2000 };

static const OptionSpec saved_options[] = {
    {"url", "URL"}, {"token", "TOKEN"}, {"ca-file", "FILE"}, {0}};

static char *config_path(void)
{
    return g_build_filename(g_get_user_config_dir(), "fleetprof", "client.conf", NULL);
}

char *local_up_link(void)
{
    return g_build_filename(g_get_user_data_dir(), "fleetprof", "running", NULL);
}

static Error *read_local_up(Options *saved)
{
    g_autofree char *path = local_up_link();
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return NULL;
    g_autoptr(GString) as_config = g_string_new(text);
    g_string_replace(as_config, "export FLEETPROF_", "", 0);
    return error_wrap(
        config_parse(saved, OPTION_GROUPS(saved_options), as_config->str, as_config->len), "%s",
        path);
}

static bool is_same_url(const char *given, const char *saved)
{
    return saved && g_str_has_prefix(given, saved) &&
           !given[strlen(saved) + strspn(given + strlen(saved), "/")];
}

/* A saved token goes only to the collector that it was saved for. */
static Error *find_saved(const char *url, Options *saved)
{
    g_autofree char *path = config_path();
    if (access(path, F_OK) == 0)
        TRY(config_read(saved, OPTION_GROUPS(saved_options), path));
    if (url ? is_same_url(url, options_text(saved, "url")) : options_has(saved, "url"))
        return NULL;
    json_object_clear(saved->values);
    TRY(read_local_up(saved));
    if (url && !is_same_url(url, options_text(saved, "url")))
        json_object_clear(saved->values);
    return NULL;
}

Error *connection_open(const Invocation *invocation, HttpClient **ret)
{
    const char *url = options_text(invocation->options, "url") ?: environment_text("FLEETPROF_URL");
    const char *token = environment_text("FLEETPROF_TOKEN");
    g_autoptr(Options) saved = options_new();
    if (!url || !token)
        TRY(find_saved(url, saved));
    HttpSettings settings = {
        .url = url ?: options_text(saved, "url"),
        .token = token ?: options_text(saved, "token"),
        .ca_file = environment_text("FLEETPROF_CA_FILE") ?: options_text(saved, "ca-file"),
    };
    if (!settings.url)
        return error_hint(error_new(ERROR_FAILED, "no collector is set up"),
                          "start one with 'fleetprof up', or use 'fleetprof login URL', or set "
                          "FLEETPROF_URL and FLEETPROF_TOKEN");
    if (!settings.token)
        return error_hint(error_new(ERROR_UNAUTHENTICATED,
                                    "there is no token for the collector at %s", settings.url),
                          "set FLEETPROF_TOKEN, or use 'fleetprof login URL'");
    return http_client_new(&settings, ret);
}

Error *connection_save(const HttpSettings *settings, char **ret_path)
{
    g_autofree char *path = config_path();
    g_autofree char *directory = g_path_get_dirname(path);
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "url = %s\ntoken = %s\n", settings->url, settings->token);
    if (settings->ca_file) {
        g_autofree char *absolute = g_canonicalize_filename(settings->ca_file, NULL);
        g_string_append_printf(text, "ca-file = \"%s\"\n", absolute);
    }
    TRY(directory_ensure(directory, 0700));
    TRY(file_replace(path, text->str, text->len, 0600));
    *ret_path = g_steal_pointer(&path);
    return NULL;
}

Error *connection_call(const Invocation *invocation, const char *method, const char *path,
                       json_t *body, json_t **ret)
{
    g_autoptr(json_t) owned = body;
    g_autoptr(HttpClient) client = NULL;
    return connection_open(invocation, &client) ?: http_call(client, method, path, body, ret);
}

/* The collector knows neither the scheme nor the path by which a proxy offers it. */
Error *connection_sign_in_link(HttpClient *client, const char *url, json_t **ret)
{
    g_autoptr(json_t) link = NULL;
    TRY(http_call(client, "POST", "/sign-in-links", NULL, &link));
    const char *fragment = strchr(json_get_text_or(link, "url", ""), '#');
    if (!fragment)
        return error_new(ERROR_BAD_DATA, "the collector's answer holds no sign-in link");
    json_object_set_new(link, "url", json_sprintf("%s/%s", url, fragment));
    *ret = g_steal_pointer(&link);
    return NULL;
}

Error *connection_revoke(const Invocation *invocation, const char *collection, const char *noun)
{
    g_autofree char *path = NULL;
    g_autoptr(json_t) answer = NULL;
    TRY(command_path(invocation, collection, "", "", &path));
    TRY(connection_call(invocation, "DELETE", path, NULL, &answer));
    command_confirm(invocation, answer, "Revoked the %s %s", noun,
                    json_get_text_or(answer, "revoked", ""));
    return NULL;
}

Error *connection_fetch_list(HttpClient *client, const char *path, const char *member,
                             json_t *query, int64_t limit, json_t **ret)
{
    g_autoptr(json_t) rows = json_array();
    bool more = true;
    while (more && (limit == 0 || (int64_t)json_array_size(rows) < limit)) {
        int64_t wanted = limit ? MIN(limit - (int64_t)json_array_size(rows), PAGE_ROWS) : PAGE_ROWS;
        json_object_set_new(query, "limit", json_sprintf("%d", (int)wanted));
        g_autoptr(json_t) page = NULL;
        TRY(http_send(client, &(HttpRequest){"GET", path, query}, &page));
        json_array_extend(rows, json_object_get(page, member));
        more = json_get_text(page, "next_cursor") != NULL;
        json_object_set(query, "cursor", json_object_get(page, "next_cursor"));
    }
    *ret = json_pack("{sO sb}", member, rows, "more", more);
    return NULL;
}

Error *connection_print_list(const Invocation *invocation, const char *path, json_t *query,
                             int64_t limit)
{
    g_autoptr(HttpClient) client = NULL;
    TRY(connection_open(invocation, &client));
    g_autoptr(json_t) report = NULL;
    TRY(connection_fetch_list(client, path, invocation->command->table->rows, query, limit,
                              &report));
    command_print(invocation, report);
    if (json_get_flag(report, "more") && !wants_json(invocation))
        print_note("There are more; --limit 0 lists all.");
    return NULL;
}

Error *query_add_time(json_t *query, const Options *options, const char *name)
{
    if (!options_has(options, name))
        return NULL;
    g_autofree char *pinned = NULL;
    TRY(error_wrap(time_pin(options_text(options, name), &pinned), "--%s", name));
    json_object_set_new(query, name, json_text(pinned));
    return NULL;
}

Error *query_add_range(json_t *query, const Options *options)
{
    return query_add_time(query, options, "since") ?: query_add_time(query, options, "until");
}

Error *body_add_lifetime(json_t *body, const Options *options, const char *name)
{
    if (!options_has(options, name))
        return NULL;
    int64_t unused;
    TRY(error_wrap(lifetime_parse(options_text(options, name), &unused), "--%s", name));
    json_object_set_new(body, name, json_text(options_text(options, name)));
    return NULL;
}

Error *query_add_selector(json_t *query, const Options *options)
{
    const char *text = options_argument(options, 0);
    if (!text)
        return NULL;
    g_autoptr(Selector) selector = NULL;
    TRY(selector_parse(text, &selector));
    json_object_set_new(query, "selector", json_text(text));
    return NULL;
}
