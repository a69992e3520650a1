/* Secrets that stand for a token in a browser. Only their hashes are stored. */
#pragma once

#include "collector/store/access.h"

typedef enum {
    SESSION_COOKIE,
    SESSION_LINK, /* works once */
} SessionKind;

/** *ret is {secret, expires_at}. */
Error *store_open_session(Store *store, SessionKind kind, const Principal *principal,
                          int64_t lifetime_s, json_t **ret);

/** Fails with ERROR_UNAUTHENTICATED once the session or its token has ended. Uses up a link. */
Error *store_authenticate_session(Store *store, SessionKind kind, const char *secret,
                                  Principal **ret);

/** Succeeds also when there is no such session. */
Error *store_close_session(Store *store, const char *secret);
