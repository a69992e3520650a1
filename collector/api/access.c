/* Routes for tokens and the audit log. */
#include <string.h>

#include "collector/api/route.h"
#include "lib/base/selector.h"

static Error *show_identity(Request *request)
{
    request->answer = principal_to_json(request->principal);
    return NULL;
}

static Error *read_new_token(const Request *request, NewToken *token)
{
    const char *expires = NULL;
    TRY(request_check_members(request,
                              (const char *[]){"name", "role", "expires", "allow_capture", NULL}));
    TRY(request_text(request, "name", true, &token->name));
    TRY(request_text(request, "role", true, &token->role));
    TRY(request_text(request, "expires", false, &expires));
    TRY(request_text(request, "allow_capture", false, &token->allow_capture));
    TRY(check_name("token", token->name));
    if (!g_strv_contains((const char *[]){"viewer", "ci", "admin", "agent", NULL}, token->role))
        return error_new(ERROR_MISUSE, "the role is viewer, ci, admin or agent, not '%s'",
                         token->role);

    int64_t lifetime_ns = 0;
    if (expires)
        TRY(duration_parse(expires, &lifetime_ns));
    token->lifetime_ms = lifetime_ns / NS_PER_MS;
    if (expires && token->lifetime_ms == 0)
        return error_hint(error_new(ERROR_MISUSE, "the token would expire at once"),
                          "leave out --expires for a token that never does");

    if (!token->allow_capture)
        return NULL;
    if (strcmp(token->role, "viewer") != 0 && strcmp(token->role, "ci") != 0)
        return error_new(
            ERROR_MISUSE,
            "--allow-capture is for viewer and ci tokens; it does not limit an %s token",
            token->role);
    g_autoptr(Selector) selector = NULL;
    return selector_parse(token->allow_capture, &selector);
}

static Error *create_token(Request *request)
{
    NewToken token = {0};
    TRY(read_new_token(request, &token));
    TRY(store_create_token(request->api->store, &token, &request->answer));
    json_object_set_new(request->answer, "collector_url", json_string(request->api->url));
    request->status = 201;
    return request_audit(
        request, "token.create", token.name,
        json_pack("{ss ss*}", "role", token.role, "allow_capture", token.allow_capture));
}

static Error *list_tokens(Request *request)
{
    Page page;
    return request_page(request, &page)
               ?: store_list_tokens(request->api->store, &page, &request->answer);
}

static Error *revoke_token(Request *request)
{
    const char *name = request_name(request, 0);
    TRY(store_revoke_token(request->api->store, name));
    request->answer = json_pack("{ss}", "revoked", name);
    return request_audit(request, "token.revoke", name, NULL);
}

static const OptionSpec audit_options[] = {{"since", "TIME", "leave out earlier entries"}, {0}};

static Error *list_audit(Request *request)
{
    Page page;
    g_autofree char *since = NULL;
    TRY(request_page(request, &page));
    TRY(request_time(request, "since", &since));
    return store_list_audit(request->api->store, since, &page, &request->answer);
}

const Route access_routes[] = {
    {"GET", API_ROOT "/identity", READERS, show_identity, "Whose token this is"},
    {"POST", API_ROOT "/tokens", ROLE_ADMIN, create_token,
     "Create a token; its secret is shown only now",
     .body = "{name, role, expires?, allow_capture?}"},
    {"GET", API_ROOT "/tokens", ROLE_ADMIN, list_tokens, "List tokens",
     OPTION_GROUPS(page_options)},
    {"DELETE", API_ROOT "/tokens/{name}", ROLE_ADMIN, revoke_token, "Revoke a token"},
    {"GET", API_ROOT "/audit-entries", ROLE_ADMIN, list_audit, "The audit log, newest first",
     OPTION_GROUPS(audit_options, page_options)},
    {0},
};
