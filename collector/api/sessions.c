/* Routes by which a browser signs in and out. */
#include "collector/store/sessions.h"
#include "collector/api/browser.h"

enum { SESSION_LIFETIME_S = 7 * 24 * 3600, LINK_LIFETIME_S = 3600 };

/* Being signed out is an ordinary state, so it is an answer and not an error. */
static Error *show_session(Request *request)
{
    TRY(browser_check_origin(request));
    const char *secret = browser_session(request);
    g_autoptr(Error) ended = secret
                                 ? store_authenticate_session(request->api->store, SESSION_COOKIE,
                                                              secret, &request->principal)
                                 : NULL;
    if (ended && ended->code != ERROR_UNAUTHENTICATED)
        return g_steal_pointer(&ended);
    request->answer = json_pack("{so? ss*}", "identity",
                                request->principal ? principal_to_json(request->principal) : NULL,
                                "reason", ended ? ended->message : NULL);
    return NULL;
}

static Error *check_proof(Request *request)
{
    const char *token = NULL, *code = NULL;
    TRY(request_check_members(request, (const char *[]){"token", "code", NULL}));
    TRY(request_text(request, "code", false, &code));
    if (code)
        return store_authenticate_session(request->api->store, SESSION_LINK, code,
                                          &request->principal);
    TRY(request_text(request, "token", true, &token));
    g_autofree char *secret = g_strstrip(g_strdup(token));
    TRY(store_authenticate(request->api->store, secret, &request->principal));
    if (request->principal->role & READERS)
        return NULL;
    return error_hint(error_new(ERROR_FORBIDDEN, "'%s' is an agent's token, which cannot sign in",
                                request->principal->name),
                      "use a viewer, ci or admin token");
}

static Error *close_session(const Request *request)
{
    const char *secret = browser_session(request);
    return secret ? store_close_session(request->api->store, secret) : NULL;
}

static Error *sign_in(Request *request)
{
    TRY(browser_check_origin(request));
    TRY(check_proof(request));
    TRY(close_session(request));
    g_autoptr(json_t) session = NULL;
    TRY(store_open_session(request->api->store, SESSION_COOKIE, request->principal,
                           SESSION_LIFETIME_S, &session));
    TRY(request_audit(
        request, "sign-in", request->principal->name,
        json_pack("{ss}", "by", json_get_text(request->body, "code") ? "link" : "token")));
    browser_set_session(request, json_get_text(session, "secret"), SESSION_LIFETIME_S);
    request->answer = json_pack("{so}", "identity", principal_to_json(request->principal));
    request->status = 201;
    return NULL;
}

static Error *sign_out(Request *request)
{
    TRY(browser_check_origin(request));
    TRY(close_session(request));
    browser_set_session(request, "", 0);
    request->answer = json_pack("{sn}", "identity");
    return NULL;
}

/* The code follows the #, which browsers send to no server and no proxy. */
static Error *create_link(Request *request)
{
    if (!request_header(request, "Authorization"))
        return error_new(ERROR_FORBIDDEN, "a sign-in link needs the token itself, not a session");
    g_autoptr(json_t) link = NULL;
    TRY(store_open_session(request->api->store, SESSION_LINK, request->principal, LINK_LIFETIME_S,
                           &link));
    request->answer = json_pack("{ss++ sO}", "url", request->base_url,
                                "/#/sign-in?code=", json_get_text(link, "secret"), "expires_at",
                                json_object_get(link, "expires_at"));
    request->status = 201;
    return NULL;
}

const Route session_routes[] = {
    {"GET", API_ROOT "/session", PUBLIC, show_session, "Whose session the cookie holds, if any"},
    {"POST", API_ROOT "/session", PUBLIC, sign_in,
     "Sign a browser in; needs the header X-Fleetprof-Console", .body = "{token} or {code}"},
    {"DELETE", API_ROOT "/session", PUBLIC, sign_out, "Sign a browser out"},
    {"POST", API_ROOT "/sign-in-links", READERS, create_link,
     "Make a link that signs one browser in as this token, within an hour"},
    {0},
};
