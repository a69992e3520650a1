/* Fallible functions return an Error that the caller owns, or NULL on success. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    ERROR_FAILED,   /* anything that has no better code */
    ERROR_MISUSE,   /* the request itself is wrong: exit status 2, HTTP 400 */
    ERROR_BAD_DATA, /* a file or message is malformed */
    ERROR_LIMIT,    /* input is past a stated limit */
    ERROR_NO_SPACE, /* a disk or the spool is full */
    ERROR_NOT_FOUND,
    ERROR_CONFLICT,        /* the request does not fit the present state */
    ERROR_UNAUTHENTICATED, /* no valid credential */
    ERROR_FORBIDDEN,       /* a valid identity without the right */
    ERROR_UNAVAILABLE,     /* a peer is away; trying again may work */
    ERROR_TIMEOUT,
} ErrorCode;

typedef struct {
    ErrorCode code;
    char *message; /* lower case, no full stop: what failed, on what, and why */
    char *hint;    /* a next step, or NULL */
} Error;

#define MUST_USE __attribute__((warn_unused_result))
#define NEVER_NULL __attribute__((returns_nonnull))

/* Returns from the calling function when `call` fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        Error *tried_ = (call);                                                                    \
        if (tried_)                                                                                \
            return tried_;                                                                         \
    } while (0)

MUST_USE NEVER_NULL Error *error_new(ErrorCode code, const char *format, ...) G_GNUC_PRINTF(2, 3);

/** Appends the text of the current errno, and takes the code from it. */
MUST_USE NEVER_NULL Error *error_errno(const char *format, ...) G_GNUC_PRINTF(1, 2);

/** Puts "CONTEXT: " before the message and returns `error`. NULL passes through. */
MUST_USE Error *error_wrap(Error *error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/** Replaces the hint and returns `error`. NULL passes through. */
MUST_USE Error *error_hint(Error *error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/** NULL for NULL. */
MUST_USE Error *error_copy(const Error *error);

void error_free(Error *error);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Error, error_free)

/** Prints and frees `error`, and gives the exit status that goes with it: 0 for NULL. */
int error_report(Error *error);
