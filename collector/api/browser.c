#include "collector/api/browser.h"

#include <inttypes.h>
#include <microhttpd.h>
#include <string.h>

#define CONSOLE_HEADER "X-Fleetprof-Console"

static const char *const defences[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src data:; "
     "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'"},
    {"Cross-Origin-Opener-Policy", "same-origin"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
    {"X-Frame-Options", "DENY"},
};

/* Cookies ignore ports, so two deployments on one host need different names. */
static char *cookie_name(const Request *request)
{
    return g_strdup_printf("fleetprof_%.8s", request->api->store->fingerprint);
}

const char *browser_session(const Request *request)
{
    g_autofree char *name = cookie_name(request);
    return MHD_lookup_connection_value(request->connection, MHD_COOKIE_KIND, name);
}

void browser_set_session(Request *request, const char *secret, int64_t lifetime_s)
{
    /* Behind a proxy that ends TLS, only the origin tells. */
    bool secure =
        request->api->secure || g_str_has_prefix(request_header(request, "Origin") ?: "", "https:");
    g_autofree char *name = cookie_name(request);
    request->cookie =
        g_strdup_printf("%s=%s; Path=/; Max-Age=%" PRId64 "; HttpOnly; SameSite=Strict%s", name,
                        secret, lifetime_s, secure ? "; Secure" : "");
}

/*
 * SameSite does not keep out other ports or sibling domains. Their pages cannot add a header
 * without a preflight, which the collector never grants.
 */
Error *browser_check_origin(const Request *request)
{
    const char *site = request_header(request, "Sec-Fetch-Site") ?: "none";
    if (strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0)
        return error_new(ERROR_FORBIDDEN, "a page of another site may not use this session");
    bool reads = strcmp(request->method, "GET") == 0 || strcmp(request->method, "HEAD") == 0;
    if (!reads && !request_header(request, CONSOLE_HEADER))
        return error_hint(error_new(ERROR_FORBIDDEN,
                                    "a change through a session needs the header " CONSOLE_HEADER),
                          "scripts should send 'Authorization: Bearer TOKEN' instead");
    return NULL;
}

void browser_add_headers(const Request *request, struct MHD_Response *response)
{
    for (size_t i = 0; i < G_N_ELEMENTS(defences); i++)
        MHD_add_response_header(response, defences[i][0], defences[i][1]);
    if (request->cookie)
        MHD_add_response_header(response, MHD_HTTP_HEADER_SET_COOKIE, request->cookie);
}
