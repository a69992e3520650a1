#include "lib/base/error.h"

#include <errno.h>
#include <stdio.h>

#include "lib/base/terminal.h"
#include "lib/base/text.h"

/* Messages quote paths and file contents, and end up in JSON and SQL, which need valid UTF-8. */
static char *made_valid(char *formatted)
{
    g_autofree char *text = formatted;
    return g_utf8_make_valid(text, -1);
}

#define FORMATTED(format) made_valid(TEXT_FORMATTED(format))

Error *error_new(ErrorCode code, const char *format, ...)
{
    Error *error = g_new0(Error, 1);
    error->code = code;
    error->message = FORMATTED(format);
    return error;
}

static ErrorCode code_of_errno(int number)
{
    switch (number) {
    case ENOENT:
    case ESRCH:
        return ERROR_NOT_FOUND;
    case EACCES:
    case EPERM:
        return ERROR_FORBIDDEN;
    case ENOSPC:
    case EDQUOT:
        return ERROR_NO_SPACE;
    case ETIMEDOUT:
        return ERROR_TIMEOUT;
    case ECONNREFUSED:
        return ERROR_UNAVAILABLE;
    default:
        return ERROR_FAILED;
    }
}

Error *error_errno(const char *format, ...)
{
    int number = errno;
    g_autofree char *context = FORMATTED(format);
    return error_new(code_of_errno(number), "%s: %s", context, g_strerror(number));
}

Error *error_wrap(Error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    g_autofree char *context = FORMATTED(format);
    g_autofree char *cause = error->message;
    error->message = g_strconcat(context, ": ", cause, NULL);
    return error;
}

Error *error_hint(Error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    char *hint = FORMATTED(format); /* which may quote the old one */
    g_free(error->hint);
    error->hint = hint;
    return error;
}

Error *error_copy(const Error *error)
{
    Error *copy = error ? error_new(error->code, "%s", error->message) : NULL;
    return error && error->hint ? error_hint(copy, "%s", error->hint) : copy;
}

void error_free(Error *error)
{
    if (!error)
        return;
    g_free(error->message);
    g_free(error->hint);
    g_free(error);
}

int error_report(Error *error)
{
    if (!error)
        return 0;
    fflush(stdout);
    terminal_print_wrapped(stderr, "error: ", error->message);
    if (error->hint)
        text_print_line(stderr, "hint: %s", error->hint);
    int status = error->code == ERROR_MISUSE ? 2 : 1;
    error_free(error);
    return status;
}
