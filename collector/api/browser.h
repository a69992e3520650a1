/* What a browser's requests need beyond the CLI's: the session cookie, and defences. */
#pragma once

#include "collector/api/route.h"

struct MHD_Response;

/** The secret in the session cookie, or NULL. */
const char *browser_session(const Request *request);

/** Makes the answer set the session cookie. A lifetime of 0 removes it. */
void browser_set_session(Request *request, const char *secret, int64_t lifetime_s);

/** Refuses what a page of another origin asks, and a change without the console's header. */
Error *browser_check_origin(const Request *request);

/** The cookie, if one is to be set, and the content security policy with its companions. */
void browser_add_headers(const Request *request, struct MHD_Response *response);
