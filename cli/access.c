/* login, console, token and audit. */
#include <string.h>
#include <unistd.h>

#include "cli/connection.h"
#include "lib/base/config.h"
#include "lib/base/text.h"

static Error *ask_for_token(char **ret)
{
    if (environment_text("FLEETPROF_TOKEN"))
        *ret = g_strdup(environment_text("FLEETPROF_TOKEN"));
    else if (isatty(STDIN_FILENO))
        *ret = g_strdup(getpass("Token: ") ?: "");
    else
        TRY(config_read_secret("/dev/stdin", ret));
    if (!*g_strstrip(*ret))
        return error_hint(error_new(ERROR_MISUSE, "login needs a token"),
                          "type it when asked, pipe it in, or set FLEETPROF_TOKEN");
    return NULL;
}

static Error *login(Invocation *invocation)
{
    g_autofree char *token = NULL;
    TRY(ask_for_token(&token));
    HttpSettings settings = {options_argument(invocation->options, 0), token,
                             options_text(invocation->options, "ca-file")
                                 ?: environment_text("FLEETPROF_CA_FILE")};
    g_autoptr(HttpClient) client = NULL;
    TRY(http_client_new(&settings, &client));
    g_autoptr(json_t) identity = NULL;
    TRY(http_call(client, "GET", "/identity", NULL, &identity));

    g_autofree char *urls = http_client_urls(client);
    settings.url = urls;
    g_autofree char *path = NULL;
    TRY(connection_save(&settings, &path));
    json_object_update_new(identity,
                           json_pack("{ss so}", "url", settings.url, "config", json_text(path)));
    command_confirm(invocation, identity, "Logged in to %s as %s (%s); saved in %s", settings.url,
                    json_get_text_or(identity, "name", ""), json_get_text_or(identity, "role", ""),
                    path);
    return NULL;
}

static Error *link_to_console(Invocation *invocation)
{
    g_autoptr(HttpClient) client = NULL;
    g_autoptr(json_t) link = NULL;
    TRY(connection_open(invocation, &client));
    TRY(connection_sign_in_link(client, http_client_url(client), &link));
    command_confirm(invocation, link, "%s", json_get_text(link, "url"));
    if (!wants_json(invocation))
        print_note("It signs one browser in with your token's rights, within an hour.");
    return NULL;
}

static Error *create_token(Invocation *invocation)
{
    const Options *options = invocation->options;
    const char *role = options_text(options, "role");
    if (!role)
        return error_new(ERROR_MISUSE, "token create needs --role viewer, ci, admin or agent");
    g_autoptr(json_t) token = NULL;
    TRY(connection_call(invocation, "POST", "/tokens",
                        json_pack("{so so so so}", "name", json_text(options_argument(options, 0)),
                                  "role", json_text(role), "expires",
                                  json_text(options_text(options, "expires")), "allow_capture",
                                  json_text(options_text(options, "allow-capture"))),
                        &token));
    const char *secret = json_get_text_or(token, "token", "");
    command_confirm(invocation, token, "%s", secret);
    if (wants_json(invocation))
        return NULL;

    const char *url = json_get_text_or(token, "collector_url", "URL");
    print_note("It is shown only this once.");
    if (strcmp(role, "agent") != 0)
        return NULL;
    print_note("To join a host, run this there as root:");
    print_note("  FLEETPROF_JOIN_TOKEN=%s fleetprof-agent --url %s --data /var/lib/fleetprof-agent",
               secret, url);
    if (g_str_has_prefix(url, "http://"))
        print_note("The collector listens only on loopback; for other hosts, start it with "
                   "--listen 0.0.0.0:7470.");
    return NULL;
}

static Error *list_tokens(Invocation *invocation)
{
    g_autoptr(json_t) query = json_object();
    return connection_print_list(invocation, "/tokens", query, 0);
}

static Error *revoke_token(Invocation *invocation)
{
    return connection_revoke(invocation, "tokens", "token");
}

static Error *list_audit(Invocation *invocation)
{
    int64_t limit = 100;
    g_autoptr(json_t) query = json_object();
    TRY(options_integer(invocation->options, "limit", 0, INT32_MAX, &limit));
    TRY(query_add_time(query, invocation->options, "since"));
    return connection_print_list(invocation, "/audit-entries", query, limit);
}

static const OptionSpec login_options[] = {
    {"ca-file", "FILE", "the authority behind a collector's supplied certificate"}, {0}};

static const OptionSpec token_options[] = {
    {"role", "ROLE", "viewer, ci, admin or agent"},
    {"expires", "D", "how long it lasts (default: until revoked)"},
    {"allow-capture", "SELECTOR", "let a viewer or ci token take CPU captures there"},
    {0},
};

static const OptionSpec audit_options[] = {
    {"since", "TIME", "leave out earlier entries"},
    {"limit", "N", "show at most N; 0 for all (default 100)"},
    {0},
};

static const Column token_columns[] = {
    {"NAME", "name"},
    {"ROLE", "role"},
    {"STATE", "state"},
    {"CREATED", "created_at", CELL_TIME},
    {"EXPIRES", "expires_at", CELL_TIME},
    {"MAY CAPTURE", "allow_capture"},
    {0},
};

static const Column audit_columns[] = {
    {"TIME", "at", CELL_TIME},
    {"WHO", "actor"},
    {"FROM", "address"},
    {"ACTION", "action"},
    {"SUBJECT", "subject"},
    {"DETAILS", "details", CELL_LABELS},
    {0},
};

const Command access_commands[] = {
    {"login", "URL", 1, 1, "Save a collector's address and a token for later commands",
     .details = "The token comes from FLEETPROF_TOKEN, a prompt or stdin.\n",
     .examples = "fleetprof login https://collector.example:7470",
     .options = OPTION_GROUPS(login_options), .local = true, .run = login},
    {"console", "", 0, 0, "Print a one-time link that signs in to the web console",
     .run = link_to_console},
    {"token create", "NAME", 1, 1, "Create a token",
     .details = "A viewer reads reports. ci also imports. An admin does everything, and alone\n"
                "captures and downloads. An agent token is a reusable join token for hosts.\n",
     .examples =
         "fleetprof token create web-hosts --role agent\n"
         "fleetprof token create oncall --role viewer --expires 30d --allow-capture service=orders",
     .options = OPTION_GROUPS(token_options), .run = create_token},
    {"token list", "", 0, 0, "List tokens",
     .table = &(Table){"tokens", token_columns, "No tokens."}, .run = list_tokens},
    {"token revoke", "NAME", 1, 1, "Revoke a token",
     .details = "Hosts that joined with it stay; 'hosts revoke' cuts one off.\n",
     .run = revoke_token},
    {"audit", "", 0, 0, "Show who captured, downloaded or changed what, newest first",
     .options = OPTION_GROUPS(audit_options),
     .table = &(Table){"entries", audit_columns, "No entries."}, .run = list_audit},
    {0},
};
