#include "lib/wire/status.h"

enum { TOO_MANY_REQUESTS = 429 };

static const struct {
    unsigned status;
    const char *title;
} statuses[] = {
    [ERROR_FAILED] = {500, "Internal Server Error"},
    [ERROR_MISUSE] = {400, "Bad Request"},
    [ERROR_BAD_DATA] = {422, "Unprocessable Content"},
    [ERROR_LIMIT] = {413, "Content Too Large"},
    [ERROR_NO_SPACE] = {507, "Insufficient Storage"},
    [ERROR_NOT_FOUND] = {404, "Not Found"},
    [ERROR_CONFLICT] = {409, "Conflict"},
    [ERROR_UNAUTHENTICATED] = {401, "Unauthorized"},
    [ERROR_FORBIDDEN] = {403, "Forbidden"},
    [ERROR_UNAVAILABLE] = {503, "Service Unavailable"},
    [ERROR_TIMEOUT] = {504, "Gateway Timeout"},
};

unsigned status_of_error(const Error *error)
{
    return statuses[error->code].status;
}

json_t *problem_of_error(const Error *error)
{
    return json_pack("{ss ss si ss ss*}", "type", "about:blank", "title",
                     statuses[error->code].title, "status", status_of_error(error), "detail",
                     error->message, "hint", error->hint);
}

Error *error_of_problem(unsigned status, const json_t *problem)
{
    const char *detail = json_get_text(problem, "detail");
    /* Only the collector's own word is final; what a proxy says may pass. */
    if (!detail)
        return error_hint(error_new(ERROR_UNAVAILABLE,
                                    "the answer was HTTP %u, and not from a collector", status),
                          "check the URL, and any proxy in between");

    Error *error =
        error_new(status == TOO_MANY_REQUESTS ? ERROR_UNAVAILABLE : ERROR_FAILED, "%s", detail);
    for (size_t code = 0; code < G_N_ELEMENTS(statuses); code++)
        if (statuses[code].status == status)
            error->code = code;
    error->hint = g_strdup(json_get_text(problem, "hint"));
    return error;
}
